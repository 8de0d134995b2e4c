// Addresses in global and in shared memory.

#ifndef FP8GEMM_LIB_CONVERSION_NVVMCOMMON_MEMORY_H
#define FP8GEMM_LIB_CONVERSION_NVVMCOMMON_MEMORY_H

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// A memref of the host, as a kernel sees it. What the kernel uses of its
/// address, sizes and strides ends up as parameters. If it is a `gather_rows`,
/// each access looks up its row.
class GlobalArray {
public:
  GlobalArray(Emitter &emitter, Value memref, bool written = false);

  int64_t getRank() const { return static_cast<int64_t>(sizes.size()); }
  Int getSize(int64_t dimension) const { return emitter.of(sizes[dimension]); }
  /// LLVM's, so an i8 for any float of 8 bits.
  Type getElementType() const { return elementType; }
  int64_t getElementBytes() const {
    return elementType.getIntOrFloatBitWidth() / CHAR_BIT;
  }
  /// Gathered rows have a stride of 0.
  Int getStride(int64_t dimension) const;
  /// Whether the elements along `dimension` lie side by side, from a multiple
  /// of so many `bytes` on.
  Int hasAlignedLines(int64_t dimension,
                      int64_t bytes = chip::kAccessBytes) const;

  /// The address of an element. Offsets are computed in 64 bits.
  Value getAddress(ValueRange indices) const;
  Value load(ValueRange indices) const;
  /// From the first element of the memory that it lies in, as an i64.
  Int getOffset(ValueRange indices) const;

private:
  SmallVector<Value, 3> toSourceIndices(ValueRange indices) const;

  Emitter &emitter;
  Type elementType;
  Value base;
  GatherRowsOp view;
  /// The sizes are the memref's, and the strides those of the view's source.
  SmallVector<Value, 3> sizes, strides;
};

/// Emits before the launch that `emitter` points into.
Emitter getHostEmitter(Emitter &emitter);

/// Whether each buffer and slot that `op` takes has a place in memory.
bool hasPlacedBuffers(Operation *op);
constexpr StringLiteral kUnplacedBuffers =
    "each buffer and slot must come straight from a ring that has been through "
    "lower-rings";

/// The byte offset of a buffer in shared memory, once rings are lowered.
Int getSharedOffset(Emitter &emitter, Value buffer);

Value viewShared(Emitter &emitter, Int offset, ArrayRef<int64_t> shape,
                 Type elementType);

/// The 32-bit address of a byte of shared memory.
Int getSharedAddress(Emitter &emitter, Int offset);
Value toSharedPointer(Emitter &emitter, Value address);
/// The same byte, in the shared memory of the whole cluster.
Value toClusterPointer(Emitter &emitter, Value address);
Type getClusterPointerType(MLIRContext *context);

/// Orders the ordinary accesses to shared memory that this thread has made, or
/// has waited for, before what it then asks of TMA or WGMMA.
void fenceAsyncProxy(Emitter &emitter);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_NVVMCOMMON_MEMORY_H
