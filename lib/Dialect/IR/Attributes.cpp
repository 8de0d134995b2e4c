// The rules of scaling, grouping and schedules.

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
  constexpr int64_t kAll = ShapedType::kDynamic;
  bool blockwise = columns == kBlock && (rows == 1 || rows == kBlock);
  bool constantAlongK = columns == kAll && (rows == 1 || rows == kAll);
  if (!blockwise && !constantAlongK)
    return emitError() << "the scale block must be <1x128>, <128x128>, <1x?> "
                          "(per row) or <?x?> (per tensor)";
  return success();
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

LogicalResult GroupingAttr::verifySchedule(
    ScheduleAttr schedule, function_ref<InFlightDiagnostic()> emitError) const {
  if (isAlongM() && schedule.getClusterM() != 1)
    return emitError() << "cluster_m must be 1 when rows are grouped, since "
                          "neighbouring tiles may belong to different groups";
  if (getKind() == GroupingKind::Contiguous &&
      kBlock % schedule.getTileM() != 0)
    return emitError() << "tile_m must divide " << kBlock
                       << ", the alignment of contiguous groups";
  return success();
}

// These rules hold for any problem. Those that depend on it are in Budget.cpp.
LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   int64_t tileM, int64_t tileN, int64_t stages,
                                   int64_t consumers, int64_t clusterM,
                                   int64_t clusterN, int64_t band,
                                   int64_t unroll, int64_t storeStages,
                                   bool swap, int64_t splitK, int64_t ctasPerSm,
                                   bool /*streamB*/, bool skipEmpty,
                                   bool dynamic, bool halveTail) {
  struct Range {
    StringRef field;
    int64_t value, least, most;
    int64_t step = 1;
  };
  int64_t stepM = swap ? chip::kMmaColumnStep : chip::kMmaRows;
  int64_t stepN = swap ? chip::kMmaRows : chip::kMmaColumnStep;
  const Range ranges[] = {{"tile_m", tileM, stepM, chip::kMaxBoxSide, stepM},
                          {"tile_n", tileN, stepN, chip::kMaxBoxSide, stepN},
                          {"stages", stages, 2, kMaxRingDepth},
                          {"consumers", consumers, 1, 2},
                          {"cluster_m", clusterM, 1, 2},
                          {"cluster_n", clusterN, 1, 2},
                          {"band", band, 1, 1024},
                          {"unroll", unroll, 1, 16},
                          {"store_stages", storeStages, 0, 8},
                          {"split_k", splitK, 1, chip::kMaxClusterSize},
                          {"ctas_per_sm", ctasPerSm, 1, 4}};
  for (const Range &range : ranges) {
    if (range.value < range.least || range.value > range.most)
      return emitError() << range.field << " must be from " << range.least
                         << " to " << range.most << ", not " << range.value;
    if (range.value % range.step != 0)
      return emitError() << range.field << " must be a multiple of "
                         << range.step << ", not " << range.value;
  }
  if (clusterM > 1 && clusterN > 1)
    return emitError() << "a cluster extends along M or along N, not both";
  if (splitK > 1 && clusterM * clusterN > 1)
    return emitError()
           << "a cluster either splits K or shares an operand, not both";
  if (dynamic && clusterM * clusterN * splitK > 1)
    return emitError()
           << "dynamic needs clusters of one CTA, since each claims "
              "tiles for itself";
  if (halveTail && (swap || !skipEmpty || tileM % (2 * chip::kMmaRows) != 0))
    return emitError() << "halve_tail needs skip_empty, no swap, and a tile_m "
                          "that is a multiple of "
                       << 2 * chip::kMmaRows;
  if (swap && storeStages > 0)
    return emitError() << "with swap, store_stages must be 0: consumers store "
                          "a transposed tile from their registers";
  if (tileM % (clusterN * chip::kSwizzleRows) != 0)
    return emitError() << "with cluster_n = " << clusterN << " each CTA loads "
                       << "a part of A's tile, so tile_m must be a multiple of "
                       << clusterN * chip::kSwizzleRows;
  if (tileN % (clusterM * chip::kSwizzleRows) != 0)
    return emitError() << "with cluster_m = " << clusterM << " each CTA loads "
                       << "a part of B's tile, so tile_n must be a multiple of "
                       << clusterM * chip::kSwizzleRows;
  return success();
}
