// Spells out a route as the work of each thread. Each expert has a CTA, which
// reads all of the ids: they are few, and so no CTA has to wait for another.

#include "GridEmitter.h"
#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDROUTE
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Up to this many tokens, a small CTA is done sooner than the largest.
constexpr int64_t kFewTokens = 512;
constexpr int64_t kFewThreads = 256;

namespace {
/// A thread takes one token at a time. The experts that are not local count as
/// one more group, whose CTA writes -1 for them.
class Expansion {
public:
  explicit Expansion(RouteOp op)
      : op(op), emitter(op), tokens(emitter.size(op.getIds(), 0).toI32()),
        groups(emitter.size(op.getEnds(), 0).toI32()),
        choices(cast<ShapedType>(op.getIds().getType()).getDimSize(1)) {}

  void emit();

private:
  void emitGrid(int64_t threads);
  SmallVector<Int> readGroups(Int token);
  Int count(Int condition);
  Int countEarlier(Int group, Int thread, Int step);
  Int placeChoices(Int group, Int token, Int nextRow);

  RouteOp op;
  GridEmitter emitter;
  Int tokens, groups;
  int64_t choices;
};
} // namespace

/// The group of each choice of a token, which may lie past the last.
SmallVector<Int> Expansion::readGroups(Int token) {
  Run run{{token, emitter.i32(0)}, token < tokens};
  Value ids = emitter.read(op.getIds(), run, choices, /*padding=*/-1)[0];
  Type type = getElementTypeOrSelf(ids);
  Value first =
      emitter.constant(type, static_cast<int64_t>(op.getFirstExpert()));
  Value elsewhere = type.isInteger(64) ? groups.toI64() : groups;
  return llvm::map_to_vector(emitter.unpack(ids), [&](Value id) {
    // What lies below the first wraps round to far above the last.
    Value local = emitter.createOrFold<arith::SubIOp>(id, first);
    return emitter.of(arith::MinUIOp::create(emitter, local, elsewhere))
        .toI32();
  });
}

Int Expansion::count(Int condition) {
  return emitter.of(
      arith::ExtUIOp::create(emitter, emitter.getI32Type(), condition));
}

/// The choices of all earlier groups, which is the row at which `group` starts.
Int Expansion::countEarlier(Int group, Int thread, Int step) {
  auto add = [&](Int token, ValueRange carried) -> SmallVector<Value> {
    Int sum = emitter.of(carried[0]);
    for (Int chosen : readGroups(token))
      sum = sum + count(chosen < group);
    return {sum};
  };
  Value own = emitter.loop(thread, tokens, step, Value(emitter.i32(0)), add)[0];
  return emitter.of(gpu::AllReduceOp::create(
      emitter, own,
      gpu::AllReduceOperationAttr::get(op.getContext(),
                                       gpu::AllReduceOperation::ADD),
      /*uniform=*/true));
}

/// Gives rows from `nextRow` on to the CTA's tokens. Returns the next one.
Int Expansion::placeChoices(Int group, Int token, Int nextRow) {
  SmallVector<Value> matches, ranks;
  Int own = emitter.i32(0), exists = token < tokens;
  for (Int chosen : readGroups(token)) {
    matches.push_back((chosen == group) & exists);
    ranks.push_back(own);
    own = own + count(emitter.of(matches.back()));
  }
  auto sums = PrefixSumOp::create(emitter, own);
  Int isLocal = group < groups, first = nextRow + emitter.of(sums.getBefore());
  for (Value &rank : ranks)
    rank = (first + emitter.of(rank)).where(isLocal, -1);
  Run run{{token, emitter.i32(0)}, emitter.pack(matches)};
  emitter.write(emitter.pack(ranks), op.getRows(), run);
  return nextRow + emitter.of(sums.getTotal());
}

void Expansion::emit() {
  emitter.ifThen(
      tokens <= kFewTokens, [&] { emitGrid(kFewThreads); },
      [&] { emitGrid(chip::kMaxThreads); });
}

void Expansion::emitGrid(int64_t threads) {
  emitter.grid(groups + 1, threads, [&](Int group, Int thread) {
    Int step = emitter.i32(threads);
    Value start = countEarlier(group, thread, step);
    auto place = [&](Int first, ValueRange nextRow) -> SmallVector<Value> {
      return {placeChoices(group, first + thread, emitter.of(nextRow[0]))};
    };
    Value end = emitter.loop(emitter.i32(0), tokens, step, start, place)[0];
    Run run{{group}, thread == 0};
    emitter.write(emitter.pack(end), op.getEnds(), run);
  });
}

namespace {
struct ExpandRoute : fp8gemm::impl::ExpandRouteBase<ExpandRoute> {
  LogicalResult runStep() override {
    return expandEach<RouteOp>(getOperation(),
                               [](RouteOp op) { Expansion(op).emit(); });
  }
};
} // namespace
