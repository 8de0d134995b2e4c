// The rewrites that come before raising, so that it has few spellings to know.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_NORMALIZE_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_NORMALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::fp8gemm {

/// All of the below, with upstream's canonicalisation and CSE.
void normalize(func::FuncOp function);

/// Writes each dynamic size as a product of the arguments' sizes, and rewrites
/// the ops that only those sizes kept from being views and indexing maps.
void normalizeSizes(func::FuncOp function);

/// Patterns for the scalar ops in linalg's bodies.
void populateBodyPatterns(RewritePatternSet &patterns);

/// Gives tensors again to the FP8 data and the scales that elementwise fusion
/// has hidden in bodies.
void populateUnfusingPatterns(RewritePatternSet &patterns);

/// Patterns that move reshapes out of the way of a matmul's consumers.
void populateViewPatterns(RewritePatternSet &patterns);

/// Transposes and widens constants now, so that no kernel has to.
void populateConstantPatterns(RewritePatternSet &patterns);

/// Makes `tensor` one more input of `op`, and returns its element in the body.
Value addInput(RewriterBase &rewriter, linalg::GenericOp op, Value tensor,
               AffineMap map);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_NORMALIZE_H
