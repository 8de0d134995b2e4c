// Implements each ring with two mbarriers for each slot. Writers wait on `free`
// and arrive on `full`; readers wait on `full` and arrive on `free`.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "RingTraffic.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERRINGS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A storer waits for a whole tile, so it sleeps, this many nanoseconds at a
/// time. The other roles cannot afford to wake late.
constexpr int64_t kStorerSleep = 10'000'000;

namespace {
class RingLowering {
public:
  RingLowering(RingOp ring, RingTraffic traffic);

  void lower(AcquireOp acquire);
  void lower(WaitOp wait);

private:
  template <typename TakeOp>
  Value take(TakeOp op, Value barriers, bool previousPhase);
  void arriveOncePerWarp(Emitter &emitter, Value barriers, Value slot,
                         int64_t ctas);

  RingOp ring;
  RingTraffic traffic;
  Value full, free;
};
} // namespace

/// Emits the barriers and their initialisation.
RingLowering::RingLowering(RingOp ring, RingTraffic traffic)
    : ring(ring), traffic(traffic) {
  Emitter emitter(ring);
  int64_t slots = ring.getType().getDepth() * ring.getCopies();
  auto type = nvgpu::MBarrierGroupType::get(
      ring.getContext(),
      gpu::AddressSpaceAttr::get(ring.getContext(),
                                 gpu::AddressSpace::Workgroup),
      slots);
  // `nvgpu.mbarrier.create` would take static shared memory, a kilobyte of it.
  auto placeBarriers = [&](int64_t offset) {
    Value view =
        viewShared(emitter, emitter.i32(offset), slots, emitter.getI64Type());
    return UnrealizedConversionCastOp::create(emitter, type, view).getResult(0);
  };
  int64_t offset = ring.getOffsets()->back();
  full = placeBarriers(offset);
  free = placeBarriers(offset + slots * chip::kBarrierBytes);

  // The instruction takes one address for the whole warp, so more threads would
  // only add a loop.
  emitter.ifThen(getThread(emitter) == 0, [&] {
    Value toFill = emitter.index(traffic.arrivalsToFill);
    Value toFree = emitter.index(traffic.arrivalsToFree);
    for (int64_t i = 0; i < slots; ++i) {
      Value slot = emitter.index(i);
      nvgpu::MBarrierInitOp::create(emitter, full, toFill, slot, Value());
      nvgpu::MBarrierInitOp::create(emitter, free, toFree, slot, Value());
    }
  });
}

/// Waits on the slot's barrier and gives its buffers their addresses. Returns
/// the index of the slot.
template <typename TakeOp>
Value RingLowering::take(TakeOp op, Value barriers, bool previousPhase) {
  Emitter emitter(op);
  Int slot = emitter.of(op.getStage());
  auto role = op->template getParentOfType<RoleOp>();
  if (ring.getCopies() > 1)
    slot = emitter.of(role.getReplica()) * ring.getType().getDepth() + slot;
  Value index = slot.toIndex();
  Value parity = emitter.of(op.getPhase()) ^ (previousPhase ? -1 : 0);
  Value sleep =
      emitter.index(role.getKind() == RoleKind::Storer ? kStorerSleep : 0);
  nvgpu::MBarrierTryWaitParityOp::create(emitter, barriers, parity, sleep,
                                         index);

  for (auto [buffer, start] : llvm::zip(op.getBuffers(), *ring.getOffsets())) {
    if (buffer.use_empty())
      continue;
    auto type = cast<BufferType>(buffer.getType());
    buffer.replaceAllUsesWith(
        BufferAtOp::create(emitter, type, slot * getSlotStride(type) + start));
  }
  return index;
}

/// Lane i arrives for its warp in CTA i.
void RingLowering::arriveOncePerWarp(Emitter &emitter, Value barriers,
                                     Value slot, int64_t ctas) {
  syncWarp(emitter);
  Value address = nvgpu::MBarrierGetOp::create(emitter, emitter.getI32Type(),
                                               barriers, slot);
  Int lane = getLane(emitter);
  Value arrives = lane < ctas;
  ptx::arriveIf(emitter, arrives, address, ctas > 1 ? lane % ctas : Value());
}

template <typename ReturnOp>
static Operation *findReturn(Value slot) {
  auto found = llvm::find_if(slot.getUsers(), llvm::IsaPred<ReturnOp>);
  return found == slot.user_end() ? nullptr : *found;
}

