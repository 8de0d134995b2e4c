// What a schedule takes of an SM's registers and shared memory. The selector
// and the passes that carry a schedule out both ask here.

#ifndef FP8GEMM_SCHEDULE_BUDGET_H
#define FP8GEMM_SCHEDULE_BUDGET_H

#include "fp8gemm/Schedule/Problem.h"

#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

/// Registers per thread, once the loaders have given theirs to the consumers.
struct RegisterSplit {
  /// Loaders that gather rows, or copy narrow blocks' scales, hold more
  /// addresses.
  static RegisterSplit get(ScheduleAttr schedule, bool hasBusyLoaders = false);
  static RegisterSplit get(LaunchOp launch);

  int64_t consumer = 0;
  int64_t other = 0;
  /// Whether that differs from what the threads start with.
  bool needsReallocation = false;
};

/// A tile, as the tensor core sees it, cut into pieces of one WGMMA each. In
/// row-major order, they are dealt to the consumers in turn.
struct Partition {
  /// Has the widest pieces that fit in the registers, with `totals`
  /// accumulators for each.
  static llvm::Expected<Partition> get(ScheduleAttr schedule, int64_t totals);

  /// Why the consumers cannot find the largest of each 128 along `axis`, if so.
  llvm::Error checkBlocks(ScheduleAttr schedule, Axis axis) const;

  /// Why the scales of `problem` do not fit beside the pieces, if so.
  llvm::Error checkRegisters(const Problem &problem,
                             ScheduleAttr schedule) const;

  /// How many products a consumer starts together. Only short ones, and those
  /// of packed weights, gain by it.
  int64_t countOverlapped(const Problem &problem, ScheduleAttr schedule) const;

  /// Whether a consumer starts each product before it promotes the last.
  bool pipelines(const Problem &problem, ScheduleAttr schedule) const;

  /// Whether a consumer can load or store single elements without spilling.
  bool canAddressElements(ScheduleAttr schedule) const;

  int64_t piecesPerRow = 1;
  int64_t piecesPerConsumer = 1;
  int64_t pieceColumns = 0;
  /// Per thread: its part of the accumulators, one product, and the rest.
  int64_t registers = 0;
};

/// Slots of the ring for scales that are needed once per tile.
constexpr int64_t kTileRingDepth = 2;

/// From this area on, tiles wait for their consumers rather than for loads.
constexpr int64_t kLargeTile = 128 * int64_t{128};

/// Whether to spare the consumers the scale loader's work in each block of K,
/// at some cost in latency.
bool sparesConsumers(ScheduleAttr schedule);

/// Whether a tile's `count` scales for each of `blocks` of K are all copied at
/// once.
bool hoistsScales(ScheduleAttr schedule, ScalingAttr scaling, int64_t count,
                  int64_t blocks);

/// A packed group starts on any row, but a bulk copy on a 16-byte boundary. So
/// A's scales may be copied from the multiple of this many rows before the
/// tile. Returns 0 if they are not.
int64_t getScaleLead(ScheduleAttr schedule, GroupingAttr grouping,
                     ScalingAttr scaling);

struct RingShape {
  Value create(ImplicitLocOpBuilder &builder) const;

  int64_t depth = 1;
  int64_t copies = 1;
  SmallVector<BufferType, 4> buffers;
};

/// What each CTA may have.
int64_t getAvailableSharedBytes(ScheduleAttr schedule);

struct SharedMemoryLayout {
  static SharedMemoryLayout get(ArrayRef<RingShape> rings);
  llvm::Error checkFits(ScheduleAttr schedule) const;

  /// For each ring: where the slots of each buffer start, then its barriers.
  SmallVector<SmallVector<int64_t, 5>, 3> offsets;
  int64_t bytes = 0;
};

/// The distance between a buffer in one slot and in the next.
int64_t getSlotStride(BufferType buffer);

/// The columns that one block of K has: of FP8, or of packed words.
int64_t getOperandColumns(Type elementType);

/// The buffer into which TMA loads one block of K of an operand.
BufferType getOperandBuffer(int64_t rows, Type elementType);

/// The ring of what is loaded for each block of K, or else once for each tile.
RingShape getLoadsRing(ScheduleAttr schedule, bool perBlock,
                       ArrayRef<BufferType> buffers);

/// The buffer through which a piece of the output goes to TMA, and its ring.
llvm::Expected<BufferType> getOutputBuffer(VectorType piece);
llvm::Expected<RingShape> getOutputRing(ScheduleAttr schedule, VectorType piece,
                                        bool transposed = false);

/// What a buffer holds of scales that are stored as `stored`. Those of 16 bits
/// stay so if they change along K, where a load into a register would hold up
/// each block.
Type getStagedScaleType(ScalingAttr scaling, Type stored);

/// How many scales of its columns a thread reads for each product.
int64_t countColumnScales(const Problem &problem, ScheduleAttr schedule,
                          const Partition &partition);

/// How much of a piece each CTA finishes, when `splits` of them split K.
int64_t getShareColumns(int64_t pieceColumns, int64_t splits);

/// The buffer in which a CTA receives its slice of every CTA's accumulator of a
/// piece, and the ring for `count` accumulators that travel together.
BufferType getSumsBuffer(VectorType piece, int64_t splits);
RingShape getSumsRing(ScheduleAttr schedule, VectorType piece, size_t count);

/// The ring through which the warps learn the largest of each of some columns.
RingShape getMaximaRing(MLIRContext *context, int64_t columns);

/// The ring through which all roles learn the number of the next tile.
RingShape getClaimsRing(MLIRContext *context);

/// All the rings that the passes will make.
llvm::Expected<SmallVector<RingShape, 3>>
predictRings(const Problem &problem, ScheduleAttr schedule,
             const Partition &partition);

/// The shared memory of a schedule that is within its budget.
int64_t predictSharedBytes(const Problem &problem, ScheduleAttr schedule);

/// The reason why `schedule` cannot compute `problem`, if there is one.
llvm::Error checkBudget(const Problem &problem, ScheduleAttr schedule);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_BUDGET_H
