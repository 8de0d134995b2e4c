// Who a thread is, and what the lanes of a warp can work out together.

#include "Threads.h"

#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

template <typename RegisterOp>
static Int readRegister(Emitter &emitter) {
  return emitter.of(RegisterOp::create(emitter, emitter.getI32Type()));
}

static Value allLanes(Emitter &emitter) { return emitter.i32(-1); }

Int getThread(Emitter &emitter) {
  return readRegister<NVVM::ThreadIdXOp>(emitter);
}

Int getThreadInWarpgroup(Emitter &emitter) {
  return getThread(emitter) % chip::kWarpgroupSize;
}

Int getLane(Emitter &emitter) { return getThread(emitter) % chip::kWarpSize; }

Int getCta(Emitter &emitter) { return readRegister<NVVM::BlockIdXOp>(emitter); }

Int getCtaCount(Emitter &emitter) {
  return readRegister<NVVM::GridDimXOp>(emitter);
}

Int getRankInCluster(Emitter &emitter, int64_t clusterSize) {
  return getCta(emitter) % clusterSize;
}

void awaitPreviousKernel(Emitter &emitter, bool admitsNext) {
  NVVM::GriddepcontrolOp::create(emitter, NVVM::GridDepActionKind::wait);
  if (admitsNext)
    NVVM::GriddepcontrolOp::create(emitter,
                                   NVVM::GridDepActionKind::launch_dependents);
}

Value electLane(Emitter &emitter) {
  return NVVM::ElectSyncOp::create(emitter, emitter.getI1Type(), Value());
}

void onOneLane(Emitter &emitter, function_ref<void()> body) {
  emitter.ifThen(electLane(emitter), body);
}

void syncWarp(Emitter &emitter) {
  NVVM::SyncWarpOp::create(emitter, allLanes(emitter));
}

static Int shuffle(Emitter &emitter, NVVM::ShflKind kind, Value value,
                   Value lane, int64_t boundary) {
  Value mask = allLanes(emitter);
  return emitter.of(NVVM::ShflOp::create(emitter, value.getType(), mask, value,
                                         lane, emitter.i32(boundary), kind,
                                         UnitAttr()));
}

Int broadcast(Emitter &emitter, Int value, Int lane) {
  return shuffle(emitter, NVVM::ShflKind::idx, value, lane,
                 chip::kWarpSize - 1);
}

Int shiftUp(Emitter &emitter, Int value, int64_t distance, Int fill) {
  Int shifted =
      shuffle(emitter, NVVM::ShflKind::up, value, emitter.i32(distance), 0);
  return shifted.where(getLane(emitter) >= distance, fill);
}

Value exchange(Emitter &emitter, Value value, int64_t mask) {
  return shuffle(emitter, NVVM::ShflKind::bfly, value, emitter.i32(mask),
                 chip::kWarpSize - 1);
}

Int scan(Emitter &emitter, Int value, Int (Int::*combine)(Int::Operand) const) {
  for (int64_t distance = 1; distance < chip::kWarpSize; distance *= 2)
    value = (value.*combine)(shiftUp(emitter, value, distance, emitter.i32(0)));
  return value;
}

Int countLanes(Emitter &emitter, Value condition) {
  Value votes =
      NVVM::VoteSyncOp::create(emitter, emitter.getI32Type(), allLanes(emitter),
                               condition, NVVM::VoteSyncKind::ballot);
  return emitter.of(LLVM::CtPopOp::create(emitter, votes));
}

EqualLanes findEqualLanes(Emitter &emitter, Int value) {
  Int equal = emitter.of(NVVM::MatchSyncOp::create(
      emitter, emitter.getI32Type(), allLanes(emitter), value,
      NVVM::MatchSyncKind::any));
  Int below = equal & readRegister<NVVM::LaneMaskLtOp>(emitter);
  return {emitter.of(LLVM::CtPopOp::create(emitter, below)),
          emitter.of(LLVM::CtPopOp::create(emitter, equal))};
}

Int minOverLanes(Emitter &emitter, Int value) {
  return emitter.of(NVVM::ReduxOp::create(emitter, emitter.getI32Type(), value,
                                          NVVM::ReduxKind::MIN,
                                          allLanes(emitter)));
}

} // namespace mlir::fp8gemm
