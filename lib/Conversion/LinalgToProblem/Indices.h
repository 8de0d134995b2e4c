// Reads the integer arithmetic by which a body computes an index.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_INDICES_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_INDICES_H

#include "Term.h"

namespace mlir::fp8gemm {

/// The integer as an affine function of the loops, or null.
AffineExpr readIndex(const Term &term);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_INDICES_H
