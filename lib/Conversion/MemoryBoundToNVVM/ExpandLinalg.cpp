// Spells out any linalg op as the work of each thread. A thread computes a run
// of neighbouring results, or one result of a reduction; a warp shares a long
// reduction.

#include "ScalarBody.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDLINALG
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kLinalgThreads = 256;

namespace {
class LinalgExpansion {
public:
  explicit LinalgExpansion(linalg::LinalgOp op);
  void emit();

private:
  void measureLoops();
  void chooseRuns();
  /// Sets the `indices` of `loops`, of which the last varies fastest.
  void delinearize(Int number, ArrayRef<unsigned> loops,
                   MutableArrayRef<Value> indices);
  SmallVector<Value> locate(OpOperand &operand, ValueRange indices);
  Value load(OpOperand &operand, ValueRange indices);
  SmallVector<Value> loadRun(OpOperand &operand,
                             ArrayRef<SmallVector<Value>> points);
  void computeRun(ValueRange first);
  void reduce(ValueRange first, Int lane);

  linalg::LinalgOp op;
  GridEmitter emitter;
  /// Of each loop, as i32.
  SmallVector<Value> sizes;
  SmallVector<unsigned> parallel, reductions;
  /// Runs lie along this loop, if `length` is above 1.
  unsigned along = 0;
  int64_t length = 1;
  /// Set if a warp shares each reduction.
  Operation *combiner = nullptr;
  /// What the body uses of the host.
  IRMapping captured;
};
} // namespace

/// The loop that steps through an operand's rows, if nothing else depends on
/// it.
static std::optional<unsigned> findRowLoop(linalg::LinalgOp op,
                                           OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (map.getNumResults() == 0)
    return std::nullopt;
  auto last = dyn_cast<AffineDimExpr>(map.getResults().back());
  if (!last ||
      map.dropResult(map.getNumResults() - 1)
          .isFunctionOfDim(last.getPosition()) ||
      getElementTypeOrSelf(operand.get()).getIntOrFloatBitWidth() < CHAR_BIT)
    return std::nullopt;
  return last.getPosition();
}

/// The op that adds each term to the only result, if any order will do.
static Operation *findCombiner(linalg::LinalgOp op) {
  SmallVector<Operation *> combiners;
  if (op.getNumDpsInits() != 1 ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners) ||
      combiners.size() != 1 || !op.getRegionOutputArgs().front().hasOneUse())
    return nullptr;
  Operation *combiner = combiners.front();
  return arith::getNeutralElement(combiner) &&
                 combiner->getResult(0).getType().getIntOrFloatBitWidth() <= 32
             ? combiner
             : nullptr;
}

LinalgExpansion::LinalgExpansion(linalg::LinalgOp op) : op(op), emitter(op) {
  op.getParallelDims(parallel);
  op.getReductionDims(reductions);
  measureLoops();
  if (reductions.empty()) {
    chooseRuns();
    return;
  }
  SmallVector<int64_t> known = op.getStaticLoopRanges();
  if (llvm::any_of(reductions, [&](unsigned loop) {
        return ShapedType::isDynamic(known[loop]) ||
               known[loop] >= chip::kWarpSize;
      }))
    combiner = findCombiner(op);
}

void LinalgExpansion::measureLoops() {
  sizes.resize(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [dimension, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        continue;
      Int size = emitter.size(operand.get(), static_cast<int64_t>(dimension));
      Value &known = sizes[loop.getPosition()];
      if (!known)
        known = size;
      else if (Value same = size == emitter.of(known);
               !matchPattern(same, m_One()))
        cf::AssertOp::create(
            emitter, same,
            "the tensors of an elementwise op or a reduction differ in size");
    }
  }
}

void LinalgExpansion::chooseRuns() {
  std::optional<unsigned> loop = findRowLoop(op, *op.getDpsInitOperand(0));
  if (!loop || !llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &result) {
        return findRowLoop(op, result) == loop;
      }))
    return;
  along = *loop;
  length = getAccessLength(op.getDpsInits().front().getType());
  // Only whole runs move in one access.
  if (int64_t size = op.getStaticLoopRanges()[along];
      ShapedType::isStatic(size) && size < chip::kWarpSize * length)
    length = std::gcd(length, size);

  auto makeFastest = [&](unsigned fastest) {
    llvm::erase(parallel, fastest);
    parallel.push_back(fastest);
  };
  makeFastest(along);
  // In a transpose, neighbouring threads read neighbouring elements.
  for (OpOperand *input : op.getDpsInputOperands())
    if (std::optional<unsigned> other = findRowLoop(op, *input);
        other && op.getMatchingIndexingMap(input).isFunctionOfDim(along))
      return makeFastest(*other);
}

void LinalgExpansion::delinearize(Int number, ArrayRef<unsigned> loops,
                                  MutableArrayRef<Value> indices) {
  for (unsigned loop : llvm::reverse(loops)) {
    int64_t step = loop == along ? length : 1;
    Int count = emitter.of(sizes[loop]).ceilDiv(step);
    indices[loop] = (loop == loops.front() ? number : number % count) * step;
    if (loop != loops.front())
      number = number / count;
  }
}

