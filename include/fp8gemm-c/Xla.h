/* Handlers for XLA's foreign function interface, which launch any artifact. */

#ifndef FP8GEMM_C_XLA_H
#define FP8GEMM_C_XLA_H

#include "fp8gemm-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each is an XLA_FFI_Handler: it takes an XLA_FFI_CallFrame, and returns an
 * XLA_FFI_Error or NULL. The custom call's *buffers* are its operands and then
 * its results, and it has these attributes:
 *
 *   artifact   A string.
 *   digest     A short string that tells the artifact from every other.
 *   options    Three i64: the SM limit, dependent launch, and the index of the
 *              buffer of bytes that is the workspace, or -1.
 *   tensors    Ten i64 for each of the artifact's arguments: the index of a
 *              buffer, an offset in bytes, and an Fp8gemmTensor's type, rank,
 *              three sizes and three strides.
 *
 * An artifact stays loaded until the process ends. */

/* For the platform "CUDA". It queues the kernels on XLA's stream. */
FP8GEMM_API void *fp8gemmXlaLaunchOnCuda(void *callFrame);

/* For the platform "Host". It fails unless FP8GEMM_DEVICE is "emulator". */
FP8GEMM_API void *fp8gemmXlaLaunchOnEmulator(void *callFrame);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_XLA_H */
