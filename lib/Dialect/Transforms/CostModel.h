// An estimate of how long a schedule takes.

#ifndef FP8GEMM_LIB_DIALECT_TRANSFORMS_COSTMODEL_H
#define FP8GEMM_LIB_DIALECT_TRANSFORMS_COSTMODEL_H

#include "fp8gemm/Dialect/Transforms/Problem.h"

namespace mlir::fp8gemm {

/// In cycles of an SM. The schedule must be within its budget.
double estimateCycles(const Problem &problem, ScheduleAttr schedule);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_TRANSFORMS_COSTMODEL_H
