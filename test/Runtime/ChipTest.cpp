// The runtime does not depend on the compiler, so each states what it needs of
// TMA. This holds the two together.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Runtime/Device.h"
#include "fp8gemm/Runtime/Tensor.h"

namespace chip = mlir::fp8gemm::chip;
namespace runtime = fp8gemm::runtime;

static_assert(runtime::kTmaAlignment == chip::kTmaAlignment);
static_assert(sizeof(runtime::TensorMap) == chip::kTensorMapBytes);
static_assert(alignof(runtime::TensorMap) == chip::kTensorMapAlignment);
