// The verifiers and the effects of the level 0 ops.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getRequiredRank(MatmulOpInterface op, StringRef operand) {
  GroupingAttr grouping = op.getGrouping();
  if (!grouping)
    return 2;
  if (operand == "groups")
    return 1;
  bool perGroup = grouping.getKind() == GroupingKind::Masked ||
                  operand.starts_with(grouping.isAlongM() ? "b" : "d");
  return perGroup ? 3 : 2;
}

static LogicalResult verifyOperandTypes(MatmulOpInterface op) {
  bool onTensors = isa<TensorType>(op.getD().getType());
  for (NamedOperand operand : getNamedOperands(op)) {
    if (isa<TensorType>(operand.getType()) != onTensors)
      return op->emitOpError("takes either all tensors or all memrefs");
    int64_t rank = getRequiredRank(op, operand.name);
    if (operand.getType().getRank() != rank)
      return op->emitOpError() << operand.name << " must have rank " << rank
                               << ", not " << operand.getType().getRank();
  }
  return success();
}

static LogicalResult verifyStaticSizes(MatmulOpInterface op) {
  for (const SizeLimit &limit : getSizeLimits(op)) {
    int64_t size = limit.extent.getSize();
    if (ShapedType::isStatic(size) && (size < limit.least || size > limit.most))
      return op->emitOpError() << limit.describe() << ", but it is " << size;
  }
  for (const ShapeRule &rule : getShapeRules(op)) {
    int64_t size = rule.extent.getSize();
    int64_t source = rule.source.getSize();
    bool spansSource = ShapedType::isDynamic(rule.block);
    if (ShapedType::isDynamic(size) ||
        (ShapedType::isDynamic(source) && !spansSource))
      continue;
    int64_t expected =
        spansSource ? 1 : llvm::divideCeilSigned(source, rule.block);
    if (size != expected)
      return op->emitOpError() << rule.describe() << ": expected " << expected
                               << ", but it is " << size;
  }
  return success();
}

static LogicalResult verifyMatmul(MatmulOpInterface op) {
  if (failed(verifyAttributeNames(op)) || failed(verifyOperandTypes(op)) ||
      failed(verifyStaticSizes(op)))
    return failure();
  if (isa<MemRefType>(op.getD().getType()) &&
      llvm::count(op->getOperands(), op.getD()) > 1)
    return op->emitOpError("cannot write to a memref that is also an input");
  if (op.getFastAccum() &&
      (op.getAScaling().variesAlongK() || op.getBScaling().variesAlongK()))
    return op->emitOpError("fast_accum needs scales that are constant along K");
  return success();
}

LogicalResult MatmulOp::verify() { return verifyMatmul(*this); }

LogicalResult GroupedMatmulOp::verify() {
  if (getZeroPadding() && !getGrouping().isAlongM())
    return emitOpError("k_grouped has no padding rows for zero_padding");
  if (getZeroPadding() && getAccumulate())
    return emitOpError("zero_padding and accumulate exclude each other");
  return verifyMatmul(*this);
}

static void
getMatmulEffects(DestinationStyleOpInterface op,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

void MatmulOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getMatmulEffects(*this, effects);
}

void GroupedMatmulOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getMatmulEffects(*this, effects);
}
