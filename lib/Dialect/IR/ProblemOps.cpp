// The verifiers of the matmul ops.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getRequiredRank(MatmulOpInterface op, StringRef operand) {
  if (isa<ExpertMatmulOpInterface>(*op)) {
    StringRef byChoice = isa<DispatchMatmulOp>(*op) ? "d" : "a";
    return llvm::is_contained({StringRef("b"), byChoice},
                              operand.split('_').first)
               ? 3
               : 2;
  }
  GroupingAttr grouping = op.getGrouping();
  if (!grouping)
    return 2;
  if (operand == "groups")
    return 1;
  const GroupingRules &rules = grouping.getRules();
  return operand.starts_with("a")   ? rules.aRank
         : operand.starts_with("b") ? rules.bRank
                                    : rules.dRank;
}

static SmallVector<int64_t, 2> getAllowedRanks(MatmulOpInterface op,
                                               InputKind kind) {
  bool isExpert = isa<ExpertMatmulOpInterface>(*op);
  if (kind == InputKind::Row && isExpert)
    return {2};
  if (kind == InputKind::Row || kind == InputKind::Element)
    return {getRequiredRank(op, "d") - (kind == InputKind::Row ? 1 : 0)};
  int64_t rank = kind == InputKind::Column ? 1 : 0;
  if (op.getGrouping() || isExpert)
    return {rank, rank + 1};
  return {rank};
}

static LogicalResult verifyOperandTypes(MatmulOpInterface op) {
  bool onTensors = isa<TensorType>(op.getD().getType());
  unsigned inputs = 0;
  for (NamedOperand operand : getNamedOperands(op)) {
    if (isa<TensorType>(operand.getType()) != onTensors)
      return op->emitOpError("takes either all tensors or all memrefs");
    SmallVector<int64_t, 2> ranks{getRequiredRank(op, operand.name)};
    if (operand.name.starts_with("input"))
      ranks = getAllowedRanks(op, op.getInputKind(inputs++));
    if (llvm::is_contained(ranks, operand.getType().getRank()))
      continue;
    InFlightDiagnostic error = op->emitOpError()
                               << operand.name << " must have rank ";
    llvm::interleave(ranks, error, " or ");
    return error << ", not " << operand.getType().getRank();
  }
  return success();
}

static LogicalResult verifyDestination(MatmulOpInterface op) {
  bool quantizes = isFp8(getElementTypeOrSelf(op.getD()));
  if (quantizes != (op.getDScales() != nullptr))
    return op->emitOpError("takes scales for d if, and only if, it is FP8");
  if (quantizes && op.getAccumulate())
    return op->emitOpError("cannot accumulate into FP8");
  if (!quantizes && op.getPowerOfTwo())
    return op->emitOpError("has no scales for power_of_two, as d is not FP8");
  if (!quantizes && op.getMinAmax().convertToFloat() != kMinAmax)
    return op->emitOpError("has no scales for min_amax, as d is not FP8");
  for (Value written : {op.getD(), op.getDScales()})
    if (written && isa<MemRefType>(written.getType()) &&
        llvm::count(op->getOperands(), written) > 1)
      return op->emitOpError("cannot write to a memref that is also an input");
  return verifyMinAmax(op, op.getMinAmax());
}

static LogicalResult verifyWeights(MatmulOpInterface op) {
  PackingAttr packing = op.getPacking();
  if (getElementTypeOrSelf(op.getB()).isInteger() != (packing != nullptr))
    return op->emitOpError("needs b to be packed if, and only if, it is i32");
  Type scales = getElementTypeOrSelf(op.getBScales());
  if (!packing) {
    if (!isa<Float32Type, Float8E8M0FNUType>(scales))
      return op->emitOpError("needs b_scales of f32 or f8E8M0FNU for FP8");
    return success();
  }
  if (op.getGrouping() && op.getGrouping().isAlongK())
    return op->emitOpError(
        "cannot divide the K of packed weights among groups");
  ScalingAttr scaling = op.getBScaling();
  bool isWide = scaling.getColumns() == kPromotionDepth;
  bool fits = packing.foldsScales()
                  ? isWide && scales.isInteger()
                  : (isWide || scaling.getColumns() == packed::kGroupSize) &&
                        isOutputType(scales);
  if (!fits || scaling.getRows() != 1)
    return op->emitOpError("needs b_scales of ")
           << (packing.foldsScales()
                   ? "<1x128> and i32 for mxfp4"
                   : "<1x32> or <1x128>, and bf16, f16 or f32, for int4");
  return success();
}

static LogicalResult verifyMatmul(MatmulOpInterface op, ArrayAttr inputKinds) {
  if ((inputKinds ? inputKinds.size() : 0) != op.getInputs().size())
    return op->emitOpError("needs a kind for each input");
  if (failed(verifyAttributeNames(op)) || failed(verifyOperandTypes(op)) ||
      failed(verifyWeights(op)) ||
      failed(verifyStaticSizes(op, getSizeLimits(op), getShapeRules(op))) ||
      failed(verifyDestination(op)))
    return failure();
  if (op.getFastAccum() &&
      (op.getAScaling().variesAlongK() || op.getBScaling().variesAlongK()))
    return op->emitOpError("fast_accum needs scales that are constant along K");
  return success();
}

