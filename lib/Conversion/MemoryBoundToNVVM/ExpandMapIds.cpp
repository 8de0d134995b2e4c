// Spells out a map_ids as the work of each thread, which looks up one choice.

#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDMAPIDS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kMapIdsThreads = 256;

static void expandMapIds(MapIdsOp op) {
  GridEmitter emitter(op);
  int64_t choices = cast<ShapedType>(op.getIds().getType()).getDimSize(1);
  Int count = emitter.size(op.getIds(), 0).toI32() * choices;
  Int entries = emitter.size(op.getMap(), 0);
  emitter.grid(
      count.ceilDiv(kMapIdsThreads), kMapIdsThreads, [&](Int cta, Int thread) {
        Int choice = cta * kMapIdsThreads + thread;
        Run own{{choice / choices, choice % choices}, choice < count};
        Value ids = emitter.read(op.getIds(), own, 1, /*padding=*/-1)[0];
        Int id = emitter.of(emitter.unpack(ids).front());
        Run entry{{id.toI32()}, emitter.isWithin(id.toI64(), entries)};
        emitter.write(emitter.read(op.getMap(), entry, 1, /*padding=*/-1),
                      op.getD(), own);
      });
}

namespace {
struct ExpandMapIds : fp8gemm::impl::ExpandMapIdsBase<ExpandMapIds> {
  LogicalResult runStep() override {
    return expandEach<MapIdsOp>(getOperation(), expandMapIds);
  }
};
} // namespace
