// On the direct path a matmul stays as it is. On the sorted one it becomes a
// grouped matmul, with a route before the layer and a combine after it.

#include "LayerPlanner.h"

#include "Branches.h"
#include "fp8gemm/Dialect/Utils/ExpertChain.h"
#include "fp8gemm/Schedule/Budget.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Gathering slows a large tile by a seventh, for each tile along N. From so
/// many rows of B on, that costs more than a copy of each token for each
/// choice.
constexpr int64_t kWideExperts = 2048;

static bool isSorted(const TableEntry &entry) {
  return entry.path == ExpertPath::Sorted;
}

static bool hasNoTokens(ExpertMatmulOpInterface op) {
  return cast<ShapedType>(op.getIds().getType()).getDimSize(0) == 0;
}

/// The op of the layer that gives `op` its A, unless a launch comes between
/// them.
static Operation *findProducer(ExpertMatmulOpInterface op) {
  ExpertChain chain = ExpertChain::endingIn(op);
  Operation *producer = chain.combine ? chain.dispatch.getOperation()
                                      : chain.quantize.getOperation();
  auto launchesNothing = [](Operation &other) {
    return isMemoryEffectFree(&other) ||
           isa<memref::AllocOp, cf::AssertOp>(other);
  };
  return producer && std::all_of(std::next(producer->getIterator()),
                                 op->getIterator(), launchesNothing)
             ? producer
             : nullptr;
}

OpFoldResult LayerPlanner::getSize(Value memref, int64_t dimension) {
  return memref::getMixedSize(host, host.getLoc(), memref, dimension);
}

Value LayerPlanner::allocate(ArrayRef<OpFoldResult> sizes, Type elementType) {
  return memref::AllocOp::create(host, sizes, elementType);
}

/// A matrix as wide as `like`, with a row for each choice.
Value LayerPlanner::allocateSorted(Value like, Type elementType) {
  auto type = cast<MemRefType>(like.getType());
  return allocate({getSize(order, 0), getSize(like, type.getRank() - 1)},
                  elementType ? elementType : type.getElementType());
}

Value LayerPlanner::gather(Value source, int64_t rank) {
  auto type = cast<MemRefType>(source.getType());
  SmallVector<int64_t, 2> shape(cast<MemRefType>(order.getType()).getShape());
  llvm::append_range(shape, type.getShape().take_back(rank - 1));
  return GatherRowsOp::create(host,
                              MemRefType::get(shape, type.getElementType()),
                              source, order, op.getChoices());
}

/// Whether the call's tokens lie in the range of an entry that `filter` takes.
Value LayerPlanner::takes(Filter filter) {
  SmallVector<RangeOfM> ranges;
  for (const TableEntry &entry : llvm::make_filter_range(table, filter)) {
    if (ranges.empty() || ranges.back().last + 1 != entry.range.first)
      ranges.push_back(entry.range);
    ranges.back().last = entry.range.last;
  }
  Int tokens = host.size(op.getIds(), 0);
  // A table of one entry serves any tokens. With none, there is nothing to do,
  // but an artifact needs its kernels.
  if (table.size() == 1)
    return tokens >= (hasNoTokens(op) ? 0 : 1);
  Int condition = host.constant(host.getI1Type(), 0);
  for (RangeOfM range : ranges)
    condition =
        condition |
        emitContains({std::max<int64_t>(1, range.first), range.last}, tokens);
  return condition;
}

void LayerPlanner::launchFor(Filter filter, Start start,
                             function_ref<void()> body) {
  if (llvm::none_of(table, filter))
    return;
  host.ifThen(takes(filter), [&] {
    if (start != Start::AfterPrevious)
      host.createBlock(&DependentOp::create(host, start == Start::Concurrent,
                                            start == Start::Prefetching)
                            .getRegion());
    body();
  });
}

void LayerPlanner::launchMatmuls(ExpertPath path, bool mayPrefetch,
                                 function_ref<void(ScheduleAttr)> body) {
  SetVector<ScheduleAttr> schedules;
  for (const TableEntry &entry : table)
    schedules.insert(entry.schedule);
  for (ScheduleAttr schedule : schedules) {
    auto isThis = [&](const TableEntry &entry) {
      return entry.path == path && entry.schedule == schedule;
    };
    // CTAs that start early land on any SM, which large tiles in a fixed order
    // cannot afford.
    bool startsEarly = schedule.getSwap() || schedule.getDynamic();
    Start early = mayPrefetch ? Start::Prefetching : Start::Dependent;
    launchFor(isThis, startsEarly ? early : Start::AfterPrevious,
              [&] { body(schedule); });
  }
}

LayerPlanner::Feed LayerPlanner::getFeed(ScheduleAttr schedule) {
  if (!sparesConsumers(schedule))
    return Feed::Gathered;
  int64_t rowsOfB = cast<ShapedType>(op.getB().getType()).getDimSize(1);
  return quantize && rowsOfB >= kWideExperts ? Feed::Scattered
                                             : Feed::SortedScales;
}