SmallVector<Value> LinalgExpansion::locate(OpOperand &operand,
                                           ValueRange indices) {
  auto loops = llvm::map_to_vector(indices, [&](Value index) -> Value {
    return emitter.of(index).toIndex();
  });
  return llvm::map_to_vector(
      op.getMatchingIndexingMap(&operand).getResults(), [&](AffineExpr index) {
        return affine::expandAffineExpr(emitter, op.getLoc(), index, loops, {});
      });
}

Value LinalgExpansion::load(OpOperand &operand, ValueRange indices) {
  if (!isa<MemRefType>(operand.get().getType()))
    return captured.lookupOrDefault(operand.get());
  return memref::LoadOp::create(emitter, operand.get(),
                                locate(operand, indices));
}

static Run getRun(ArrayRef<Value> indices) {
  return {SmallVector<Value, 3>(indices), {}};
}

SmallVector<Value>
LinalgExpansion::loadRun(OpOperand &operand,
                         ArrayRef<SmallVector<Value>> points) {
  if (length == 1 ||
      !op.getMatchingIndexingMap(&operand).isFunctionOfDim(along))
    return SmallVector<Value>(length, load(operand, points.front()));
  if (findRowLoop(op, operand) != along)
    return llvm::map_to_vector(
        points, [&](ValueRange point) { return load(operand, point); });
  Value run = emitter.read(operand.get(),
                           getRun(locate(operand, points.front())), length)[0];
  return llvm::map_to_vector(
      emitter.unpack(toBytes(emitter, run)), [&](Value element) {
        return fromBytes(emitter, element, getElementTypeOrSelf(run));
      });
}

void LinalgExpansion::computeRun(ValueRange first) {
  // Past the end of a row it computes the last element again, and drops it.
  SmallVector<SmallVector<Value>> points(length, SmallVector<Value>(first));
  for (int64_t step = 1; step < length; ++step)
    points[step][along] =
        (emitter.of(first[along]) + step).min(emitter.of(sizes[along]) - 1);
  SmallVector<IRMapping, 0> mappings(length, captured);
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand))
      for (auto [mapping, element] :
           llvm::zip_equal(mappings, loadRun(*operand, points)))
        mapping.map(op.getMatchingBlockArgument(operand), element);

  SmallVector<SmallVector<Value>> runs(op.getNumDpsInits());
  for (auto [point, mapping] : llvm::zip_equal(points, mappings))
    for (auto [run, element] : llvm::zip_equal(
             runs, emitBody(emitter, *op.getBlock(), point, mapping)))
      run.push_back(toBytes(emitter, element));
  for (auto [result, run] : llvm::zip_equal(op.getDpsInitsMutable(), runs)) {
    Value value = fromBytes(emitter, length == 1 ? run[0] : emitter.pack(run),
                            getElementTypeOrSelf(result.get()));
    SmallVector<Value> indices = locate(result, first);
    if (length == 1)
      memref::StoreOp::create(emitter, value, result.get(), indices);
    else
      emitter.write(value, result.get(), getRun(indices));
  }
}

/// What the lane whose number differs by the bit `distance` has.
static Value exchange(GridEmitter &emitter, Value value, int64_t distance) {
  Type type = value.getType(), i32 = emitter.getI32Type();
  Type bits = emitter.getIntegerType(type.getIntOrFloatBitWidth());
  value = emitter.createOrFold<arith::BitcastOp>(bits, value);
  value = NVVM::ShflOp::create(emitter, i32, emitter.i32(-1),
                               emitter.of(value).toI32(), emitter.i32(distance),
                               emitter.i32(chip::kWarpSize - 1),
                               NVVM::ShflKind::bfly, UnitAttr());
  if (bits != i32)
    value = arith::TruncIOp::create(emitter, bits, value);
  return emitter.createOrFold<arith::BitcastOp>(type, value);
}

void LinalgExpansion::reduce(ValueRange first, Int lane) {
  SmallVector<Value> indices(first);
  auto starts = llvm::map_to_vector(op.getDpsInitsMutable(), [&](auto &result) {
    return load(result, indices);
  });
  if (combiner)
    starts[0] = arith::SelectOp::create(
        emitter, lane == 0, starts[0],
        arith::ConstantOp::create(emitter,
                                  *arith::getNeutralElement(combiner)));
  Int terms = emitter.i32(1);
  for (unsigned loop : reductions)
    terms = terms * emitter.of(sizes[loop]);
  auto addTerm = [&](Int term, ValueRange sums) {
    delinearize(term, reductions, indices);
    IRMapping mapping = captured;
    mapping.map(op.getRegionOutputArgs(), sums);
    for (OpOperand *input : op.getDpsInputOperands())
      mapping.map(op.getMatchingBlockArgument(input), load(*input, indices));
    return emitBody(emitter, *op.getBlock(), indices, mapping);
  };
  SmallVector<Value> sums =
      emitter.loop(lane, terms, emitter.i32(combiner ? chip::kWarpSize : 1),
                   starts, addTerm);

  for (int64_t distance = 1; combiner && distance < chip::kWarpSize;
       distance *= 2) {
    Value other = exchange(emitter, sums[0], distance);
    Operation *sum = emitter.clone(*combiner);
    sum->setOperands({sums[0], other});
    sums[0] = sum->getResult(0);
  }
  emitter.ifThen(lane == 0, [&] {
    for (auto [result, sum] : llvm::zip_equal(op.getDpsInitsMutable(), sums))
      memref::StoreOp::create(emitter, sum, result.get(),
                              locate(result, first));
  });
}

