// What a launch takes of an SM, for people to read.

#ifndef FP8GEMM_LIB_TARGET_RESOURCES_H
#define FP8GEMM_LIB_TARGET_RESOURCES_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// Its warps, registers and shared memory. `launch` has been through
/// `allocate-smem`, and no further.
void printResources(raw_ostream &stream, LaunchOp launch);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TARGET_RESOURCES_H
