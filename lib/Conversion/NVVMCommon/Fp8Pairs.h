// The instruction that rounds to FP8.

#ifndef FP8GEMM_LIB_CONVERSION_NVVMCOMMON_FP8PAIRS_H
#define FP8GEMM_LIB_CONVERSION_NVVMCOMMON_FP8PAIRS_H

#include "fp8gemm/Support/Emitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

/// An i16 for each two of `floats`, rounded to nearest even and saturated.
inline SmallVector<Value> roundPairsToFp8(Emitter &emitter, ValueRange floats,
                                          Type fp8) {
  SmallVector<Value> pairs;
  // The instruction's first operand becomes the upper byte.
  for (size_t index = 0; index < floats.size(); index += 2)
    pairs.push_back(NVVM::ConvertF32x2ToF8x2Op::create(
        emitter, emitter.getI16Type(), floats[index + 1], floats[index],
        NVVM::FPRoundingMode::RN, NVVM::SaturationMode::SATFINITE,
        /*relu=*/false, fp8));
  return pairs;
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_NVVMCOMMON_FP8PAIRS_H
