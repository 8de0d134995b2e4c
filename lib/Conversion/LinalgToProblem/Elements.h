// Follows one element of a tensor back through the ops that made it. Its
// indices are affine in the loops of the op that the search started from.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_ELEMENTS_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_ELEMENTS_H

#include "Loops.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::fp8gemm {

/// If loop 0 counts the rows of [B,S], and S is dynamic, their two indices are
/// not affine in it. Two symbols then stand for them, from `delinearize` until
/// `linearize` joins them again.
constexpr unsigned kRowSymbols = 2;

bool hasRowSymbol(AffineExpr index);

struct Element {
  /// A ranked tensor, or a scalar, which has no indices.
  Value value;
  SmallVector<AffineExpr, 3> indices;
  /// It, or what is made of it, is read by `tensor.extract`. So it may be
  /// larger than the loops need.
  bool isLookedUp = false;

  ArrayRef<int64_t> getShape() const;
  /// Whether a constant index leaves out the rest of that dimension.
  bool picksOneOf(size_t axis) const;
};

/// One run of a linalg op's body.
struct Iteration {
  linalg::LinalgOp op;
  /// The index of each of its loops.
  SmallVector<AffineExpr, 4> indices;
  /// As for the element that it gives.
  bool isLookedUp = false;

  Element getOperand(OpOperand *operand);
  /// What a value in the body is read from, if it is an argument, comes from
  /// outside, or is a `tensor.extract` at affine indices.
  std::optional<Element> getSource(Value scalar);
  Value getYielded() { return op.getBlock()->getTerminator()->getOperand(0); }
};

/// Whether it is a linalg op on tensors that computes each element of its one
/// result by itself.
bool isPointwise(Operation *op);

bool isView(Operation *op);

/// The constant that a tensor or a scalar is throughout, or null.
TypedAttr getSplat(Value value);
bool isZeros(Value value);

/// The iteration of a reduction that adds to `element`. `getIndex` receives the
/// range of each reduction loop in turn, and gives its index.
std::optional<Iteration> getStep(const Element &element,
                                 function_ref<AffineExpr(int64_t)> getIndex);

/// The iteration that gives `element`, if a pointwise op does.
std::optional<Iteration> getIteration(const Element &element);

/// The same element in the source of a reshape, a cast or a slice.
std::optional<Element> lookThroughView(const Element &element);

/// The row-major position within `shape`.
std::optional<AffineExpr> linearize(ArrayRef<AffineExpr> indices,
                                    ArrayRef<int64_t> shape,
                                    MLIRContext *context);

/// The indices at a row-major position. Leading sizes of 1 aside, only the
/// first may be dynamic, or the second of two if the position is loop 0.
std::optional<SmallVector<AffineExpr, 3>> delinearize(AffineExpr position,
                                                      ArrayRef<int64_t> shape);

/// The product of the sizes: dynamic if one is, and at most `kMaxSize` + 1.
int64_t getMergedSize(ArrayRef<int64_t> shape);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_ELEMENTS_H
