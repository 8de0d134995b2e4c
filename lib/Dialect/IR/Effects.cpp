// What the level 0 ops read and write: all of their memrefs, and their
// destinations.

#include "fp8gemm/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static MutableOperandRange getLastOperands(Operation *op, unsigned count) {
  return {op, op->getNumOperands() - count, count};
}

MutableOperandRange QuantizeOp::getDpsInitsMutable() {
  return getLastOperands(*this, 2);
}
MutableOperandRange RouteOp::getDpsInitsMutable() {
  return getLastOperands(*this, 2);
}
MutableOperandRange CombineOp::getDpsInitsMutable() { return getDMutable(); }

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

void MatmulOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void GroupedMatmulOp::getEffects(Effects &effects) {
  addEffects(*this, effects);
}
void QuantizeOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void RouteOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void CombineOp::getEffects(Effects &effects) { addEffects(*this, effects); }
