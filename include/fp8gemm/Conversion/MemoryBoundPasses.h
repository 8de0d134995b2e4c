// The passes from the memory-bound ops to level 3.

#ifndef FP8GEMM_CONVERSION_MEMORYBOUNDPASSES_H
#define FP8GEMM_CONVERSION_MEMORYBOUNDPASSES_H

#include "fp8gemm/Conversion/Passes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::fp8gemm {

/// Why `expand-linalg` cannot take a linalg op, or nothing if it can.
StringRef findObstacleToExpanding(Operation *linalgOp);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_MEMORYBOUNDPASSES_H
