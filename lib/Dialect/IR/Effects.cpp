// The memory effects that ODS cannot state. A level 0 op reads all of its
// memrefs and writes its destinations. A store reads only if it adds.

#include "fp8gemm/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static MutableOperandRange getLastOperands(Operation *op, unsigned count) {
  return {op, op->getNumOperands() - count, count};
}

MutableOperandRange QuantizeOp::getDpsInitsMutable() {
  return getGivenScales() ? getDataMutable() : getLastOperands(*this, 2);
}
MutableOperandRange PackWeightsOp::getDpsInitsMutable() {
  return getLastOperands(*this, 2);
}
MutableOperandRange RouteOp::getDpsInitsMutable() {
  return getLastOperands(*this, getOrder() ? 3 : 2);
}
MutableOperandRange MapIdsOp::getDpsInitsMutable() { return getDMutable(); }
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
void BatchMatmulOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void GroupedMatmulOp::getEffects(Effects &effects) {
  addEffects(*this, effects);
}
void DispatchMatmulOp::getEffects(Effects &effects) {
  addEffects(*this, effects);
}
void CombineMatmulOp::getEffects(Effects &effects) {
  addEffects(*this, effects);
}
void MapIdsOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void QuantizeOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void PackWeightsOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void RouteOp::getEffects(Effects &effects) { addEffects(*this, effects); }
void CombineOp::getEffects(Effects &effects) { addEffects(*this, effects); }

static void addStoreEffects(OpOperand &destination, bool adds,
                            Effects &effects) {
  if (adds)
    effects.emplace_back(MemoryEffects::Read::get(), &destination);
  effects.emplace_back(MemoryEffects::Write::get(), &destination);
}

void StoreOp::getEffects(Effects &effects) {
  addStoreEffects(getDestinationMutable(), getAdd(), effects);
}

void CopyOutOp::getEffects(Effects &effects) {
  effects.emplace_back(MemoryEffects::Read::get(), &getValueMutable(),
                       SharedResource::get());
  addStoreEffects(getDestinationMutable(), getAdd(), effects);
}
