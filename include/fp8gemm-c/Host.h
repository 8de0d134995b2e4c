/* The runtime of host code, which `--fp8gemm-lower-to-host` produces. */

#ifndef FP8GEMM_C_HOST_H
#define FP8GEMM_C_HOST_H

#include "fp8gemm-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/*===-- For the caller of a compiled function -----------------------------===*/

/* A stream, with the kernels and the memory that host code has used on it. One
 * thread at a time may use a queue. It knows kernels and constants by their
 * addresses, so destroy it before the code is unloaded. */
typedef struct Fp8gemmQueue Fp8gemmQueue;

/* The device must outlive the queue. `options` may be NULL. Its workspace is
 * ignored, since the queue brings its own. */
FP8GEMM_API Fp8gemmError *
fp8gemmQueueCreate(Fp8gemmDevice *device, const Fp8gemmLaunchOptions *options,
                   Fp8gemmQueue **queue);

/* Waits for the stream, and frees all that host code has allocated. */
FP8GEMM_API void fp8gemmQueueDestroy(Fp8gemmQueue *queue);

/* Host code that this thread calls will use `queue`, until fp8gemmQueueEnd.
 * At other times it uses the default stream of GPU 0, or the emulator if
 * FP8GEMM_DEVICE says so, and an error ends the process. */
FP8GEMM_API void fp8gemmQueueBegin(Fp8gemmQueue *queue);

/* Returns the first error since fp8gemmQueueBegin, after which nothing was
 * launched. It does not wait for the kernels. */
FP8GEMM_API Fp8gemmError *fp8gemmQueueEnd(Fp8gemmQueue *queue);

/*===-- What the compiled function calls ----------------------------------===*/

/* Launches an artifact, which is loaded the first time. */
FP8GEMM_API void fp8gemmHostLaunch(const char *artifact, size_t size,
                                   const Fp8gemmTensor *arguments,
                                   size_t count);

/* Waits for the stream, unless nothing was launched since the last wait. */
FP8GEMM_API void fp8gemmHostWait(void);

/* Memory for kernels, and for the host too if `managed` is not zero. */
FP8GEMM_API void *fp8gemmHostAllocate(size_t size, int32_t managed);

/* Keeps the queue's memory for later allocations, and hands any other to
 * `free`. Kernels that are already queued may still use the queue's. */
FP8GEMM_API void fp8gemmHostFree(void *memory);

/* A copy of constant data in managed memory, which is made the first time. */
FP8GEMM_API const void *fp8gemmHostGetConstant(const void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_HOST_H */
