// The rules on sizes say which part of each operand goes with a tile. K is
// never cut, since partial sums would be rounded.

#include "Tiling.h"

#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct Cut {
  OpFoldResult offset, size;
};

/// The dimensions of an op's operands that a tile does not have the whole of.
class Cuts {
public:
  Cuts(Operation *op, OpBuilder &builder) : op(op), builder(builder) {
    auto describe = [&](auto typed) {
      operands = getNamedOperands(typed);
      rules = getShapeRules(typed);
    };
    TypeSwitch<Operation *>(op).Case<MatmulOpInterface, MemoryBoundOpInterface>(
        describe);
  }

  LogicalResult derive(ArrayRef<OpFoldResult> offsets,
                       ArrayRef<OpFoldResult> sizes);
  void getSlice(unsigned position, SmallVectorImpl<OpFoldResult> &offsets,
                SmallVectorImpl<OpFoldResult> &sizes);
  unsigned getFirstDestination() {
    return op.getDpsInits().getBeginOperandIndex();
  }

private:
  using Key = std::pair<StringRef, int64_t>;
  static Key getKey(Extent extent) {
    return {extent.operand.name, extent.dimension};
  }
  LogicalResult checkIndexedRows(Extent extent, Cut cut);
  LogicalResult follow(const ShapeRule &rule, Cut source);
  LogicalResult requireMultiple(Extent extent, Cut cut, int64_t block,
                                StringRef what);
  InFlightDiagnostic refuse(Extent extent) {
    return op.emitOpError("cannot be cut along dimension ")
           << extent.dimension << " of " << extent.operand.name;
  }

  DestinationStyleOpInterface op;
  OpBuilder &builder;
  SmallVector<NamedOperand> operands;
  SmallVector<ShapeRule> rules;
  DenseMap<Key, Cut> cuts;
};
} // namespace

LogicalResult Cuts::requireMultiple(Extent extent, Cut cut, int64_t block,
                                    StringRef what) {
  if (block == 1 || isMultipleOf(cut.offset, block))
    return success();
  return refuse(extent) << " within " << what << "; tile by a multiple of "
                        << block;
}

/// Metadata counts from the first row or group, where a tile does not start.
LogicalResult Cuts::checkIndexedRows(Extent extent, Cut cut) {
  bool isRows = extent.dimension == getRows(extent.operand).dimension;
  if (auto quantize = dyn_cast<QuantizeOp>(*op))
    if (isRows && quantize.getScatter() && !isZeroInteger(cut.offset))
      return refuse(extent) << ", which scatter indexes";
  auto grouped = dyn_cast<GroupedMatmulOp>(*op);
  if (grouped && isFlat(grouped) && extent.dimension != 0 &&
      !(isZeroInteger(cut.offset) && ShapedType::isDynamic(extent.getSize())))
    return refuse(extent) << ", as a flat operand has no rows to slice";
  if (!grouped || isZeroInteger(cut.offset))
    return success();
  GroupingAttr grouping = grouped.getGrouping();
  if (grouping.getRules().metadata == MetadataPer::Row && isRows)
    return requireMultiple(extent, cut, grouping.getRowAlignment(),
                           "a group's block of rows");
  if (grouping.isAlongM() ? isRows : extent.dimension == 0)
    return refuse(extent) << ", which the group metadata indexes";
  return success();
}

LogicalResult Cuts::follow(const ShapeRule &rule, Cut source) {
  // Tiles cover the domain, so one that always starts at 0 is the only one.
  bool isWhole = isZeroInteger(source.offset) &&
                 ShapedType::isDynamic(rule.source.getSize());
  if (rule.multiple != 1 && isWhole)
    return success();
  if (rule.multiple != 1)
    return refuse(rule.source) << ", as a gated tile needs two parts of b";
  if (ShapedType::isDynamic(rule.block)) {
    // A scale that is only read serves every tile.
    if (!isWhole && rule.extent.operand.name == operands.back().name &&
        op.isDpsInit(&op->getOpOperands().back()))
      return refuse(rule.source) << ", as one scale is computed from all of it";
    return success();
  }
  if (failed(requireMultiple(rule.source, source, rule.block, "a scale block")))
    return failure();
  auto apply = [&](AffineExpr expression, OpFoldResult operand) {
    return affine::makeComposedFoldedAffineApply(builder, op.getLoc(),
                                                 expression, operand);
  };
  AffineExpr index = builder.getAffineDimExpr(0);
  cuts[getKey(rule.extent)] = {apply(index.floorDiv(rule.block), source.offset),
                               apply(index.ceilDiv(rule.block), source.size)};
  return success();
}

