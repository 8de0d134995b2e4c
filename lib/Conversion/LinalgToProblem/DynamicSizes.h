// Whether an op of a matmul's tail keeps all that a dynamic size counts.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_DYNAMICSIZES_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_DYNAMICSIZES_H

#include "Elements.h"

namespace mlir::fp8gemm {

/// `source` is an element of the slice's source. The first `loops` are the
/// dimensions of the matmul's result.
bool keepsDynamicSizes(tensor::ExtractSliceOp slice, const Element &source,
                       MatmulOpInterface matmul, const Loops &loops);

/// Looks only at the operands that come from `tail`.
bool keepsDynamicSizes(Iteration &iteration, const DenseSet<Operation *> &tail,
                       const Loops &loops);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_DYNAMICSIZES_H
