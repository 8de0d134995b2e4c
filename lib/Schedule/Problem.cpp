// What choosing or checking a schedule needs to know of a matmul.

#include "fp8gemm/Schedule/Problem.h"

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Utils/TmaStrides.h"
#include "fp8gemm/Schedule/Budget.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

// With no hint, a dynamic size is taken to be large.
constexpr int64_t kDefaultSize = 4096;
constexpr int64_t kDefaultGroups = 8;

/// The likely size per group, of a dimension that is divided among `sharers`
/// groups.
static int64_t estimate(int64_t size, int64_t sharers,
                        std::optional<uint64_t> hint) {
  bool known = ShapedType::isStatic(size);
  int64_t likely = known ? size / sharers : kDefaultSize;
  if (hint)
    likely = static_cast<int64_t>(*hint);
  return std::max<int64_t>(1, std::min(likely, known ? size : kMaxSize));
}

/// Makes `problem` that of the kernel which `op` becomes for its likely tokens.
static void addRouting(Problem &problem, ExpertMatmulOpInterface op) {
  auto combine = dyn_cast<CombineMatmulOp>(*op);
  Routing &routing = problem.routing.emplace();
  routing.choices = op.getChoices();
  routing.totalExperts =
      static_cast<int64_t>(op.getTotalExperts().value_or(problem.groups));
  if (problem.m <= getMostDirectTokens(op)) {
    routing.sumsChoices = combine != nullptr;
    routing.weighted = op.getWeights() != nullptr;
    return;
  }
  Builder builder(op);
  routing.path = ExpertPath::Sorted;
  problem.grouping = GroupingAttr::get(op.getContext(), GroupingKind::Offsets,
                                       /*alignment=*/1);
  problem.gathersA = !combine || !findPartner(op);
  if (combine)
    problem.dType =
        combine.getRoundTerms() ? builder.getBF16Type() : builder.getF32Type();
}

Problem Problem::get(MatmulOpInterface op, int64_t expectedM) {
  Problem problem;
  auto target = TargetAttr::lookUp(op);
  problem.smCount = target.getSmCount();
  // A smaller card leaves at least as large a share over.
  problem.largeClusterSms = std::min(
      target.getLargeClusterSms(),
      llvm::divideCeilSigned(problem.smCount * chip::kSmsForLargeClusters,
                             chip::kSmCount));
  problem.bandwidth = target.getBandwidth();
  problem.aType = cast<ShapedType>(op.getA().getType()).getElementType();
  problem.bType = cast<ShapedType>(op.getB().getType()).getElementType();
  problem.dType = cast<ShapedType>(op.getD().getType()).getElementType();
  problem.aScaling = op.getAScaling();
  problem.bScaling = op.getBScaling();
  problem.packing = op.getPacking();
  problem.aScaleType =
      cast<ShapedType>(op.getAScales().getType()).getElementType();
  problem.bScaleType =
      cast<ShapedType>(op.getBScales().getType()).getElementType();
  problem.grouping = op.getGrouping();
  problem.accumulate = op.getAccumulate();
  problem.zeroPadding = op.getZeroPadding();
  problem.fastAccum = op.getFastAccum();
  problem.batchInvariant = op.getBatchInvariant();
  problem.aScaleBlocks =
      cast<ShapedType>(op.getAScales().getType()).getShape().back();
  problem.bScaleBlocks =
      cast<ShapedType>(op.getBScales().getType()).getShape().back();
  problem.totals = op.getGated() ? 2 : 1;
  for (unsigned position = 0; position < op.getInputs().size(); ++position)
    problem.inputs.push_back(op.getInputKind(position));

  auto [m, n, k, groups] = getProblemExtents(op);
  int64_t rowSharers = 1, depthSharers = 1;
  if (groups) {
    problem.groups = ShapedType::isStatic(groups->getSize())
                         ? std::max<int64_t>(1, groups->getSize())
                         : kDefaultGroups;
  }
  bool dividesK = problem.grouping && problem.grouping.isAlongK();
  if (dividesK)
    depthSharers = problem.groups;
  else if (problem.grouping && problem.grouping.packsRows())
    rowSharers = problem.groups;
  problem.m = estimate(m.getSize(), rowSharers,
                       expectedM > 0 ? expectedM : op.getExpectedM());
  if (ShapedType::isStatic(m.getSize()) && expectedM <= 0 && !op.getExpectedM())
    problem.m = problem.withoutPadding(problem.m);
  problem.n = estimate(n.getSize(), 1, std::nullopt);
  problem.k = estimate(k.getSize(), depthSharers, op.getExpectedK());
  problem.staticN = ShapedType::isStatic(n.getSize());
  problem.staticK = ShapedType::isStatic(k.getSize()) && !dividesK;
  problem.gathersA = op.getA().getDefiningOp<GatherRowsOp>() != nullptr;
  if (auto expert = dyn_cast<ExpertMatmulOpInterface>(*op))
    addRouting(problem, expert);

  // With a dynamic N, the runtime checks the stride.
  int64_t elementBytes = problem.dType.getIntOrFloatBitWidth() / 8;
  bool raggedRows =
      problem.staticN && n.getSize() * elementBytes % chip::kTmaAlignment != 0;
  // On the sorted path, the kernel stores to an intermediate.
  bool isAligned = problem.routing ? !problem.isDirect()
                                   : !op.getUnalignedOutput() &&
                                         mayHaveTmaStrides(op.getD().getType());
  problem.tmaCanStore = isAligned && !raggedRows;
  return problem;
}