void LayerPlanner::sortTokens() {
  Type i32 = host.getI32Type();
  Value ids = op.getIds();
  Value choices = (host.size(ids, 0) * op.getChoices()).toIndex();
  rows = allocate({getSize(ids, 0), getSize(ids, 1)}, i32);
  ends = allocate(getSize(op.getB(), 0), i32);
  order = allocate(getAsOpFoldResult(choices), i32);
  gathered = {gather(op.getA(), 2), gather(op.getAScales(), 2)};
  sorted = {allocateSorted(op.getA()), allocateSorted(op.getAScales())};

  auto feeds = [&](Feed feed) {
    return [this, feed](const TableEntry &entry) {
      return isSorted(entry) && getFeed(entry.schedule) == feed;
    };
  };
  auto scatters = feeds(Feed::Scattered);
  auto gathers = [&](const TableEntry &entry) {
    return isSorted(entry) && !scatters(entry);
  };
  auto route = [&] {
    RouteOp::create(host, TypeRange(), ids, rows, ends, order,
                    op.getFirstExpert());
  };
  // The route must not be given the memory of what the quantize still reads.
  bool isConcurrent = quantize && followsProducer &&
                      isa<BlockArgument>(skipCasts(quantize.getX()));
  launchFor(gathers, isConcurrent ? Start::Concurrent : Start::Dependent,
            route);
  launchFor(feeds(Feed::SortedScales), Start::Dependent, [&] {
    memref::CopyOp::create(host, gathered.scales, sorted.scales);
  });
  launchFor(scatters, Start::Dependent, [&] {
    route();
    auto scatter = cast<QuantizeOp>(host.clone(*quantize));
    scatter.getScatterMutable().assign(rows);
    scatter.getDataMutable().set(sorted.data);
    scatter.getScalesMutable().set(sorted.scales);
  });
}

void LayerPlanner::emitGrouped(Matrix a, Matrix d, ScheduleAttr schedule) {
  SmallVector<Value> inputs(op.getInputs());
  for (auto [position, input] : llvm::enumerate(inputs))
    if (op.getInputKind(position) == InputKind::Row)
      input = gather(input, 1);
  auto grouped = GroupedMatmulOp::create(
      host, TypeRange(), a.data, a.scales, op.getB(), op.getBScales(), ends,
      inputs, d.data, d.scales, op.getAScaling(), op.getBScaling(),
      op->getAttrOfType<ArrayAttr>("input_kinds"), op.getGated(),
      op.getPowerOfTwo(), op.getMinAmax(), /*accumulate=*/false,
      op.getFastAccum(), op.getBatchInvariant(), /*unaligned_output=*/false,
      /*expected_m=*/nullptr, /*expected_k=*/nullptr, schedule,
      GroupingAttr::get(op.getContext(), GroupingKind::Offsets,
                        /*alignment=*/1),
      /*zero_padding=*/false, op.getPacking());
  IRMapping mapping;
  op.getEpilogue().cloneInto(&grouped.getEpilogue(), mapping);
}

void LayerPlanner::emitSorted() {
  bool isFirst = !hidden.data;
  if (isFirst)
    sortTokens();
  else if (Value same = host.size(op.getB(), 0) == host.size(ends, 0);
           !matchPattern(same, m_One()))
    cf::AssertOp::create(
        host, same, "both matmuls of a layer must have equally many experts");

  auto combine = dyn_cast<CombineMatmulOp>(*op);
  Matrix d;
  if (combine)
    d.data =
        allocateSorted(op.getD(), combine.getRoundTerms() ? host.getBF16Type()
                                                          : host.getF32Type());
  else
    d = hidden = {allocateSorted(op.getD()), allocateSorted(op.getDScales())};

  // The first matmul needs the groups that the route has only just written.
  launchMatmuls(ExpertPath::Sorted, followsProducer && !isFirst,
                [&](ScheduleAttr schedule) {
                  Feed feed = getFeed(schedule);
                  Matrix tokens{
                      (feed == Feed::Scattered ? sorted : gathered).data,
                      (feed == Feed::Gathered ? gathered : sorted).scales};
                  emitGrouped(isFirst ? tokens : hidden, d, schedule);
                });
  if (combine)
    launchFor(isSorted, Start::Dependent, [&] {
      CombineOp::create(host, TypeRange(), d.data, rows, op.getWeights(),
                        op.getAddend(), op.getD());
    });
}

void LayerPlanner::rewriteMatmul() {
  host.setInsertionPoint(op);
  host.setLoc(op.getLoc());
  if (quantize)
    launchFor(
        [&](const TableEntry &entry) {
          return !isSorted(entry) || getFeed(entry.schedule) != Feed::Scattered;
        },
        Start::AfterPrevious, [&] { host.clone(*quantize); });
  launchMatmuls(ExpertPath::Direct, followsProducer,
                [&](ScheduleAttr schedule) {
                  auto direct = cast<ExpertMatmulOpInterface>(host.clone(*op));
                  direct.setPath(ExpertPath::Direct);
                  direct.setScheduleAttr(schedule);
                });
  if (llvm::any_of(table, isSorted))
    emitSorted();
  if (quantize)
    quantize.erase();
  op.erase();
}

void LayerPlanner::rewrite(ArrayRef<ExpertMatmulOpInterface> layer,
                           ArrayRef<ScheduleTable> tables) {
  auto producers = llvm::map_to_vector(layer, findProducer);
  for (auto [next, selected, producer] :
       llvm::zip_equal(layer, tables, producers)) {
    op = next;
    table = selected;
    quantize = isa<DispatchMatmulOp>(*op)
                   ? cast_if_present<QuantizeOp>(producer)
                   : QuantizeOp();
    // What has nothing to write is never launched.
    followsProducer =
        producer && !hasNoTokens(op) &&
        cast<ShapedType>(op.getA().getType()).getShape().back() > 0;
    rewriteMatmul();
  }
}