static LogicalResult verifyEpilogue(MatmulOpInterface op) {
  if (op.getEpilogue().empty()) {
    if (op.getGated() || !op.getInputs().empty())
      return op->emitOpError("needs an epilogue if it is gated or has inputs");
    return success();
  }
  Block &block = op.getEpilogue().front();
  SmallVector<Type> types(op.getGated() ? 2 : 1,
                          Float32Type::get(op.getContext()));
  for (Value input : op.getInputs())
    types.push_back(getElementTypeOrSelf(input));
  if (!llvm::equal(block.getArgumentTypes(), types))
    return op->emitOpError("needs an epilogue whose arguments are ") << types;
  if (!isa<YieldOp>(block.getTerminator()))
    return op->emitOpError("needs an epilogue that ends in 'fp8gemm.yield'");

  for (Operation &step : block.without_terminator()) {
    StringRef dialect = step.getName().getDialectNamespace();
    if ((dialect != "arith" && dialect != "math") ||
        !llvm::all_of(step.getResultTypes(), std::mem_fn(&Type::isIntOrFloat)))
      return step.emitOpError("cannot be in an epilogue, which takes 'arith' "
                              "and 'math' ops on single integers and floats");
  }
  return success();
}

LogicalResult MatmulOp::verify() {
  return verifyMatmul(*this, getInputKindsAttr());
}

LogicalResult MatmulOp::verifyRegions() { return verifyEpilogue(*this); }

LogicalResult BatchMatmulOp::verify() {
  return verifyMatmul(*this, getInputKindsAttr());
}

LogicalResult BatchMatmulOp::verifyRegions() { return verifyEpilogue(*this); }

LogicalResult GroupedMatmulOp::verify() {
  if (!getGrouping().getRules().hasMetadata())
    return emitOpError("cannot be batched; use a fp8gemm.batch_matmul");
  if (getZeroPadding() && !getGrouping().isAlongM())
    return emitOpError() << getGrouping().getRules().name
                         << " has no padding rows for zero_padding";
  if (getKeepTail() &&
      !(getZeroPadding() && getGrouping().getKind() == GroupingKind::Offsets))
    return emitOpError("takes keep_tail only with offsets and zero_padding");
  if (getZeroPadding() && getAccumulate())
    return emitOpError("zero_padding and accumulate exclude each other");
  return verifyMatmul(*this, getInputKindsAttr());
}

LogicalResult GroupedMatmulOp::verifyRegions() { return verifyEpilogue(*this); }

static LogicalResult verifyExpertMatmul(ExpertMatmulOpInterface op,
                                        ArrayAttr inputKinds) {
  if (inputKinds &&
      llvm::is_contained(
          inputKinds, InputKindAttr::get(op.getContext(), InputKind::Element)))
    return op->emitOpError("cannot take an input for each element");
  if (failed(verifyMatmul(op, inputKinds)))
    return failure();
  if (ShapedType::isDynamic(op.getChoices()))
    return op->emitOpError("dimension 1 of ids must be static");
  if (op.getAScaling().getRows() != 1)
    return op->emitOpError(
        "needs scales for each row of a, such as <1x128> or <1x?>");
  if (op.getAccumulate())
    return op->emitOpError(
        "cannot accumulate; a combine_matmul takes an addend");
  if (op.getScheduleAttr() && !op.getPath())
    return op->emitOpError("needs a path, direct or sorted, for its schedule");
  return success();
}

LogicalResult DispatchMatmulOp::verify() {
  return verifyExpertMatmul(*this, getInputKindsAttr());
}

LogicalResult DispatchMatmulOp::verifyRegions() {
  return verifyEpilogue(*this);
}

LogicalResult CombineMatmulOp::verify() {
  if (isFp8(getElementTypeOrSelf(getD())))
    return emitOpError("cannot give FP8; follow it with a fp8gemm.quantize");
  return verifyExpertMatmul(*this, getInputKindsAttr());
}

LogicalResult CombineMatmulOp::verifyRegions() { return verifyEpilogue(*this); }

LogicalResult GatherRowsOp::verify() {
  MemRefType source = getSource().getType();
  SmallVector<int64_t> shape{getOrder().getType().getDimSize(0)};
  llvm::append_range(shape, source.getShape().drop_front(isByChoice() ? 2 : 1));
  if (getType().getShape() != ArrayRef(shape) ||
      getType().getElementType() != source.getElementType())
    return emitOpError("must give a row of the source for each entry of order");
  if (isByChoice() && !source.isDynamicDim(1) &&
      source.getDimSize(1) != getChoices())
    return emitOpError() << "needs " << getChoices()
                         << " choices in dimension 1 of its source";
  for (OpOperand &use : getResult().getUses()) {
    auto matmul = dyn_cast<MatmulOpInterface>(use.getOwner());
    if (isa<BatchMatmulOp, ExpertMatmulOpInterface, MemoryBoundOpInterface>(
            use.getOwner()) ||
        (matmul && isFlat(matmul)) ||
        (matmul && llvm::is_contained({matmul.getB(), matmul.getBScales(),
                                       matmul.getD(), matmul.getDScales()},
                                      use.get())))
      return emitOpError(
          "can stand only for the a, the a_scales or an input of "
          "a matmul or a grouped_matmul");
  }
  return verifyAttributeNames(*this);
}