LogicalResult Cuts::derive(ArrayRef<OpFoldResult> offsets,
                           ArrayRef<OpFoldResult> sizes) {
  if (!op.hasPureTensorSemantics())
    return op.emitOpError("can be tiled on tensors only");
  for (auto [axis, offset, size] : llvm::enumerate(offsets, sizes)) {
    Extent extent{operands[getFirstDestination()], static_cast<int64_t>(axis)};
    if (isZeroInteger(offset) && isConstantIntValue(size, extent.getSize()))
      continue;
    if (failed(checkIndexedRows(extent, {offset, size})))
      return failure();
    cuts[getKey(extent)] = {offset, size};
  }

  for (size_t known = 0; std::exchange(known, cuts.size()) != cuts.size();) {
    for (const ShapeRule &rule : rules) {
      auto source = cuts.find(getKey(rule.source));
      auto extent = cuts.find(getKey(rule.extent));
      if (source != cuts.end() && extent == cuts.end()) {
        if (failed(follow(rule, source->second)))
          return failure();
      } else if (source == cuts.end() && extent != cuts.end()) {
        // Only rules of equality lead away from the destination.
        Cut cut = extent->second;
        cuts[getKey(rule.source)] = cut;
      }
    }
  }
  return success();
}

void Cuts::getSlice(unsigned position, SmallVectorImpl<OpFoldResult> &offsets,
                    SmallVectorImpl<OpFoldResult> &sizes) {
  NamedOperand operand = operands[position];
  for (int64_t axis = 0; axis < operand.getType().getRank(); ++axis) {
    auto cut = cuts.find(getKey({operand, axis}));
    bool isCut = cut != cuts.end();
    offsets.push_back(isCut ? cut->second.offset : builder.getIndexAttr(0));
    sizes.push_back(isCut ? cut->second.size
                          : tensor::getMixedSize(builder, op.getLoc(),
                                                 operand.value, axis));
  }
}

FailureOr<TilingResult> mlir::fp8gemm::tile(Operation *op, OpBuilder &builder,
                                            ArrayRef<OpFoldResult> offsets,
                                            ArrayRef<OpFoldResult> sizes) {
  Cuts cuts(op, builder);
  if (failed(cuts.derive(offsets, sizes)))
    return failure();
  TilingResult result;
  SmallVector<Value> parts;
  for (OpOperand &operand : op->getOpOperands()) {
    SmallVector<OpFoldResult> origin, shape;
    cuts.getSlice(operand.getOperandNumber(), origin, shape);
    SmallVector<OpFoldResult> strides(shape.size(), builder.getIndexAttr(1));
    auto slice = tensor::ExtractSliceOp::create(
        builder, op->getLoc(), operand.get(), origin, shape, strides);
    result.generatedSlices.push_back(slice);
    parts.push_back(slice);
  }
  // Upstream's `clone` with new operands crashes on an empty region.
  Operation *tiled = builder.clone(*op);
  tiled->setOperands(parts);
  for (auto [value, destination] : llvm::zip_first(
           tiled->getResults(),
           ValueRange(parts).drop_front(cuts.getFirstDestination())))
    value.setType(destination.getType());
  result.tiledOps.push_back(tiled);
  llvm::append_range(result.tiledValues, tiled->getResults());
  return result;
}

LogicalResult
mlir::fp8gemm::getResultTile(Operation *op, OpBuilder &builder, unsigned result,
                             ArrayRef<OpFoldResult> offsets,
                             ArrayRef<OpFoldResult> sizes,
                             SmallVectorImpl<OpFoldResult> &resultOffsets,
                             SmallVectorImpl<OpFoldResult> &resultSizes) {
  Cuts cuts(op, builder);
  if (failed(cuts.derive(offsets, sizes)))
    return failure();
  cuts.getSlice(cuts.getFirstDestination() + result, resultOffsets,
                resultSizes);
  return success();
}
