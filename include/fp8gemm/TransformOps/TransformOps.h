// Ops of the transform dialect, with which a script raises, fuses and
// schedules.

#ifndef FP8GEMM_TRANSFORMOPS_TRANSFORMOPS_H
#define FP8GEMM_TRANSFORMOPS_TRANSFORMOPS_H

#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

#define GET_OP_CLASSES
#include "fp8gemm/TransformOps/TransformOps.h.inc"

namespace mlir::fp8gemm {

/// Adds the ops to the transform dialect, in any context that loads it.
void registerTransformDialectExtension(DialectRegistry &registry);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMOPS_TRANSFORMOPS_H
