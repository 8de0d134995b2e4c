// From one reading of a contraction to a matmul op.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATMULRAISER_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATMULRAISER_H

#include "Contraction.h"
#include "Formula.h"

namespace mlir::fp8gemm {

/// The blocks that are narrower than 128. Each costs more promotions than those
/// before it, or as many.
inline constexpr std::pair<int64_t, int64_t> kNarrowBlocks[] = {
    {128, 64}, {64, 64}, {32, 64}, {1, 64},
    {128, 32}, {64, 32}, {32, 32}, {1, 32}};

/// Slices and sizes are built on trial, and are dead if the match fails.
class MatmulRaiser {
public:
  MatmulRaiser(const Contraction &contraction, std::string &reason);

  /// Finds A and B. With `mayCopy`, they may be stored in any order.
  bool matchData(bool mayCopy);
  LogicalResult matchScales(bool ignoreRounding);
  LogicalResult rewrite();

private:
  using Kind = Contraction::Kind;

  /// A product of factors. It is read where it is stored if `matrix` is set,
  /// and otherwise computed into a table.
  struct Operand {
    SmallVector<Factor, 1> factors;
    std::optional<Matrix> matrix;
  };

  struct Side {
    Loop rows, other;
    /// It has a matrix for each group.
    bool isStacked;
    Operand data = {}, scales = {};
    /// The height and width of a scale's block.
    std::pair<int64_t, int64_t> block = {};
  };

  std::optional<Matrix> matchStored(const Factor &factor, const Side &side,
                                    int64_t height, int64_t width);
  bool matchData(Side &side, bool mayCopy);
  void matchStoredScales(Side &side);
  bool suitsEpilogue(const Factor &factor) const;
  void splitScales();
  LogicalResult chooseBlock(Side &side);
  Value materialize(const Side &side, const Operand &operand, int64_t height,
                    int64_t width, Type type);
  Operation *createMatmul(Value destination, bool accumulates);
  Value applyRest(Value totals, Value old, Value destination);

  LogicalResult fail(const Twine &why) {
    reason = why.str();
    return failure();
  }
  AffineExpr getIndex(Loop loop) const {
    return getAffineDimExpr(loop, op->getContext());
  }
  Formula getFormula(ArrayRef<Factor> factors) const {
    return {factors, Float32Type::get(op->getContext()), loops};
  }

  const Contraction &contraction;
  linalg::LinalgOp op;
  const fp8gemm::Loops &loops;
  std::string &reason;
  ImplicitLocOpBuilder builder;
  /// The sizes of the loops.
  SmallVector<OpFoldResult> ranges;
  /// The factors that are not yet part of a side.
  SmallVector<Factor, 4> rest;
  bool rounds;
  Side a, b;
  Value groupSizes;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATMULRAISER_H
