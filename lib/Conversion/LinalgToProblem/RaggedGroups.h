// Recognises the mask by which a ragged dot gives each group its rows.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAGGEDGROUPS_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAGGEDGROUPS_H

#include "Factors.h"

namespace mlir::fp8gemm {

/// The tensor of the groups' sizes, if the mask says that `row` is among the
/// rows of `group`, and the groups follow one another from row 0. Else null.
Value matchGroupSizes(const Factor &mask, const Loops &loops, AffineExpr row,
                      AffineDimExpr group);

/// The row at which each group ends.
Value buildGroupEnds(ImplicitLocOpBuilder &builder, Value sizes);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAGGEDGROUPS_H
