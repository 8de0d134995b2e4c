// How the result of a quantize is shared out among CTAs and threads.

#ifndef FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZETILING_H
#define FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZETILING_H

#include "GridEmitter.h"

namespace mlir::fp8gemm {

/// A thread holds a patch of the result, and a CTA a tile of such patches.
struct QuantizeTiling {
  static QuantizeTiling get(QuantizeOp op);

  int64_t getThreads() const { return threadsAcross * threadsDown; }
  int64_t getTileRows() const { return patchRows * threadsDown; }
  int64_t getTileColumns() const { return kPatchColumns * threadsAcross; }

  /// Where in its tile a thread's patch lies, counting patches.
  Int getAcross(Int thread) const {
    return thread / laneStride % threadsAcross;
  }
  Int getDown(Int thread) const {
    return thread / (laneStride * threadsAcross) * laneStride +
           thread % laneStride;
  }

  /// Each row of a patch is one store.
  static constexpr int64_t kPatchColumns = chip::kAccessBytes;
  int64_t patchRows = 1;
  int64_t threadsAcross = 1, threadsDown = 1;
  /// How many lanes apart the threads of one row are.
  int64_t laneStride = 1;
  /// How many of the threads across share a scale.
  int64_t threadsPerScale = 1;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZETILING_H
