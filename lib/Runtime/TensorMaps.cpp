// TMA's rules. They are checked here, where an error can name the argument,
// because the driver would say only "invalid value".

#include "TensorMaps.h"

#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

namespace fp8gemm::runtime {

constexpr int64_t kMaxSize = int64_t(1) << 32;
constexpr int64_t kStrideBytesLimit = int64_t(1) << 40;

static TensorMapSpec::ElementType getMapElementType(int32_t type) {
  switch (type) {
  case FP8GEMM_TYPE_F8E4M3FN:
  case FP8GEMM_TYPE_F8E5M2:
  case FP8GEMM_TYPE_F8E8M0FNU:
    return TensorMapSpec::ElementType::U8;
  case FP8GEMM_TYPE_BF16:
    return TensorMapSpec::ElementType::BF16;
  case FP8GEMM_TYPE_F16:
    return TensorMapSpec::ElementType::F16;
  default:
    // A copy moves i32 as it moves any other four bytes.
    return TensorMapSpec::ElementType::F32;
  }
}

static uint64_t getOuterStrideBytes(const std::string &name, int64_t stride,
                                    int64_t elementBytes) {
  if (stride < 0 || stride >= kStrideBytesLimit / elementBytes)
    refuseArgument(
        name, "has a stride of ", stride,
        " elements, but TMA takes strides from 0 to under 2^40 "
        "bytes; pass a contiguous copy, and copy it back if it is a result");
  int64_t bytes = stride * elementBytes;
  if (bytes % kTmaAlignment != 0)
    refuseArgument(name, "has a stride of ", bytes,
                   " bytes, but TMA needs a multiple of ", kTmaAlignment,
                   "; pad the stride to ",
                   roundUp(bytes, kTmaAlignment) / elementBytes, " elements");
  return bytes;
}

TensorMapSpec resolveTensorMap(const Parameter &parameter,
                               const BoundArguments &arguments) {
  const TensorMapPlan &plan = parameter.map;
  const Fp8gemmTensor &tensor = arguments[parameter.argument];
  const std::string &name = arguments.getName(parameter.argument);
  int64_t elementBytes = getElementBytes(tensor.type);

  TensorMapSpec spec;
  spec.elementType = getMapElementType(tensor.type);
  spec.rank = plan.sizes.size();
  spec.swizzleBytes = plan.swizzleBytes;
  spec.fetchesAhead = plan.fetchesAhead;

  for (unsigned dim = 0; dim < spec.rank; ++dim) {
    unsigned planDim = spec.rank - 1 - dim;
    int64_t size = arguments.evaluate(plan.sizes[planDim]);
    int64_t stride = arguments.evaluate(plan.strides[planDim]);
    if (size < 1 || size > kMaxSize)
      refuseArgument(name, "needs a tensor map of size ", size,
                     ", but TMA takes sizes from 1 to 2^32; split the problem");
    spec.sizes[dim] = size;
    spec.box[dim] = plan.box[planDim];

    if (dim == 0) {
      if (size > 1 && stride != 1)
        refuseArgument(name, "has an innermost stride of ", stride,
                       ", but TMA needs 1; pass a contiguous copy, and copy it "
                       "back if it is a result");
      continue;
    }
    // The stride of a dimension of size 1 is unused, yet the driver checks it.
    bool usable = stride >= 0 && stride < kStrideBytesLimit / elementBytes &&
                  stride * elementBytes % kTmaAlignment == 0;
    spec.outerStrides[dim - 1] =
        size == 1 && !usable ? kTmaAlignment
                             : getOuterStrideBytes(name, stride, elementBytes);
  }

  // The base may lie outside the tensor: a map that clips stores at a group's
  // end starts before it, and the kernel's coordinates make up the difference.
  // Unsigned arithmetic wraps as addresses do.
  spec.address =
      reinterpret_cast<uintptr_t>(tensor.data) +
      static_cast<uint64_t>(arguments.evaluate(plan.offset)) * elementBytes;
  if (uint64_t excess = spec.address % kTmaAlignment; excess != 0)
    refuseArgument(name, "starts ", excess, " bytes past a multiple of ",
                   kTmaAlignment,
                   ", which TMA cannot address; pass a fresh copy");
  return spec;
}

} // namespace fp8gemm::runtime
