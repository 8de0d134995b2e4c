// The verifiers of the level 1 ops.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void ForEachTileOp::getAsmBlockArgumentNames(Region &region,
                                             OpAsmSetValueNameFn setName) {
  const StringRef names[] = {"group",   "row",     "column",
                             "row_end", "k_begin", "k_end"};
  for (auto [argument, name] : llvm::zip(region.getArguments(), names))
    setName(argument, name);
}

LogicalResult ForEachTileOp::verify() {
  if (failed(verifyBodyArguments(*this, getBody(), kBodyArgumentCount)))
    return failure();
  GroupingAttr grouping = getGroupingAttr();
  bool isBatched = grouping && !grouping.getRules().hasMetadata();
  if (isBatched && getGroups())
    return emitOpError("takes no metadata when it is batched");
  if ((grouping && !isBatched) != (getGroups() != nullptr) ||
      !grouping != !getGroupCount())
    return emitOpError("takes a grouping, its metadata and a count together");
  auto launch = (*this)->getParentOfType<LaunchOp>();
  for (Value operand : getOperands())
    if (!operand.getParentRegion()->isProperAncestor(&launch.getRegion()))
      return emitOpError("needs its operands from the host, which sizes the "
                         "grid by them");
  if (getPadding() && !(grouping && grouping.isAlongM()))
    return emitOpError("has padding only when rows are grouped");
  return grouping ? grouping.verifySchedule(launch.getSchedule(),
                                            [&] { return emitOpError(); })
                  : success();
}

bool mlir::fp8gemm::isAccumulator(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  auto load = value.getDefiningOp<LoadOp>();
  return type && type.getRank() == 2 && !(load && load.loadsOperand()) &&
         !value.getDefiningOp<UnpackOp>();
}

LogicalResult LoadOp::verify() {
  bool isNarrow = isFp8(getType().getElementType());
  if (getType().getElementType().isInteger()) {
    if (getPart() != TilePart::B || getTransposed())
      return emitOpError("gives packed weights only 'as b', and untransposed");
  } else if (loadsOperand() && !isNarrow) {
    return emitOpError("must give FP8 to be an operand of the tensor core");
  }
  if (getTransposed() && isNarrow)
    return emitOpError(
        "cannot transpose FP8, which the tensor core takes along K only");
  return verifyAccess(*this, getSource(), getIndices(),
                      getType().getElementType());
}

LogicalResult LoadNumberOp::verify() {
  return verifyAccess(*this, getSource(), getIndices(), getType());
}

bool mlir::fp8gemm::fitsExponentWords(ScalingAttr scaling, Type stored) {
  return isa_and_nonnull<Float8E8M0FNUType>(stored) && scaling &&
         scaling.getRows() == 1 && scaling.getColumns() == chip::kMmaDepth;
}

LogicalResult LoadScalesOp::verify() {
  if (getType().getNumElements() > chip::kMaxBoxSide)
    return emitOpError() << "reads at most " << chip::kMaxBoxSide << " scales";
  return verifyScaleSource(*this, getType().getElementType());
}

LogicalResult UnpackOp::verify() {
  constexpr int64_t kWords = kPromotionDepth / packed::kWeightsPerWord;
  int64_t rows = getWords().getType().getDimSize(0);
  auto result =
      VectorType::get({rows, kPromotionDepth}, getPacking().getUnpackedType());
  if (getWords().getType().getDimSize(1) != kWords || getType() != result)
    return emitOpError() << "takes " << kWords
                         << " words of each row, and gives " << result;
  if ((getExponents() ? getExponents().getType().getNumElements() : 0) !=
      (getPacking().foldsScales() ? rows : 0))
    return emitOpError(
        "needs a word of exponents for each row of mxfp4, and none for int4");
  return success();
}

template <typename DotLikeOp>
static LogicalResult verifyDot(DotLikeOp op) {
  VectorType lhs = op.getLhs().getType(), rhs = op.getRhs().getType();
  VectorType product = op.getType();
  if (lhs.getDimSize(1) != kPromotionDepth ||
      rhs.getDimSize(1) != kPromotionDepth)
    return op->emitOpError()
           << "multiplies " << kPromotionDepth << " of K at a time";
  if (product.getDimSize(0) != lhs.getDimSize(0) ||
      product.getDimSize(1) != rhs.getDimSize(0))
    return op->emitOpError() << "gives a product of " << lhs.getDimSize(0)
                             << "x" << rhs.getDimSize(0);
  return verifyRangeOfK(op, op.getFirst(), op.getDepth());
}

static LogicalResult verifyCover(Operation *op, TypedValue<VectorType> scales,
                                 int64_t covered) {
  if (scales && covered % scales.getType().getNumElements() != 0)
    return op->emitOpError()
           << "cannot cover " << covered << " rows or columns with "
           << scales.getType().getNumElements() << " scales, each for as many";
  return success();
}

LogicalResult ScaledDotOp::verify() {
  for (TypedValue<VectorType> scales : {getLhsScales(), getRhsScales()})
    if (scales && scales.getType().getElementType().isInteger() &&
        getDepth() != chip::kMmaDepth)
      return emitOpError("takes words of scales only with a depth of 32");
  return success(
      succeeded(verifyDot(*this)) &&
      succeeded(verifyCover(*this, getLhsScales(), getType().getDimSize(0))) &&
      succeeded(verifyCover(*this, getRhsScales(), getType().getDimSize(1))));
}

LogicalResult DotOp::verify() { return verifyDot(*this); }

LogicalResult SpreadOp::verify() {
  return verifyCover(*this, getScales(), getSizeAlong(getType(), getAxis()));
}

LogicalResult StoreOp::verify() {
  if (getScales() &&
      (getAdd() || !getValue().getType().getElementType().isF32()))
    return emitOpError("stores scales only as f32, and cannot add them");
  return verifyStore(*this);
}

LogicalResult GroupMatrixOp::verify() {
  for (Value value : {Value(getSource()), Value(getGroupCount())})
    if (value.getParentRegion()->getParentOfType<LaunchOp>())
      return emitOpError(
          "needs its source and its count from outside the launch");
  for (Operation *user : getResult().getUsers())
    if (auto load = dyn_cast<LoadOp>(user);
        load ? !load.loadsOperand() : !isa<CopyInOp>(user))
      return emitOpError(
          "can be read only by a 'copy_in', or a 'load' as a or b");
  return success();
}
