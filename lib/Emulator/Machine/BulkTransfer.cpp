// The TMA engine: copies that are checked when issued, and done later.

#include "Machine/BulkTransfer.h"

#include "Machine/Cluster.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace fp8gemm::emulator {
namespace {

/// At most a chunk, so that no swizzle splits it.
struct Piece {
  uint8_t *to;
  const uint8_t *from;
  uint32_t size;
};

/// Calls `fn(sharedOffset, offsetInRow, size)` for each piece of `row`.
template <typename Fn>
void forEachPiece(const BulkShape &shape, const BoxRow &row, uint32_t boxStart,
                  Fn fn) {
  for (uint32_t at = 0; at < row.size; at += kChunkBytes)
    fn(swizzle(boxStart + row.boxOffset + at, shape.swizzleBytes), at,
       std::min(kChunkBytes, row.size - at));
}

} // namespace

void startBulkLoad(Warp &warp, const BulkShape &shape, SharedPointer target,
                   uint32_t barrierOffset) {
  MBarrier &barrier = target.block.getBarrier(barrierOffset, warp);
  SharedMemory &shared = target.block.shared;
  uint8_t *box =
      shared.write(target.offset, shape.bytes,
                   {Access::Bulk, warp.getSite(), Epoch()}, warp.clock);
  SharedMemory::AccessId write = shared.getWriter(target.offset);

  std::vector<Piece> pieces;
  for (const BoxRow &row : shape.rows) {
    const uint8_t *source =
        warp.cluster.launch.global.read(row.globalAddress, row.size);
    forEachPiece(shape, row, target.offset,
                 [&](uint32_t offset, uint32_t at, uint32_t size) {
                   pieces.push_back(
                       {box + (offset - target.offset), source + at, size});
                 });
  }

  auto land = [=, &barrier, &shared, bytes = shape.bytes,
               pieces = std::move(pieces)] {
    std::memset(box, 0, bytes);
    for (Piece piece : pieces)
      std::memcpy(piece.to, piece.from, piece.size);
    shared.setEpoch(write, barrier.completeBytes(bytes));
  };
  warp.cluster.defer(warp.getSite(), std::move(land));
}

void startBulkStore(Warp &warp, unsigned lane, const BulkShape &shape,
                    SharedPointer source, const BulkWriter &writer) {
  Cluster &cluster = warp.cluster;
  ThreadStreams &streams = warp.streams[lane];
  Access read{Access::Bulk, warp.getSite(), warp.start(streams.bulkReads)};
  Epoch write = warp.start(streams.bulkWrites);

  std::vector<Piece> pieces;
  for (const BoxRow &row : shape.rows) {
    uint8_t *target = cluster.launch.global.write(row.globalAddress, row.size);
    forEachPiece(
        shape, row, source.offset,
        [&](uint32_t offset, uint32_t at, uint32_t size) {
          pieces.push_back(
              {target + at,
               source.block.shared.read(offset, size, read, warp.clock), size});
        });
  }

  // Shared memory is free again some time before global memory has the data.
  auto readSource = [=, &cluster, &streams, pieces = std::move(pieces)] {
    std::vector<std::array<uint8_t, kChunkBytes>> chunks(pieces.size());
    for (size_t i = 0; i < pieces.size(); ++i)
      std::memcpy(chunks[i].data(), pieces[i].from, pieces[i].size);
    streams.bulkReads.finish(read.epoch);
    cluster.defer(read.site, [=, &streams, chunks = std::move(chunks)] {
      for (size_t i = 0; i < pieces.size(); ++i)
        writer(pieces[i].to, chunks[i].data(), pieces[i].size);
      streams.bulkWrites.finish(write);
    });
  };
  cluster.defer(read.site, std::move(readSource));
}

} // namespace fp8gemm::emulator
