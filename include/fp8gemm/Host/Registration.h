// All that a compiler which embeds the dialect has to register.

#ifndef FP8GEMM_HOST_REGISTRATION_H
#define FP8GEMM_HOST_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::fp8gemm {

/// The dialect with its interfaces, and what all its passes need of upstream.
void registerAllDialects(DialectRegistry &registry);

/// Makes every pass and pipeline known by name. It may be called repeatedly.
void registerAllPasses();

} // namespace mlir::fp8gemm

#endif // FP8GEMM_HOST_REGISTRATION_H
