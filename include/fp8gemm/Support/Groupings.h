// What each grouping means for the shapes of a matmul's operands. The verifier,
// the runtime and the tools all read this, so it includes nothing of MLIR.

#ifndef FP8GEMM_SUPPORT_GROUPINGS_H
#define FP8GEMM_SUPPORT_GROUPINGS_H

#include <array>
#include <cstdint>

namespace mlir::fp8gemm {

/// The tensor core sums this much of K, and the sum is then promoted to FP32.
constexpr int64_t kPromotionDepth = 128;
/// A contiguous group starts on a multiple of this many rows.
constexpr int64_t kContiguousAlignment = 128;
/// A group's share of K is a multiple of this.
constexpr int64_t kKGroupAlignment = 128;
/// This many columns of an FP8 result share a scale.
constexpr int64_t kOutputScaleWidth = 128;

enum class Grouping : uint8_t {
  None,
  Contiguous,
  Masked,
  Offsets,
  KGrouped,
  Batched,
  KFlat
};

/// The size of the problem that differs from group to group.
enum class RaggedSize : uint8_t { None, M, K };

/// What the metadata has one entry for.
enum class MetadataPer : uint8_t { Nothing, Row, Group };

struct GroupingRules {
  constexpr bool hasMetadata() const {
    return metadata != MetadataPer::Nothing;
  }

  /// As IR and artifacts spell it.
  const char *name;
  RaggedSize ragged;
  MetadataPer metadata;
  /// 3 for an operand that has a matrix for each group, and otherwise 2.
  unsigned aRank, bRank, dRank;
};

/// Indexed by Grouping.
constexpr std::array<GroupingRules, 7> kGroupings = {{
    {"none", RaggedSize::None, MetadataPer::Nothing, 2, 2, 2},
    {"contiguous", RaggedSize::M, MetadataPer::Row, 2, 3, 2},
    {"masked", RaggedSize::M, MetadataPer::Group, 3, 3, 3},
    {"offsets", RaggedSize::M, MetadataPer::Group, 2, 3, 2},
    {"k_grouped", RaggedSize::K, MetadataPer::Group, 2, 2, 3},
    {"batched", RaggedSize::None, MetadataPer::Nothing, 3, 3, 3},
    {"k_flat", RaggedSize::K, MetadataPer::Group, 2, 2, 3},
}};

constexpr const GroupingRules &getRules(Grouping grouping) {
  return kGroupings[static_cast<uint8_t>(grouping)];
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SUPPORT_GROUPINGS_H
