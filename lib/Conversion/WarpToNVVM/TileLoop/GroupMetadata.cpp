// Reads group metadata on the device, 32 entries at a time.

#include "GroupMetadata.h"

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm {

Segment getWholeProblem(Emitter &emitter, ForEachTileOp op) {
  Int zero = emitter.i32(0);
  return {zero, zero, emitter.of(op.getM()), zero, emitter.of(op.getK())};
}

Int countSegments(Emitter &host, ForEachTileOp op) {
  // Packed groups have a gap before each, and one after the last.
  bool hasTail = op.getPadding() &&
                 op.getGroupingAttr().getKind() == GroupingKind::Offsets;
  return host.of(op.getGroupCount()) + (hasTail ? 1 : 0);
}

/// Returns the running value before each lane's own, and moves `carry` on to
/// the last lane's.
static Int passCarry(Emitter &emitter, Int running, Int &carry) {
  Int before = shiftUp(emitter, running, 1, carry);
  carry = broadcast(emitter, running, emitter.i32(chip::kWarpSize - 1));
  return before;
}

Segment readSegments(Emitter &emitter, ForEachTileOp op, Int first,
                     Int &carry) {
  Segment segment = getWholeProblem(emitter, op);
  Int m = segment.rowEnd, k = segment.kEnd;
  Int count = emitter.of(op.getGroupCount());
  segment.group = first + getLane(emitter);
  Int exists = segment.group < count;
  Value position = segment.group.min(count - 1);
  Int entry = emitter.of(GlobalArray(emitter, op.getGroups()).load(position))
                  .max(0)
                  .where(exists, 0);

  GroupingAttr grouping = op.getGroupingAttr();
  switch (grouping.getKind()) {
  case GroupingKind::Contiguous:
  case GroupingKind::Batched:
    llvm_unreachable("it has no entry for each group");
  case GroupingKind::Masked: {
    Int live = entry.min(m);
    segment.rowBegin = op.getPadding() ? live : segment.rowBegin;
    segment.rowEnd = op.getPadding() ? m.where(exists, 0) : live;
    break;
  }
  case GroupingKind::Offsets: {
    Int end = scan(emitter, entry.min(m), &Int::max).max(carry);
    Int previousEnd = passCarry(emitter, end, carry);
    int64_t alignment = grouping.getAlignment();
    Int begin = (previousEnd.ceilDiv(alignment) * alignment).min(m);
    segment.rowBegin = op.getPadding() ? previousEnd : begin;
    Int tailEnd = op.getKeepTail() ? begin : m;
    segment.rowEnd =
        op.getPadding()
            ? begin.where(exists, tailEnd.where(segment.group == count, 0))
            : end;
    break;
  }
  case GroupingKind::KFlat:
  case GroupingKind::KGrouped: {
    // Sums are taken in blocks, where they cannot overflow.
    Int limit = k.ceilDiv(kKGroupAlignment);
    Int blocks = (entry / kKGroupAlignment).min(limit);
    Int end = (scan(emitter, blocks, &Int::operator+) + carry).min(limit);
    segment.kBegin = (passCarry(emitter, end, carry) * kKGroupAlignment).min(k);
    segment.kEnd = (end * kKGroupAlignment).min(k);
    segment.rowEnd = m.where(exists, 0);
  }
  }
  segment.rowEnd = segment.rowEnd.max(segment.rowBegin);
  return segment;
}

std::pair<Segment, Segment> readBlock(Emitter &emitter, ForEachTileOp op,
                                      Int row) {
  Segment segment = getWholeProblem(emitter, op);
  GlobalArray ids(emitter, op.getGroups());
  Int begin = row / kContiguousAlignment * kContiguousAlignment;
  Int end = (begin + kContiguousAlignment).min(segment.rowEnd);
  Int id = emitter.of(ids.load(Value(begin)));

  // The live rows end at the first whose id is not the first row's.
  Int firstOther = end;
  Int lane = getLane(emitter);
  for (int64_t offset = 0; offset < kContiguousAlignment;
       offset += chip::kWarpSize) {
    Int candidate = (begin + lane + offset).min(end - 1);
    Int differs = emitter.of(ids.load(Value(candidate))) != id;
    firstOther = firstOther.min(candidate.where(differs, end));
  }
  Int isGroup = (id >= 0) & (id < emitter.of(op.getGroupCount()));
  Int liveEnd = minOverLanes(emitter, firstOther.where(isGroup, begin));

  return {{id, begin, liveEnd, segment.kBegin, segment.kEnd},
          {id, liveEnd, end, segment.kBegin, segment.kEnd}};
}

} // namespace mlir::fp8gemm