void RingLowering::lower(AcquireOp acquire) {
  Filling filling = Filling::get(acquire);
  Operation *commit = findReturn<CommitOp>(acquire.getSlot());
  Emitter emitter(commit ? commit : acquire);
  Value bytes =
      filling.byBytes ? countBytes(emitter, acquire).toIndex() : Value();
  // A fresh barrier counts the phase before its first as complete, so the first
  // time round, every slot is free.
  Value slot = take(acquire, free, /*previousPhase=*/true);
  // The consumers read the old packed weights with ordinary loads. Any later,
  // the fence would wait for the slot's other copies.
  if (llvm::any_of(acquire->getUsers(), [](Operation *user) {
        auto copy = dyn_cast<CopyInOp>(user);
        return copy && copy.getBuffer().getType().getElementType().isInteger();
      })) {
    Emitter afterWait(acquire);
    fenceAsyncProxy(afterWait);
  }

  if (commit) {
    if (filling.byBytes)
      nvgpu::MBarrierArriveExpectTxOp::create(emitter, full, bytes, slot,
                                              electLane(emitter));
    if (filling.byLanes) {
      Value address = nvgpu::MBarrierGetOp::create(
          emitter, emitter.getI32Type(), full, slot);
      NVVM::CpAsyncMBarrierArriveOp::create(
          emitter, toSharedPointer(emitter, address), /*noinc=*/true);
    }
    if (filling.byWarps)
      arriveOncePerWarp(emitter, full, slot, /*ctas=*/1);
    commit->erase();
  }
  if (!acquire.getSlot().use_empty()) {
    emitter.setInsertionPoint(acquire);
    acquire.getSlot().replaceAllUsesWith(SlotAtOp::create(emitter, full, slot));
  }
  acquire.erase();
}

void RingLowering::lower(WaitOp wait) {
  bool needsFence = llvm::any_of(wait->getUsers(), [](Operation *user) {
    auto reader = dyn_cast<SlotAccessOpInterface>(user);
    return reader && reader.needsReleaseFence();
  });
  bool multiplies =
      llvm::any_of(wait->getUsers(), llvm::IsaPred<MmaStartOpInterface>);

  Value slot = take(wait, full, /*previousPhase=*/false);
  if (traffic.needsProxyFence && multiplies) {
    Emitter afterWait(wait);
    fenceAsyncProxy(afterWait);
  }
  Operation *release = findReturn<ReleaseOp>(wait.getSlot());
  Emitter emitter(release);
  if (needsFence)
    NVVM::FenceSyncRestrictOp::create(emitter, NVVM::MemOrderKind::RELEASE);
  arriveOncePerWarp(emitter, free, slot, traffic.ctas);
  release->erase();
  wait.erase();
}

/// No warp, of this CTA or of its cluster, may use a barrier before it exists.
static void publishBarriers(Emitter &emitter, LaunchOp launch) {
  ScheduleAttr schedule = launch.getSchedule();
  NVVM::FenceMbarrierInitOp::create(emitter);
  if (schedule.getClusterSize() > 1)
    NVVM::ClusterArriveRelaxedOp::create(emitter, emitter.getUnitAttr());
  if (schedule.multicasts()) {
    NVVM::ClusterWaitOp::create(emitter, emitter.getUnitAttr());
    return;
  }
  NVVM::Barrier0Op::create(emitter);
  if (schedule.getSplitK() == 1)
    return;
  // Only consumers reach into other CTAs, so the loaders need not wait for
  // those.
  for (RoleOp role : launch.getOps<RoleOp>()) {
    emitter.setInsertionPoint(role.getBody(), role.isConsumer()
                                                  ? role.getBody()->begin()
                                                  : role.getBody()->end());
    NVVM::ClusterWaitOp::create(emitter, emitter.getUnitAttr());
  }
}

static LogicalResult lowerRings(LaunchOp launch) {
  auto rings = llvm::to_vector(launch.getOps<RingOp>());
  for (RingOp ring : rings) {
    FailureOr<RingTraffic> traffic = RingTraffic::get(ring);
    if (failed(traffic))
      return failure();
    RingLowering lowering(ring, *traffic);
    for (Operation *user : llvm::to_vector(ring->getUsers())) {
      if (auto acquire = dyn_cast<AcquireOp>(user))
        lowering.lower(acquire);
      else
        lowering.lower(cast<WaitOp>(user));
    }
    if (ring == rings.back()) {
      Emitter emitter(ring);
      publishBarriers(emitter, launch);
    }
    ring.erase();
  }
  return success();
}

namespace {
struct LowerRings : fp8gemm::impl::LowerRingsBase<LowerRings> {
  LogicalResult runStep() override { return lowerEach<LaunchOp>(lowerRings); }
};
} // namespace
