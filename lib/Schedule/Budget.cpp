// Whether a schedule fits an SM: its registers, and its rings once laid out.

#include "fp8gemm/Schedule/Budget.h"

#include "Refuse.h"
#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

int64_t mlir::fp8gemm::getSlotStride(BufferType buffer) {
  return llvm::divideCeilSigned(buffer.getBytes(), buffer.getAlignment()) *
         buffer.getAlignment();
}

SharedMemoryLayout SharedMemoryLayout::get(ArrayRef<RingShape> rings) {
  struct Array {
    int64_t alignment, bytes, *offset;
  };
  SharedMemoryLayout layout;
  layout.offsets.resize(rings.size());
  SmallVector<Array, 12> arrays;
  for (auto [ring, offsets] : llvm::zip(rings, layout.offsets)) {
    int64_t slots = ring.depth * ring.copies;
    offsets.resize(ring.buffers.size() + 1);
    for (auto [buffer, offset] : llvm::zip(ring.buffers, offsets))
      arrays.push_back(
          {buffer.getAlignment(), slots * getSlotStride(buffer), &offset});
    arrays.push_back({chip::kBarrierBytes, 2 * slots * chip::kBarrierBytes,
                      &offsets.back()});
  }
  // Each size is a multiple of its alignment, so this order leaves no gaps.
  for (int64_t alignment = chip::kSwizzleRows * chip::kMaxSwizzle;
       alignment >= chip::kBarrierBytes; alignment /= 2)
    for (const Array &array : arrays)
      if (array.alignment == alignment)
        *array.offset = std::exchange(layout.bytes, layout.bytes + array.bytes);
  return layout;
}

int64_t mlir::fp8gemm::getAvailableSharedBytes(ScheduleAttr schedule) {
  return chip::kSharedBytesPerSm / schedule.getCtasPerSm() -
         chip::kReservedSharedBytes;
}

llvm::Error SharedMemoryLayout::checkFits(ScheduleAttr schedule) const {
  int64_t available = getAvailableSharedBytes(schedule);
  if (bytes > available)
    return refuse(
        "the rings need {0} bytes of shared memory, but a CTA has {1}", bytes,
        available);
  return llvm::Error::success();
}

llvm::Error mlir::fp8gemm::checkBudget(const Problem &problem,
                                       ScheduleAttr schedule) {
  if (problem.packing && !schedule.getSwap())
    return refuse("packed weights need swap, since they are expanded in "
                  "registers, from where WGMMA takes only its left operand");
  llvm::Expected<Partition> partition =
      Partition::get(schedule, problem.totals);
  if (!partition)
    return partition.takeError();
  if (problem.quantizes())
    if (llvm::Error error = partition->checkBlocks(
            schedule, schedule.getSwap() ? Axis::Rows : Axis::Columns))
      return error;

  if (problem.batchInvariant && schedule.getSplitK() > 1)
    return refuse("batch_invariant rules out split_k = {0}, which changes the "
                  "order of the sum",
                  schedule.getSplitK());

  if (problem.isDirect() &&
      (schedule.getTileM() != chip::kMmaColumnStep || schedule.multicasts()))
    return refuse("the direct path needs swap, tile_m = {0} and no multicast, "
                  "since each tile has one live row",
                  chip::kMmaColumnStep);
  if (problem.routing && problem.routing->sumsChoices &&
      schedule.getSplitK() > problem.routing->choices)
    return refuse(
        "split_k = {0} divides a token's choices, but it has only {1}",
        schedule.getSplitK(), problem.routing->choices);
  if (problem.gathersA && schedule.getTileM() > 2 * chip::kMmaRows)
    return refuse("the two loaders can gather at most {0} rows, so tile_m "
                  "cannot be {1}",
                  2 * chip::kMmaRows, schedule.getTileM());

  if (llvm::Error error = partition->checkRegisters(problem, schedule))
    return error;

  auto rings = predictRings(problem, schedule, *partition);
  if (!rings)
    return rings.takeError();
  return SharedMemoryLayout::get(*rings).checkFits(schedule);
}

int64_t mlir::fp8gemm::predictSharedBytes(const Problem &problem,
                                          ScheduleAttr schedule) {
  Partition partition =
      llvm::cantFail(Partition::get(schedule, problem.totals));
  return SharedMemoryLayout::get(
             llvm::cantFail(predictRings(problem, schedule, partition)))
      .bytes;
}