/// By ops that no folder cancels against the host's widening.
static Value narrow(Emitter &emitter, Value wide, Type type) {
  if (type.isIndex())
    return arith::IndexCastUIOp::create(emitter, type, wide);
  if (type != wide.getType())
    return LLVM::TruncOp::create(emitter, type, wide);
  return wide;
}

void LinalgExpansion::emit() {
  int64_t lanes = combiner ? chip::kWarpSize : 1;
  Int runs = emitter.i64(1), terms = runs;
  for (unsigned loop : parallel)
    runs = runs * emitter.of(sizes[loop]).ceilDiv(loop == along ? length : 1);
  for (unsigned loop : reductions)
    terms = terms * emitter.of(sizes[loop]);
  Value fits = (runs * lanes).max(terms) <= INT32_MAX - kLinalgThreads;
  if (!matchPattern(fits, m_One()))
    cf::AssertOp::create(emitter, fits,
                         "an elementwise op or a reduction needs more than "
                         "2^31 threads or terms; split the problem");
  Int ctas = (runs * lanes).ceilDiv(kLinalgThreads), count = runs.toI32();
  for (Value &size : sizes)
    size = emitter.of(size).toI32();

  // A kernel's parameters cannot be of type index, nor narrower than 32 bits.
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  SmallVector<std::pair<Value, Value>> widened;
  for (Value value : used)
    if (value.getType().isIntOrIndex() && !matchPattern(value, m_Constant()))
      widened.emplace_back(value, value.getType().isInteger(1)
                                      ? emitter.i64(1).where(value, 0)
                                      : emitter.of(value).toI64());

  emitter.grid(ctas, kLinalgThreads, [&](Int cta, Int thread) {
    for (auto [value, wide] : widened)
      captured.map(value, narrow(emitter, wide, value.getType()));
    Int number = (cta * kLinalgThreads + thread) / lanes;
    emitter.ifThen(number < count, [&] {
      SmallVector<Value> first(sizes.size(), emitter.i32(0));
      delinearize(number, parallel, first);
      if (reductions.empty())
        computeRun(first);
      else
        reduce(first, thread % lanes);
    });
  });
}

static LogicalResult expandLinalg(linalg::LinalgOp op) {
  if (StringRef reason = findObstacleToExpanding(op); !reason.empty())
    return op.emitOpError("cannot run on the device: ") << reason;
  // Only the host knows sizes.
  op.getBlock()->walk([&](memref::DimOp dim) {
    if (areValuesDefinedAbove(dim->getOperands(), op->getRegion(0)))
      dim->moveBefore(op);
  });
  LinalgExpansion(op).emit();
  op.erase();
  return success();
}

StringRef mlir::fp8gemm::findObstacleToExpanding(Operation *linalgOp) {
  auto op = cast<linalg::LinalgOp>(linalgOp);
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() == 0)
    return "it must write to memrefs";
  for (Type type : op->getOperandTypes()) {
    auto memref = dyn_cast<MemRefType>(type);
    Type element = memref ? memref.getElementType() : type;
    if (!element.isIntOrFloat() ||
        !llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                            element.getIntOrFloatBitWidth()))
      return "its elements must be integers or floats of 1, 8, 16, 32 or 64 "
             "bits";
    if (memref && (!memref.isStrided() || memref.getMemorySpace()))
      return "its memrefs must be strided, and in the default memory space";
  }
  for (OpOperand &result : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&result);
    bool isWrittenOnce =
        map.isProjectedPermutation(/*allowZeroInResults=*/true);
    for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
      isWrittenOnce &= map.isFunctionOfDim(loop) ==
                           (kind == utils::IteratorType::parallel) ||
                       op.getStaticLoopRanges()[loop] == 1;
    if (!isWrittenOnce)
      return "each result must be indexed by the parallel loops, and only by "
             "those";
  }
  return {};
}

namespace {
struct ExpandLinalg : fp8gemm::impl::ExpandLinalgBase<ExpandLinalg> {
  LogicalResult runStep() override {
    return lowerEach<linalg::LinalgOp>(expandLinalg);
  }
};
} // namespace
