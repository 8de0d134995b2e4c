// The rules that every argument obeys, however kernels address it.

#include "Arguments.h"

#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>

namespace fp8gemm::runtime {

/// More than any address space holds, and far enough below 2^63 that sums of
/// spans cannot overflow.
constexpr int64_t kMaxSpanElements = int64_t(1) << 56;

static void checkType(const Argument &declared, const Fp8gemmTensor &tensor) {
  if (!isElementType(tensor.type))
    refuseArgument(declared.name, "has element type ", tensor.type,
                   ", which is not an Fp8gemmElementType");
  if (tensor.type != declared.type)
    refuseArgument(
        declared.name, "has element type ", kElementTypeNames[tensor.type],
        ", but the program was compiled for ", kElementTypeNames[declared.type],
        "; convert it, or compile for its type");
}

static void checkShape(const Argument &declared, const Fp8gemmTensor &tensor) {
  if (tensor.rank != static_cast<int>(declared.shape.size()))
    refuseArgument(declared.name, "has rank ", tensor.rank,
                   ", but the program takes rank ", declared.shape.size(),
                   "; reshape it");
  for (int dim = 0; dim < tensor.rank; ++dim) {
    int64_t size = tensor.sizes[dim];
    if (size < 0)
      refuseArgument(declared.name, "has the negative size ", size,
                     " in dimension ", dim);
    if (declared.shape[dim].value_or(size) != size)
      refuseArgument(declared.name, "has size ", size, " in dimension ", dim,
                     ", but the program was compiled for ",
                     *declared.shape[dim], "; compile for this shape");
  }
}

void checkDeclaration(const Argument &declared, const Fp8gemmTensor &tensor) {
  checkType(declared, tensor);
  checkShape(declared, tensor);
}

/// Validates the strides that matter, and makes the others those of a row-major
/// tensor with rows padded for TMA.
static void normalizeStrides(const std::string &name, Fp8gemmTensor &tensor) {
  bool empty = isEmpty(tensor);
  int64_t padding = kTmaAlignment / getElementBytes(tensor.type);
  int64_t span = 1;
  for (int dim = tensor.rank - 1; dim >= 0; --dim) {
    int64_t size = tensor.sizes[dim];
    int64_t &stride = tensor.strides[dim];
    if (empty || size == 1)
      stride = dim == tensor.rank - 1 ? 1 : roundUp(span, padding);
    if (stride < 0)
      refuseArgument(
          name, "has the negative stride ", stride, " in dimension ", dim,
          "; pass a contiguous copy, and copy it back if it is a result");

    int64_t reach = 0;
    if (__builtin_mul_overflow(std::max<int64_t>(size - 1, 0), stride,
                               &reach) ||
        reach > kMaxSpanElements - span)
      refuseArgument(name, "spans more memory than can exist; check its sizes "
                           "and strides, which count elements");
    span += reach;
  }
}

/// Each dimension must step over all that the finer dimensions cover.
static void checkDisjointElements(const std::string &name,
                                  const Fp8gemmTensor &tensor) {
  for (int dim = 0; dim < tensor.rank; ++dim) {
    if (tensor.sizes[dim] == 1)
      continue;
    int64_t covered = 1;
    for (int other = 0; other < tensor.rank; ++other)
      if (other != dim && tensor.strides[other] <= tensor.strides[dim])
        covered += (tensor.sizes[other] - 1) * tensor.strides[other];
    if (tensor.strides[dim] < covered)
      refuseArgument(name, "is written, but its elements overlap: dimension ",
                     dim, " has stride ", tensor.strides[dim],
                     " and needs at least ", covered,
                     "; pass a tensor that is not a broadcast or a window");
  }
}

BoundArguments::BoundArguments(const Artifact &artifact,
                               const Fp8gemmTensor *arguments, size_t count,
                               int64_t smCount)
    : declarations(artifact.arguments), intermediates(artifact.intermediates),
      smCount(smCount) {
  if (count != declarations.size()) {
    std::string names;
    for (const Argument &declared : declarations)
      names += (names.empty() ? "" : ", ") + declared.name;
    fail(FP8GEMM_ERROR_ARGUMENT, "'", artifact.name, "' takes ",
         declarations.size(), " arguments (", names, "), but was given ",
         count);
  }

  for (size_t position = 0; position < count; ++position) {
    const Argument &declared = declarations[position];
    Fp8gemmTensor &tensor = tensors[position] = arguments[position];
    checkDeclaration(declared, tensor);
    normalizeStrides(declared.name, tensor);
    if (declared.written && !isEmpty(tensor))
      checkDisjointElements(declared.name, tensor);
  }
  for (size_t index = 0; index < intermediates.size(); ++index)
    getIntermediate(index) = evaluate(intermediates[index]);

  for (const Requirement &requirement : artifact.requirements)
    if (evaluate(requirement.check) == 0)
      throw Error(FP8GEMM_ERROR_ARGUMENT, requirement.message);
}

Fp8gemmTensor BoundArguments::evaluate(const Intermediate &intermediate) const {
  Fp8gemmTensor tensor{};
  tensor.type = intermediate.type;
  tensor.rank = static_cast<int32_t>(intermediate.sizes.size());
  for (int dim = 0; dim < tensor.rank; ++dim) {
    tensor.sizes[dim] = evaluate(intermediate.sizes[dim]);
    tensor.strides[dim] = evaluate(intermediate.strides[dim]);
  }
  return tensor;
}

void BoundArguments::checkPointers(const Device &device, void *stream) const {
  for (size_t position = 0; position < declarations.size(); ++position) {
    const Fp8gemmTensor &tensor = tensors[position];
    const std::string &name = getName(position);
    if (isEmpty(tensor))
      continue;
    if (!tensor.data)
      refuseArgument(name, "is a null pointer, which only a tensor with no "
                           "elements may be; allocate it");
    int64_t elementBytes = getElementBytes(tensor.type);
    if (reinterpret_cast<uintptr_t>(tensor.data) % elementBytes != 0)
      refuseArgument(
          name, "is not aligned to its ", elementBytes,
          "-byte elements; pass a fresh copy, and copy a result back");
    if (std::string fault = device.diagnoseAddress(tensor.data, stream);
        !fault.empty())
      refuseArgument(name, fault);
  }
}

} // namespace fp8gemm::runtime
