// NumPy's .npy files.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_NPY_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_NPY_H

#include "Data/HostTensor.h"

#include <string>

namespace fp8gemm::tools {

class NpyArray {
public:
  /// Throws unless `contents` is a whole .npy file. `path` is for messages.
  NpyArray(std::string path, std::string contents);

  const std::string &getPath() const { return path; }
  const Shape &getShape() const { return shape; }
  /// Whether it holds bits, and does not say which type of float they are.
  bool isUntyped() const {
    return itemBytes == 1 ? !isE5M2 : statedDtype == "u2";
  }

  /// Of its nonzero float32 values, the share that an argument of `type` holds
  /// as zero.
  double getUnderflowShare(int32_t type) const;

  /// Throws unless the shapes are equal and the dtype suits the tensor. NumPy
  /// has no FP8 or BF16, so those come as unsigned bits, or as float32 values
  /// that are rounded and must not overflow.
  void copyTo(HostTensor &tensor) const;

private:
  void parseHeader(std::string_view header);
  std::string_view findValue(std::string_view header, const char *key,
                             char open, char close) const;

  std::string path;
  std::string contents;
  size_t dataOffset = 0;
  /// The dtype without its byte order, such as "f4".
  std::string statedDtype;
  /// The same, but unsigned where the file's elements are opaque.
  std::string dtype;
  /// What the file says of bytes that are FP8, if anything.
  bool isE5M2 = false, isOtherFp8 = false;
  size_t itemBytes = 0;
  bool fortranOrder = false;
  Shape shape;
};

/// A .npy file of its integers, or of float32, which holds every float exactly.
std::string formatNpy(const HostTensor &tensor);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_NPY_H
