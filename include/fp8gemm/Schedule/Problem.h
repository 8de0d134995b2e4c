// What choosing or checking a schedule needs to know of a matmul.

#ifndef FP8GEMM_SCHEDULE_PROBLEM_H
#define FP8GEMM_SCHEDULE_PROBLEM_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// How the tokens of a `dispatch_matmul` or a `combine_matmul` fall on experts.
struct Routing {
  ExpertPath path = ExpertPath::Direct;
  int64_t choices = 1;
  /// How many experts the ids are spread over, local or not.
  int64_t totalExperts = 1;
  /// Whether a tile adds up all of a token's choices, and with weights.
  bool sumsChoices = false, weighted = false;
};

struct Problem {
  /// A positive `expectedM` overrides the op's own.
  static Problem get(MatmulOpInterface op, int64_t expectedM = 0);

  bool groupsRows() const { return grouping && grouping.isAlongM(); }

  /// The likely rows of a group that takes so many with its padding. An aligned
  /// one ends, on average, half-way through its last block.
  int64_t withoutPadding(int64_t rows) const {
    return groupsRows() ? rows - std::min(rows, grouping.getRowAlignment()) / 2
                        : rows;
  }

  /// How many consecutive rows of a tile of A, or of B, surely share a scale.
  int64_t getAScaleRun(ScheduleAttr schedule) const;
  int64_t getBScaleRun(ScheduleAttr schedule) const;
  /// Whether the consumers expand weights, or promote several times in a block
  /// of K.
  bool keepsConsumersBusy() const { return packing || countProducts() > 1; }
  /// Whether the consumers get an operand's E8M0 scales four to a word, and
  /// widen them. A thread has only two of WGMMA's rows, so it is cheap for
  /// those.
  bool readsExponentWords(TilePart part, ScheduleAttr schedule) const;

  /// How many products, each promoted by itself, one block of K takes.
  int64_t countProducts() const {
    return kPromotionDepth / getPromotionDepth(aScaling, bScaling);
  }
  bool foldsScales() const { return packing && packing.foldsScales(); }
  /// The size of an element of B, with its scale if that is not negligible.
  double getBytesPerWeight() const;

  /// Whether the last tile of rows moves up to end with the matrix, and so
  /// computes again some rows of the one above.
  bool overlapsLastTile(ScheduleAttr schedule) const;

  /// Whether the consumers load or store elements of D themselves.
  bool addressesElements(ScheduleAttr schedule) const {
    return schedule.getStoreStages() == 0 || (accumulate && !dType.isF32());
  }

  bool quantizes() const { return dType.isFloat(8); }
  bool isDirect() const {
    return routing && routing->path == ExpertPath::Direct;
  }

  /// Likely sizes, per group. Each is at least 1. N counts columns of D.
  int64_t m = 1, n = 1, k = 1, groups = 1;
  bool staticN = false, staticK = false;
  /// The last size of each operand's scales, which may be dynamic.
  int64_t aScaleBlocks = 1, bScaleBlocks = 1;
  /// Accumulators for each element of D, each with its own rows of B: 2 if
  /// gated.
  int64_t totals = 1;
  SmallVector<InputKind, 4> inputs;
  Type aType, bType, dType;
  ScalingAttr aScaling, bScaling;
  GroupingAttr grouping;
  bool tmaCanStore = false;
  bool accumulate = false;
  bool zeroPadding = false;
  bool fastAccum = false;
  bool batchInvariant = false;
  /// The most SMs that the launch may use, or 0 for all.
  int64_t smLimit = 0;
  /// From the `#fp8gemm.target` around the op.
  int64_t smCount = chip::kSmCount,
          largeClusterSms = chip::kSmsForLargeClusters;
  int64_t bandwidth = chip::kBandwidth;
  /// Whether the loaders look up each row of A.
  bool gathersA = false;
  /// If this is set, `m` counts tokens, and the rest describes the kernel that
  /// multiplies on that path.
  std::optional<Routing> routing;
  /// Null unless B has 4 bits.
  PackingAttr packing;
  /// The elements of the scales, as they are stored.
  Type aScaleType, bScaleType;
};

/// The other matmul of the same layer: a `combine_matmul` that alone reads what
/// a `dispatch_matmul` gives, with the same routing. Null if there is none.
ExpertMatmulOpInterface findPartner(ExpertMatmulOpInterface op);

/// The most tokens for which `op`, and its partner, take the direct path. It is
/// negative if they never do.
int64_t getMostDirectTokens(ExpertMatmulOpInterface op);

/// How many values of an input, other than one per element, a tile needs.
int64_t countInputValues(InputKind kind, ScheduleAttr schedule);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_PROBLEM_H
