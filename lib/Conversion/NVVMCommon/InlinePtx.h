// The few instructions for which upstream has no op that says what is needed.

#ifndef FP8GEMM_LIB_CONVERSION_NVVMCOMMON_INLINEPTX_H
#define FP8GEMM_LIB_CONVERSION_NVVMCOMMON_INLINEPTX_H

#include "fp8gemm/Support/Emitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm::ptx {

/// Arrives on the mbarrier at `address` where `condition` holds, in the CTA of
/// the given `rank` or else in this one. There is no branch: one inside the K
/// loop makes LLVM sink the promotion below it, and then it spills.
void arriveIf(Emitter &emitter, Value condition, Value address,
              Value rank = nullptr);

/// Waits for the phase of the mbarrier at `address` that has the given parity.
void spinWait(Emitter &emitter, Value address, Value parity);

/// Access a number, or a vector of up to 16 bytes, in global memory where
/// `condition` holds. Elsewhere a load, which takes 2 bytes or more, gives
/// `otherwise` or zero. Masked accesses would become a branch for each element,
/// and hundreds of those take long to compile and do not overlap.
Value loadIf(Emitter &emitter, Value condition, Value address, Value otherwise);
Value loadIf(Emitter &emitter, Value condition, Value address, Type type);
void storeIf(Emitter &emitter, Value condition, Value address, Value value);

/// Starts a copy of four bytes to shared memory, and has L2 fetch the 256
/// around them.
void copyWord(Emitter &emitter, Value to, Value from);

/// Starts a copy of chunk number `chunk` from `base` on, to shared memory. If
/// `bytes` is given, only so many are read, and zeros follow. Left to itself,
/// LLVM would widen each chunk's number ahead of the K loop, in two registers.
void copyChunk(Emitter &emitter, Value to, Value base, Value chunk,
               Value bytes);

/// Gives the tensor map of a matrix, which lies in global memory, another
/// address, number of columns, and stride in bytes.
void editTensorMap(Emitter &emitter, Value map, Value address, Value columns,
                   Value stride);

/// Stores four floats at `local` if `isLocal`. Otherwise it starts a store to
/// another CTA, whose bytes count toward an mbarrier there and need no fence.
void sendFloats(Emitter &emitter, ValueRange floats, Value isLocal, Value local,
                Value remote, Value remoteBarrier);

/// One WGMMA's operands: four registers of A, and the descriptor of B.
struct MmaStep {
  SmallVector<Value, 4> a;
  Value b;
};

/// Fences, and starts WGMMAs whose A is in registers, which upstream's op
/// cannot take. It gives a struct of `registers`, which it overwrites unless it
/// `adds`. As one piece of code, it keeps all work on A ahead of the fence.
Value multiplyRegisters(Emitter &emitter, ValueRange registers,
                        ArrayRef<MmaStep> steps, NVVM::WGMMATypes aType,
                        NVVM::WGMMATypes bType, bool adds, bool commits);

/// The same i32, from which LLVM computes nothing ahead of this place.
Value pin(Emitter &emitter, Value value);

/// Waits for all products but the `later` last ones, and returns `registers` as
/// they then are. Upstream's op has no results, so nothing would keep a read
/// behind it.
SmallVector<Value> waitForProducts(Emitter &emitter, ValueRange registers,
                                   int64_t later);

} // namespace mlir::fp8gemm::ptx

#endif // FP8GEMM_LIB_CONVERSION_NVVMCOMMON_INLINEPTX_H
