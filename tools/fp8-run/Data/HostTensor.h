// A tensor in host memory, laid out as the device will see it.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_HOSTTENSOR_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_HOSTTENSOR_H

#include "fp8gemm-c/Runtime.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::tools {

using Shape = std::vector<int64_t>;

/// Such as "[256, 1024]".
std::string formatShape(const Shape &shape);

/// Asking for more would end in the kernel killing the process, not in an
/// error.
void checkFitsInMemory(const std::string &what, double bytes);

/// Names an element at any rank: a matrix ignores `group`, a vector has only
/// `column`, and a scalar nothing.
struct Index {
  int64_t group = 0;
  int64_t row = 0;
  int64_t column = 0;
};

/// Rows are padded for TMA, and a guard band lies on each side. Every byte
/// starts as poison, which is a NaN in every floating-point type.
class HostTensor {
public:
  enum class Order : uint8_t { RowMajor, ColumnMajor };

  HostTensor() = default;
  /// `fixedStrides` is empty, or overrides the strides that it has values for.
  HostTensor(int32_t type, const Shape &shape, Order order = Order::RowMajor,
             const std::vector<std::optional<int64_t>> &fixedStrides = {});

  int32_t getType() const { return type; }
  const Shape &getShape() const { return shape; }
  /// The sizes, with 1 for a dimension that the rank lacks.
  const Index &getExtent() const { return extent; }

  uint32_t getBits(Index index) const;
  void setBits(Index index, uint32_t bits);
  double get(Index index) const;
  void set(Index index, double value);
  /// Of an i32 or an i64 tensor. Nothing else can read or write the latter.
  int64_t getInteger(Index index) const;
  void setInteger(Index index, int64_t value);

  /// Visits the elements in row-major order.
  template <typename Visit>
  void forEachIndex(const Visit &visit) const {
    for (int64_t group = 0; group < extent.group; ++group)
      for (int64_t row = 0; row < extent.row; ++row)
        for (int64_t column = 0; column < extent.column; ++column)
          visit(Index{group, row, column});
  }

  /// All the bytes, guard bands included.
  std::vector<uint8_t> &getStorage() { return storage; }
  const std::vector<uint8_t> &getStorage() const { return storage; }
  /// The tensor within a copy of the storage that starts at `copy`.
  Fp8gemmTensor getView(void *copy) const;

  /// Such as "D[3, 5] is 1.5".
  std::string describe(const char *name, Index index) const;
  /// Empty unless a byte that is part of no element is not poison.
  std::string describeStrayWrite(const char *name) const;

private:
  int64_t getOffset(Index index) const;

  int32_t type = FP8GEMM_TYPE_F32;
  int64_t elementBytes = 0;
  Shape shape;
  Index extent;
  Index strides;
  std::vector<uint8_t> storage;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_HOSTTENSOR_H
