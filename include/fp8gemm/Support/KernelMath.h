// What a kernel can compute. No library is linked into it, so that is what
// NVPTX has instructions for, and what `expand-math` spells out in those.

#ifndef FP8GEMM_SUPPORT_KERNELMATH_H
#define FP8GEMM_SUPPORT_KERNELMATH_H

#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// The type of an operand's or a result's elements that no register can hold,
/// or null.
Type findUnsupportedType(Operation *op);

/// False for the arithmetic, in `arith`, `math` or LLVM, that needs a library.
bool hasInstructions(Operation *op);

/// Whether the op of this name has a polynomial.
bool hasPolynomial(StringRef name);

/// Whether `op` is a `math` op that `expand-math` rewrites.
bool isExpanded(Operation *op);

/// Whether an epilogue that holds the scalar `op` can be lowered.
bool canComputeInEpilogue(Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SUPPORT_KERNELMATH_H
