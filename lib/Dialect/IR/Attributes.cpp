// The rules of scalings, groupings, schedules and targets.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#include "fp8gemm/Dialect/IR/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "fp8gemm/Dialect/IR/Attributes.cpp.inc"

void Fp8gemmDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "fp8gemm/Dialect/IR/Attributes.cpp.inc"
      >();
}

LogicalResult ScalingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  int64_t rows, int64_t columns) {
  bool isBlock = llvm::is_contained({1, 32, 64, 128}, rows) &&
                 llvm::is_contained({32, 64, 128}, columns);
  bool spansK = ShapedType::isDynamic(columns) &&
                (rows == 1 || ShapedType::isDynamic(rows));
  if (!isBlock && !spansK)
    return emitError() << "the scale block must have 1, 32, 64 or 128 rows and "
                          "32, 64 or 128 columns, or be <1x?> (per row) or "
                          "<?x?> (per tensor)";
  return success();
}

LogicalResult PackingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  WeightFormat, int64_t version) {
  if (version != packed::kVersion)
    return emitError() << "this release reads packed weights of version "
                       << packed::kVersion << ", not " << version;
  return success();
}

Type PackingAttr::getUnpackedType() const {
  if (foldsScales())
    return Float8E5M2Type::get(getContext());
  return Float8E4M3FNType::get(getContext());
}

LogicalResult GroupingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   GroupingKind kind, int64_t alignment) {
  constexpr int64_t kMaxAlignment = 65536;
  if (alignment != 1 && kind != GroupingKind::Offsets)
    return emitError() << "only the offsets grouping takes an alignment";
  if (alignment < 1 || alignment > kMaxAlignment)
    return emitError() << "the alignment must be from 1 to " << kMaxAlignment;
  return success();
}

const GroupingRules &GroupingAttr::getRules() const {
  // The table starts with the rules for no groups.
  static_assert(getMaxEnumValForGroupingKind() + 2 == kGroupings.size());
  return kGroupings[static_cast<size_t>(getKind()) + 1];
}

int64_t GroupingAttr::getRowAlignment() const {
  return getKind() == GroupingKind::Contiguous ? kContiguousAlignment
                                               : getAlignment();
}

LogicalResult GroupingAttr::verifySchedule(
    ScheduleAttr schedule, function_ref<InFlightDiagnostic()> emitError) const {
  if (isAlongM() && schedule.getClusterM() != 1)
    return emitError() << "cluster_m must be 1 when rows are grouped, since "
                          "neighbouring tiles may belong to different groups";
  if (getKind() == GroupingKind::Contiguous &&
      kContiguousAlignment % schedule.getTileM() != 0)
    return emitError() << "tile_m must divide " << kContiguousAlignment
                       << ", the alignment of contiguous groups";
  return success();
}

// These rules hold for any problem. Those that depend on it are in Budget.cpp.
LogicalResult ScheduleAttr::Fields::verify(
    function_ref<InFlightDiagnostic()> emitError) const {
  struct Range {
    StringRef field;
    int64_t value, least, most;
    int64_t step = 1;
  };
  int64_t stepM = swap ? chip::kMmaColumnStep : chip::kMmaRows;
  int64_t stepN = swap ? chip::kMmaRows : chip::kMmaColumnStep;
  const Range ranges[] = {{"tile_m", tile_m, stepM, chip::kMaxBoxSide, stepM},
                          {"tile_n", tile_n, stepN, chip::kMaxBoxSide, stepN},
                          {"stages", stages, 2, kMaxRingDepth},
                          {"consumers", consumers, 1, 2},
                          {"cluster_m", cluster_m, 1, 2},
                          {"cluster_n", cluster_n, 1, 2},
                          {"band", band, 1, 1024},
                          {"unroll", unroll, 1, 16},
                          {"store_stages", store_stages, 0, 8},
                          {"split_k", split_k, 1, chip::kMaxClusterSize},
                          {"ctas_per_sm", ctas_per_sm, 1, 4}};
  for (const Range &range : ranges) {
    if (range.value < range.least || range.value > range.most)
      return emitError() << range.field << " must be from " << range.least
                         << " to " << range.most << ", not " << range.value;
    if (range.value % range.step != 0)
      return emitError() << range.field << " must be a multiple of "
                         << range.step << ", not " << range.value;
  }
  if (cluster_m > 1 && cluster_n > 1)
    return emitError() << "a cluster extends along M or along N, not both";
  if (split_k > 1 && cluster_m * cluster_n > 1)
    return emitError()
           << "a cluster either splits K or shares an operand, not both";
  if (dynamic && cluster_m * cluster_n * split_k > 1)
    return emitError()
           << "dynamic needs clusters of one CTA, since each claims "
              "tiles for itself";
  if (halve_tail && (swap || !skip_empty || tile_m % (2 * chip::kMmaRows) != 0))
    return emitError() << "halve_tail needs skip_empty, no swap, and a tile_m "
                          "that is a multiple of "
                       << 2 * chip::kMmaRows;
  if (tile_m % (cluster_n * chip::kSwizzleRows) != 0)
    return emitError() << "with cluster_n = " << cluster_n << " each CTA loads "
                       << "a part of A's tile, so tile_m must be a multiple of "
                       << cluster_n * chip::kSwizzleRows;
  if (tile_n % (cluster_m * chip::kSwizzleRows) != 0)
    return emitError() << "with cluster_m = " << cluster_m << " each CTA loads "
                       << "a part of B's tile, so tile_n must be a multiple of "
                       << cluster_m * chip::kSwizzleRows;
  return success();
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t smCount, int64_t largeClusterSms,
                                 int64_t bandwidth) {
  constexpr int64_t kMost = 1 << 20;
  for (int64_t value : {smCount, largeClusterSms, bandwidth})
    if (value < 1 || value > kMost)
      return emitError() << "a target's fields must be from 1 to " << kMost;
  return success();
}

TargetAttr TargetAttr::lookUp(Operation *op) {
  for (Operation *scope = op; scope; scope = scope->getParentOp())
    if (auto target =
            scope->getAttrOfType<TargetAttr>(Fp8gemmDialect::kTargetAttrName))
      return target;
  return get(op->getContext(), chip::kSmCount, chip::kSmsForLargeClusters,
             chip::kBandwidth);
}

LogicalResult Fp8gemmDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute named) {
  if (named.getName() == kTargetAttrName && !isa<TargetAttr>(named.getValue()))
    return op->emitOpError("needs a #fp8gemm.target as its ")
           << kTargetAttrName;
  return success();
}
