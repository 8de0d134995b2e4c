// The TMA engine: copies that are checked when issued, and done later.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_BULKTRANSFER_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_BULKTRANSFER_H

#include "Machine/AddressSpaces.h"
#include "Machine/TensorMap.h"
#include "Machine/Warp.h"

#include <functional>
#include <vector>

namespace fp8gemm::emulator {

/// A box of global memory, and its layout in shared memory.
struct BulkShape {
  uint32_t bytes = 0;
  unsigned swizzleBytes = 0;
  /// Whatever they leave out is loaded as zero, and is not stored.
  std::vector<BoxRow> rows;
};

/// Copies into `target`, and then counts the bytes toward the mbarrier at
/// `barrierOffset` of the same CTA.
void startBulkLoad(Warp &warp, const BulkShape &shape, SharedPointer target,
                   uint32_t barrierOffset);

/// Puts `size` bytes of `from` into `to`, by copying or by reducing.
using BulkWriter =
    std::function<void(uint8_t *to, const uint8_t *from, uint32_t size)>;

/// Copies out of `source`, as part of the open bulk group of `lane`.
void startBulkStore(Warp &warp, unsigned lane, const BulkShape &shape,
                    SharedPointer source, const BulkWriter &writer);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_BULKTRANSFER_H
