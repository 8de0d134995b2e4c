// The limits that every Hopper GPU has. Those that differ between cards are in
// `#fp8gemm.target`. Tools read this too, so it includes nothing of MLIR.

#ifndef FP8GEMM_DIALECT_IR_CHIP_H
#define FP8GEMM_DIALECT_IR_CHIP_H

#include <cstdint>
#include <numeric>

namespace mlir::fp8gemm::chip {

constexpr const char *kName = "sm_90a";
constexpr const char *kPtxVersion = "+ptx86";

/// The defaults of `#fp8gemm.target`, which is what passes read.
constexpr int64_t kSmCount = 132;
constexpr int64_t kSmsForLargeClusters = 120;
constexpr int64_t kBandwidth = 4000;

constexpr int64_t kSharedBytesPerSm = 228 * int64_t{1024};
/// The system keeps this much of it for each CTA.
constexpr int64_t kReservedSharedBytes = 1024;
constexpr int64_t kMaxClusterSize = 8;
/// A cluster lies within one group of SMs, so those of more than two CTAs leave
/// some SMs over.
constexpr int64_t kSmsPerGroup = 16;
constexpr int64_t kRegistersPerSm = 64 * int64_t{1024};
constexpr int64_t kMaxRegistersPerThread = 255;
/// Registers are handed out, and `setmaxnreg` counts, in multiples of this.
constexpr int64_t kRegisterGranule = 8;

constexpr int64_t kWarpSize = 32;
constexpr int64_t kWarpsPerWarpgroup = 4;
constexpr int64_t kWarpgroupSize = kWarpSize * kWarpsPerWarpgroup;
constexpr int64_t kMaxThreads = 1024;
/// The widest load or store of one thread.
constexpr int64_t kAccessBytes = 16;

/// One FP8 WGMMA multiplies 64x32 by Nx32, for N = 8, 16, ..., 256.
constexpr int64_t kMmaRows = 64;
constexpr int64_t kMmaDepth = 32;
constexpr int64_t kMmaColumnStep = 8;
constexpr int64_t kMaxMmaColumns = 256;

/// How many values of such a product each thread of a warpgroup holds.
constexpr int64_t getRegisterCount(int64_t columns) {
  return kMmaRows * columns / kWarpgroupSize;
}

/// TMA's longest box side, and the alignment of what it addresses.
constexpr int64_t kMaxBoxSide = 256;
constexpr int64_t kTmaAlignment = 16;
constexpr int64_t kTensorMapBytes = 128;
constexpr int64_t kTensorMapAlignment = 64;

/// A swizzle permutes chunks within lines, in a pattern that repeats every
/// eight rows.
constexpr int64_t kChunkBytes = 16;
constexpr int64_t kLineBytes = 128;
constexpr int64_t kSwizzleRows = 8;
constexpr int64_t kMinSwizzle = 32;
constexpr int64_t kMaxSwizzle = 128;

/// The widest swizzle that cuts rows of this length into whole panels.
constexpr int64_t getWidestSwizzle(int64_t rowBytes) {
  return std::gcd(rowBytes, kMaxSwizzle);
}

/// A line has one word in each bank of shared memory.
constexpr int64_t kBankBytes = 4;

constexpr int64_t kBarrierBytes = 8;

} // namespace mlir::fp8gemm::chip

#endif // FP8GEMM_DIALECT_IR_CHIP_H
