// Rewrites the matmuls of one expert layer into the launches of each path.

#ifndef FP8GEMM_LIB_SCHEDULE_LAYERPLANNER_H
#define FP8GEMM_LIB_SCHEDULE_LAYERPLANNER_H

#include "fp8gemm/Schedule/ScheduleTable.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// Buffers are allocated outside the branches on the number of tokens, since
/// one that no launch uses takes no memory.
class LayerPlanner {
public:
  explicit LayerPlanner(ExpertMatmulOpInterface first) : host(first) {}

  /// Replaces the layer's matmuls, which are on memrefs. Each has a table.
  void rewrite(ArrayRef<ExpertMatmulOpInterface> layer,
               ArrayRef<ScheduleTable> tables);

private:
  /// A matrix, and its scales if it is FP8.
  struct Matrix {
    Value data, scales;
  };
  /// How the tokens come into sorted order.
  enum class Feed : uint8_t {
    /// The matmul's loaders look up each row, and each scale.
    Gathered,
    /// They look up the rows, and a launch has sorted the scales.
    SortedScales,
    /// The quantize writes each token to all of its rows.
    Scattered
  };
  enum class Start : uint8_t {
    AfterPrevious,
    Dependent,
    Concurrent,
    Prefetching
  };
  using Filter = function_ref<bool(const TableEntry &)>;

  Value takes(Filter filter);
  void launchFor(Filter filter, Start start, function_ref<void()> body);
  void launchMatmuls(ExpertPath path, bool mayPrefetch,
                     function_ref<void(ScheduleAttr)> body);

  Feed getFeed(ScheduleAttr schedule);
  void sortTokens();
  void emitSorted();
  void rewriteMatmul();
  void emitGrouped(Matrix a, Matrix d, ScheduleAttr schedule);

  OpFoldResult getSize(Value memref, int64_t dimension);
  Value allocate(ArrayRef<OpFoldResult> sizes, Type elementType);
  Value allocateSorted(Value like, Type elementType = nullptr);
  Value gather(Value source, int64_t rank);

  Emitter host;
  ExpertMatmulOpInterface op;
  ArrayRef<TableEntry> table;
  /// What gives the layer its tokens, if that is launched just before it.
  QuantizeOp quantize;
  /// Whether the kernel that gives the matmul its A is sure to run just before.
  bool followsProducer = false;
  /// What the route gives.
  Value rows, ends, order;
  /// On the sorted path: the tokens in memory or as a view, and what the first
  /// matmul gives.
  Matrix sorted, gathered, hidden;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_SCHEDULE_LAYERPLANNER_H