double Problem::getBytesPerWeight() const {
  if (!packing)
    return 1;
  double scaleBytes = foldsScales() ? sizeof(int32_t) : sizeof(int16_t);
  return 0.5 + scaleBytes / bScaling.getColumns();
}

bool Problem::overlapsLastTile(ScheduleAttr schedule) const {
  // TMA is slow over rows that are out of range. A short tile has few of them,
  // and the consumers of a large one, or of other formats, hide them.
  constexpr int64_t kHarmlessRows = 16;
  bool gains = !keepsConsumersBusy() && schedule.getTileM() > kHarmlessRows &&
               schedule.getTileM() * schedule.getTileN() * totals <= kLargeTile;
  // Two CTAs store the same bits there, unless one may read what the other
  // wrote. An input for each element may be D itself.
  bool mayReadD = accumulate || llvm::is_contained(inputs, InputKind::Element);
  bool startsAnywhere =
      aScaling.getRows() == 1 || ShapedType::isDynamic(aScaling.getRows());
  return gains && !mayReadD && startsAnywhere && !groupsRows() && !routing &&
         !schedule.getHalveTail();
}

static int64_t getScaleRun(ScalingAttr scaling, int64_t tileRows,
                           int64_t originAlignment) {
  if (ShapedType::isDynamic(scaling.getRows()))
    return tileRows;
  return std::gcd(scaling.getRows(), std::gcd(tileRows, originAlignment));
}

int64_t Problem::getAScaleRun(ScheduleAttr schedule) const {
  bool packed = grouping && grouping.packsRows();
  return getScaleRun(aScaling, schedule.getTileM(),
                     packed ? grouping.getRowAlignment() : schedule.getTileM());
}

int64_t Problem::getBScaleRun(ScheduleAttr schedule) const {
  // The second accumulator's rows of B start N further on.
  int64_t alignment = schedule.getTileN();
  if (totals > 1)
    alignment = staticN ? std::gcd(alignment, n) : 1;
  return getScaleRun(bScaling, schedule.getTileN(), alignment);
}

bool Problem::readsExponentWords(TilePart part, ScheduleAttr schedule) const {
  return schedule.getSwap()
             ? part == TilePart::B && fitsExponentWords(bScaling, bScaleType)
             : part == TilePart::A && fitsExponentWords(aScaling, aScaleType);
}

int64_t mlir::fp8gemm::countInputValues(InputKind kind, ScheduleAttr schedule) {
  if (kind == InputKind::Scalar)
    return 1;
  return kind == InputKind::Row ? schedule.getTileM() : schedule.getTileN();
}
