// A CTA's shared memory, which remembers who touched each byte to find races.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_SHAREDMEMORY_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_SHAREDMEMORY_H

#include "Machine/Ordering.h"
#include "Machine/Site.h"
#include "Warnings.h"

#include <cstdint>
#include <vector>

namespace fp8gemm::emulator {

/// As on the hardware, the first kilobyte is reserved, and a CTA's rank in its
/// cluster sits above the offset in every shared address.
constexpr uint32_t kSharedStart = 1024;
constexpr unsigned kRankShift = 24;

struct Access {
  enum Kind : uint8_t {
    Ordinary,
    Atomic,
    BarrierInit,
    /// Through the asynchronous proxy: TMA and WGMMA.
    Bulk,
    Wgmma
  };

  Kind kind = Ordinary;
  Site site;
  /// When the access is over.
  Epoch epoch;

  bool usesAsyncProxy() const { return kind == Bulk || kind == Wgmma; }
};

/// An access is declared when it is issued, with the issuer's `past`. It must
/// be ordered after every earlier access that it conflicts with.
class SharedMemory {
public:
  using AccessId = uint32_t;

  SharedMemory(unsigned block, uint32_t end, Warnings &warnings);

  const uint8_t *read(uint32_t offset, uint32_t size, const Access &access,
                      const VectorClock &past);
  uint8_t *write(uint32_t offset, uint32_t size, const Access &access,
                 const VectorClock &past);
  /// Checks that an mbarrier lives at `offset`, and that its user knows so.
  void checkBarrier(uint32_t offset, const VectorClock &past) const;
  /// Notes an access that cannot race, but that the CTA must outlive.
  void touch(const Access &access) { record(access); }

  /// A bulk write has no epoch until it lands in some phase of its mbarrier.
  AccessId getWriter(uint32_t offset) const { return cells[offset].writer; }
  void setEpoch(AccessId id, Epoch epoch) { accesses[id].epoch = epoch; }

  /// Ends the CTA's life. `past` is all that its warps knew.
  void close(const VectorClock &past);

private:
  /// Id 0 stands for no access, and for no readers.
  using ReaderList = uint32_t;
  struct ReaderNode {
    AccessId reader = 0;
    ReaderList next = 0;
  };
  /// The last write of a byte, and a linked list of the reads since. Atomics
  /// need no order among themselves, so one does not stand for what came before
  /// it: the list then reaches back to the last other write, and includes it.
  struct Cell {
    AccessId writer = 0;
    ReaderList readers = 0;
  };

  void checkReachable(uint32_t offset, uint32_t size) const;
  void checkOrderAfterWrite(uint32_t offset, const Access &read,
                            const Access &write, const VectorClock &past) const;
  void checkReadable(uint32_t offset, const Access &access,
                     const VectorClock &past) const;
  void checkAtomic(uint32_t offset, const Access &access,
                   const VectorClock &past) const;
  void checkWritable(uint32_t offset, const Access &access,
                     const VectorClock &past) const;
  void checkFenceBeforeWrite(uint32_t offset, const Access &write,
                             const Access &earlier,
                             const VectorClock &past) const;
  AccessId record(const Access &access);
  ReaderList addReader(ReaderList list, AccessId reader);
  std::string describe(uint32_t offset) const;

  /// Adjacent cells are mostly equal, so `update` is called once for all such.
  template <typename Fn>
  void updateCells(uint32_t offset, uint32_t size, Fn update);

  unsigned block;
  Warnings &warnings;
  bool isClosed = false;
  std::vector<uint8_t> bytes;
  std::vector<Cell> cells;
  std::vector<Access> accesses{1};
  std::vector<ReaderNode> readerNodes{1};
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_SHAREDMEMORY_H
