// Checks a caller's tensors against what an artifact declares.

#ifndef FP8GEMM_LIB_RUNTIME_ARGUMENTS_H
#define FP8GEMM_LIB_RUNTIME_ARGUMENTS_H

#include "fp8gemm/Runtime/Artifact.h"
#include "fp8gemm/Runtime/Device.h"

#include <array>

namespace fp8gemm::runtime {

/// Throws unless `tensor` has the declared type and shape.
void checkDeclaration(const Argument &declared, const Fp8gemmTensor &tensor);

/// Tensors whose types, shapes and strides an artifact accepts.
///
/// A stride that addresses nothing, because its dimension has size 1 or its
/// tensor is empty, is replaced by one that TMA takes. So no later step has to
/// know that callers pass anything there.
///
/// The artifact's intermediates follow the caller's tensors.
class BoundArguments {
public:
  /// Throws for the first broken rule. Does not look at data pointers.
  BoundArguments(const Artifact &artifact, const Fp8gemmTensor *arguments,
                 size_t count, int64_t smCount);

  /// Throws unless `device` can use every data pointer.
  void checkPointers(const Device &device, void *stream) const;

  const Fp8gemmTensor &operator[](size_t position) const {
    return tensors[position];
  }
  const std::string &getName(size_t position) const {
    size_t count = declarations.size();
    return position < count ? declarations[position].name
                            : intermediates[position - count].name;
  }
  Fp8gemmTensor &getIntermediate(size_t index) {
    return tensors[declarations.size() + index];
  }
  const Fp8gemmTensor &getIntermediate(size_t index) const {
    return tensors[declarations.size() + index];
  }
  const Fp8gemmTensor *getTensors() const { return tensors.data(); }
  int64_t getSmCount() const { return smCount; }

  int64_t evaluate(const Expression &expression) const {
    return expression.evaluate({tensors.data(), smCount});
  }

private:
  Fp8gemmTensor evaluate(const Intermediate &intermediate) const;

  const std::vector<Argument> &declarations;
  const std::vector<Intermediate> &intermediates;
  std::array<Fp8gemmTensor, kMaxArguments + kMaxIntermediates> tensors;
  int64_t smCount;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_ARGUMENTS_H
