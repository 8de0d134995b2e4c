// A CTA's shared memory, which remembers who touched each byte to find races.

#include "Machine/SharedMemory.h"

#include <tuple>

namespace fp8gemm::emulator {

SharedMemory::SharedMemory(unsigned block, uint32_t end, Warnings &warnings)
    : block(block), warnings(warnings), bytes(end), cells(end) {}

template <typename Fn>
void SharedMemory::updateCells(uint32_t offset, uint32_t size, Fn update) {
  for (uint32_t end = offset + size; offset < end;) {
    Cell before = cells[offset];
    Cell after = update(offset, before);
    do
      cells[offset++] = after;
    while (offset < end && cells[offset].writer == before.writer &&
           cells[offset].readers == before.readers);
  }
}

const uint8_t *SharedMemory::read(uint32_t offset, uint32_t size,
                                  const Access &access,
                                  const VectorClock &past) {
  checkReachable(offset, size);
  AccessId reader = record(access);
  updateCells(offset, size, [&](uint32_t first, Cell cell) {
    checkReadable(first, access, past);
    return Cell{cell.writer, addReader(cell.readers, reader)};
  });
  return &bytes[offset];
}

uint8_t *SharedMemory::write(uint32_t offset, uint32_t size,
                             const Access &access, const VectorClock &past) {
  checkReachable(offset, size);
  AccessId writer = record(access);
  updateCells(offset, size, [&](uint32_t first, Cell cell) {
    if (access.kind != Access::Atomic) {
      checkWritable(first, access, past);
      return Cell{writer, 0};
    }
    checkAtomic(first, access, past);
    const Access &last = accesses[cell.writer];
    if (last.kind == Access::Atomic && past.covers(last.epoch))
      return Cell{writer, cell.readers};
    return Cell{writer, addReader(cell.readers, cell.writer)};
  });
  return &bytes[offset];
}

void SharedMemory::checkBarrier(uint32_t offset,
                                const VectorClock &past) const {
  checkAlignment(offset, sizeof(uint64_t));
  checkReachable(offset, sizeof(uint64_t));
  const Access &init = accesses[cells[offset].writer];
  if (init.kind != Access::BarrierInit ||
      cells[offset + sizeof(uint64_t) - 1].writer != cells[offset].writer)
    fail("uninitialised mbarrier: there is none at ", describe(offset));
  if (!past.covers(init.epoch))
    fail("uninitialised mbarrier: nothing orders this use of ",
         describe(offset), " after ", init.site);
}

void SharedMemory::close(const VectorClock &past) {
  isClosed = true;
  for (size_t id = 1; id < accesses.size(); ++id) {
    const Access &access = accesses[id];
    if (past.covers(access.epoch))
      continue;
    if (access.site.block != block)
      fail("access to an exited CTA: block ", block,
           " exits without waiting for ", access.site);
    if (access.usesAsyncProxy())
      fail("exit with work in flight: shared memory is still in use by ",
           access.site);
  }
}

void SharedMemory::checkReachable(uint32_t offset, uint32_t size) const {
  if (isClosed)
    fail("access to an exited CTA: ", describe(offset));
  if (offset < kSharedStart || uint64_t{offset} + size > bytes.size())
    fail("out-of-bounds shared access: ", size, " bytes at ", describe(offset),
         ", whose memory runs from ", Hex{kSharedStart}, " to ",
         Hex{bytes.size()});
}

void SharedMemory::checkOrderAfterWrite(uint32_t offset, const Access &read,
                                        const Access &write,
                                        const VectorClock &past) const {
  if (!past.covers(write.epoch))
    fail("shared memory read while being written: nothing orders this read of ",
         describe(offset), " after ", write.site);
  if (read.usesAsyncProxy() && !write.usesAsyncProxy() &&
      !past.coversWithFence(write.epoch))
    fail("missing proxy fence: no fence.proxy.async lies between this read of ",
         describe(offset), " and ", write.site);
}

void SharedMemory::checkReadable(uint32_t offset, const Access &access,
                                 const VectorClock &past) const {
  Cell cell = cells[offset];
  if (cell.writer == 0)
    fail("read of unwritten shared memory: ", describe(offset));
  checkOrderAfterWrite(offset, access, accesses[cell.writer], past);
  if (accesses[cell.writer].kind != Access::Atomic)
    return;
  for (ReaderList list = cell.readers; list != 0; list = readerNodes[list].next)
    if (const Access &earlier = accesses[readerNodes[list].reader];
        earlier.kind == Access::Atomic)
      checkOrderAfterWrite(offset, access, earlier, past);
}

void SharedMemory::checkAtomic(uint32_t offset, const Access &access,
                               const VectorClock &past) const {
  Cell cell = cells[offset];
  if (accesses[cell.writer].kind != Access::Atomic)
    checkReadable(offset, access, past);
  for (ReaderList list = cell.readers; list != 0; list = readerNodes[list].next)
    if (const Access &earlier = accesses[readerNodes[list].reader];
        earlier.kind != Access::Atomic && !past.covers(earlier.epoch))
      fail("shared memory overwritten while being read or written: nothing "
           "orders this atomic on ",
           describe(offset), " after ", earlier.site);
}

void SharedMemory::checkWritable(uint32_t offset, const Access &access,
                                 const VectorClock &past) const {
  Cell cell = cells[offset];
  for (ReaderList list = cell.readers; list != 0;
       list = readerNodes[list].next) {
    const Access &read = accesses[readerNodes[list].reader];
    if (!past.covers(read.epoch))
      fail("shared memory overwritten while being ",
           read.kind == Access::Atomic ? "written" : "read",
           ": nothing orders this write of ", describe(offset), " after ",
           read.site);
    checkFenceBeforeWrite(offset, access, read, past);
  }
  const Access &write = accesses[cell.writer];
  if (cell.writer != 0 && !past.covers(write.epoch))
    fail("shared memory overwritten while being written: nothing orders this "
         "write of ",
         describe(offset), " after ", write.site);
  if (cell.writer != 0)
    checkFenceBeforeWrite(offset, access, write, past);
}

void SharedMemory::checkFenceBeforeWrite(uint32_t offset, const Access &write,
                                         const Access &earlier,
                                         const VectorClock &past) const {
  if (write.usesAsyncProxy() && !earlier.usesAsyncProxy() &&
      !past.coversWithFence(earlier.epoch))
    warnings.warn(write.site,
                  "missing proxy fence: no fence.proxy.async lies between this "
                  "write of address ",
                  Hex{offset}, " of block ", block, " and ", earlier.site);
}

SharedMemory::AccessId SharedMemory::record(const Access &access) {
  auto getKey = [](const Access &a) {
    return std::tie(a.site.instruction, a.epoch.agent, a.epoch.time);
  };
  // The lanes and chunks of one instruction share a record, unless its epoch
  // is yet to be set.
  if (access.epoch.agent == 0 || getKey(access) != getKey(accesses.back()))
    accesses.push_back(access);
  return accesses.size() - 1;
}

SharedMemory::ReaderList SharedMemory::addReader(ReaderList list,
                                                 AccessId reader) {
  if (readerNodes[list].reader == reader)
    return list;
  if (readerNodes.back().reader != reader || readerNodes.back().next != list)
    readerNodes.push_back({reader, list});
  return readerNodes.size() - 1;
}

std::string SharedMemory::describe(uint32_t offset) const {
  return concat("address ", Hex{offset}, " of block ", block);
}

} // namespace fp8gemm::emulator
