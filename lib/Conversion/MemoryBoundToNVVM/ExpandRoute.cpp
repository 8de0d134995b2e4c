// Spells out a route as the work of each thread. Each CTA sorts a range of the
// tokens, but first counts the choices of all of them: they are few, and so no
// CTA has to wait for another.

#include "Conversion/NVVMCommon/Threads.h"
#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDROUTE
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A thread for each expert.
constexpr int64_t kRouteThreads = kMaxGroups;
/// The experts that are not local count as one more group.
constexpr int64_t kCounts = kMaxGroups + 1;
/// A CTA's warps take turns, so fewer choices are placed sooner.
constexpr int64_t kChoicesPerCta = 256;
/// How many ids a thread loads at once, if its tokens have few choices.
constexpr int64_t kIdsInFlight = 24;

namespace {
class RouteExpansion {
public:
  explicit RouteExpansion(RouteOp op)
      : op(op), emitter(op), tokens(emitter.size(op.getIds(), 0).toI32()),
        groups(emitter.size(op.getEnds(), 0).toI32()),
        choices(cast<ShapedType>(op.getIds().getType()).getDimSize(1)) {}

  void emit();

private:
  void forEach(Int begin, Int end, int64_t step, function_ref<void(Int)> body);
  Int load(Int position);
  void store(Int value, Int position);
  Int toGroup(Value id);

  void countChoices(Int thread, Int firstToken);
  void findFirstRows(Int cta, Int thread);
  Int takeRow(Int group, Int thread, Int liveThreads);
  void placeChoice(Int first, Int thread, Int end);

  RouteOp op;
  GridEmitter emitter;
  Int tokens, groups;
  int64_t choices;
  /// For each group, its choices by the tokens before the CTA's, and then its
  /// choices by the rest. The first half later holds each group's next row.
  Value counts;
};
} // namespace

void RouteExpansion::forEach(Int begin, Int end, int64_t step,
                             function_ref<void(Int)> body) {
  emitter.loop(begin, end, emitter.i32(step), {}, [&](Int index, ValueRange) {
    body(index);
    return SmallVector<Value>();
  });
}

Int RouteExpansion::load(Int position) {
  return emitter.of(
      memref::LoadOp::create(emitter, counts, Value(position.toIndex())));
}

void RouteExpansion::store(Int value, Int position) {
  memref::StoreOp::create(emitter, value, counts, Value(position.toIndex()));
}

Int RouteExpansion::toGroup(Value id) {
  Value first =
      emitter.constant(id.getType(), static_cast<int64_t>(op.getFirstExpert()));
  Value elsewhere = id.getType().isInteger(64) ? groups.toI64() : groups;
  // What lies below the first wraps round to far above the last.
  Value local = emitter.createOrFold<arith::SubIOp>(id, first);
  return emitter.of(arith::MinUIOp::create(emitter, local, elsewhere)).toI32();
}

void RouteExpansion::countChoices(Int thread, Int firstToken) {
  forEach(thread, emitter.i32(2 * kCounts), kRouteThreads,
          [&](Int position) { store(emitter.i32(0), position); });
  gpu::BarrierOp::create(emitter);

  // A thread has 64 registers, and an i64 takes two.
  int64_t width =
      cast<ShapedType>(op.getIds().getType()).getElementTypeBitWidth();
  int64_t batch =
      std::clamp<int64_t>(kIdsInFlight * 32 / width / choices, 1, 4);
  forEach(thread, tokens, kRouteThreads * batch, [&](Int first) {
    SmallVector<Run> runs;
    for (int64_t i = 0; i < batch; ++i) {
      Int token = first + i * kRouteThreads;
      runs.push_back({{token, emitter.i32(0)}, token < tokens});
    }
    for (auto [run, ids] :
         llvm::zip_equal(runs, emitter.read(op.getIds(), runs, choices))) {
      Int isEarlier = emitter.of(run.indices.front()) < firstToken;
      Int half = emitter.i32(0).where(isEarlier, kCounts);
      emitter.ifThen(run.live, [&, ids = ids] {
        for (Value id : emitter.unpack(ids))
          memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::addi,
                                      emitter.i32(1), counts,
                                      Value((half + toGroup(id)).toIndex()));
      });
    }
  });
  gpu::BarrierOp::create(emitter);
}

void RouteExpansion::findFirstRows(Int cta, Int thread) {
  Int earlier = load(thread);
  Int size = (earlier + load(thread + kCounts)).where(thread < groups, 0);
  Int start = emitter.of(PrefixSumOp::create(emitter, size).getBefore());
  store(start + earlier, thread);
  emitter.write(emitter.pack(Value(start + size)), op.getEnds(),
                Run{{thread}, cta == 0});
  gpu::BarrierOp::create(emitter);
}

/// Gives each thread the next row of its group, in the order of the threads.
Int RouteExpansion::takeRow(Int group, Int thread, Int liveThreads) {
  EqualLanes equal = findEqualLanes(emitter, group);
  auto takeTurn = [&](Int warp, ValueRange taken) -> SmallVector<Value> {
    auto take = [&] {
      Int next = load(group);
      syncWarp(emitter);
      emitter.ifThen(equal.below == 0,
                     [&] { store(next + equal.count, group); });
      return next + equal.below;
    };
    Int row = emitter.choose(thread / chip::kWarpSize == warp, take,
                             [&] { return emitter.of(taken[0]); });
    gpu::BarrierOp::create(emitter);
    return {row};
  };
  Value zero = emitter.i32(0), warps = liveThreads.ceilDiv(chip::kWarpSize);
  return emitter.of(
      emitter.loop(zero, warps, emitter.i32(1), zero, takeTurn)[0]);
}

/// The thread takes choice `first + thread`, if that lies before `end`.
void RouteExpansion::placeChoice(Int first, Int thread, Int end) {
  Int choice = first + thread, exists = choice < end;
  Run run{{choice / choices, choice % choices}, exists};
  Value ids = emitter.read(op.getIds(), run, 1, /*padding=*/-1)[0];
  Int group = toGroup(emitter.unpack(ids).front());
  Int row = takeRow(group, thread, (end - first).min(kRouteThreads));
  Int isLocal = group < groups;
  emitter.write(emitter.pack(Value(row.where(isLocal, -1))), op.getRows(), run);
  if (op.getOrder())
    emitter.write(emitter.pack(Value(choice)), op.getOrder(),
                  Run{{row}, isLocal});
}

void RouteExpansion::emit() {
  // With no tokens, one CTA still writes the ends.
  Int ctas = (tokens * choices)
                 .ceilDiv(kChoicesPerCta)
                 .clamp(1, emitter.of(SmCountOp::create(emitter)));
  Int tokensPerCta = (tokens + ctas - 1) / ctas;
  emitter.grid(ctas, kRouteThreads, [&](Int cta, Int thread) {
    counts = emitter.allocateShared(2 * kCounts);
    Int firstToken = cta * tokensPerCta;
    countChoices(thread, firstToken);
    findFirstRows(cta, thread);
    Int end = (firstToken + tokensPerCta).min(tokens) * choices;
    forEach(firstToken * choices, end, kRouteThreads,
            [&](Int first) { placeChoice(first, thread, end); });
  });
}

namespace {
struct ExpandRoute : fp8gemm::impl::ExpandRouteBase<ExpandRoute> {
  LogicalResult runStep() override {
    return expandEach<RouteOp>(getOperation(),
                               [](RouteOp op) { RouteExpansion(op).emit(); });
  }
};
} // namespace
