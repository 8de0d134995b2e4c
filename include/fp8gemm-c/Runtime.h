/* The runtime's C API: loads an artifact on a device and launches it. */

#ifndef FP8GEMM_C_RUNTIME_H
#define FP8GEMM_C_RUNTIME_H

#include "fp8gemm-c/Support.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Devices and programs may be used from several threads at once. No function
 * changes the calling thread's current CUDA context. A `stream` is a CUstream
 * of the device's primary context or of a green context, or NULL for the
 * current context's default stream; the emulator ignores it. Destroying or
 * freeing NULL does nothing. */

/*===-- Devices -----------------------------------------------------------===*/

typedef struct Fp8gemmDevice Fp8gemmDevice;

/* Opens a Hopper GPU's primary context, which PyTorch and the CUDA runtime also
 * use. Nothing touches the CUDA driver before this call. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceOpenCuda(int ordinal,
                                                Fp8gemmDevice **device);

/* Opens a device that interprets PTX on the CPU and works on host memory. An
 * `smCount` of 0 means the default. `seed` varies the order of execution. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceOpenEmulator(int smCount, uint64_t seed,
                                                    Fp8gemmDevice **device);

/* Programs and timers keep their device alive, so any order will do. */
FP8GEMM_API void fp8gemmDeviceDestroy(Fp8gemmDevice *device);

/* Valid until the device is destroyed. */
FP8GEMM_API const char *fp8gemmDeviceGetName(const Fp8gemmDevice *device);
FP8GEMM_API int fp8gemmDeviceGetSmCount(const Fp8gemmDevice *device);

/* These two are for `Fp8gemmCompileOptions.target`. A green context's streams
 * have fewer SMs than their GPU. The bandwidth is what a kernel can read, in
 * GB/s, and 0 for the emulator. */
FP8GEMM_API int fp8gemmDeviceGetStreamSmCount(const Fp8gemmDevice *device,
                                              void *stream);
FP8GEMM_API int fp8gemmDeviceGetBandwidth(const Fp8gemmDevice *device);

/*===-- Programs ----------------------------------------------------------===*/

typedef struct Fp8gemmProgram Fp8gemmProgram;

typedef enum Fp8gemmElementType {
  FP8GEMM_TYPE_F8E4M3FN = 0,
  FP8GEMM_TYPE_F8E5M2 = 1,
  FP8GEMM_TYPE_BF16 = 2,
  FP8GEMM_TYPE_F16 = 3,
  FP8GEMM_TYPE_F32 = 4,
  FP8GEMM_TYPE_I32 = 5,
  FP8GEMM_TYPE_I64 = 6,
  FP8GEMM_TYPE_F8E8M0FNU = 7
} Fp8gemmElementType;

#define FP8GEMM_MAX_RANK 3

/* Of an artifact, and of one kernel's parameters. These bounds let a launch
 * keep all its state on the stack. */
#define FP8GEMM_MAX_ARGUMENTS 64
#define FP8GEMM_MAX_INTERMEDIATES 128
#define FP8GEMM_MAX_PARAMETERS 64

/* A strided view of device memory. Dimensions are outermost first. */
typedef struct Fp8gemmTensor {
  /* The first element. May be NULL if there are no elements. */
  void *data;
  /* An Fp8gemmElementType. */
  int32_t type;
  int32_t rank;
  int64_t sizes[FP8GEMM_MAX_RANK];
  /* In elements. A dimension of size 1 may have any stride. */
  int64_t strides[FP8GEMM_MAX_RANK];
} Fp8gemmTensor;

/* All zero means: the default stream, every SM, and no workspace. */
typedef struct Fp8gemmLaunchOptions {
  void *stream;
  /* As fp8gemmProgramGetWorkspaceSize asks, aligned to 16 bytes. */
  void *workspace;
  size_t workspaceSize;
  /* The most SMs to use, or 0 for all. */
  int32_t smLimit;
  /* Nonzero lets the kernels start while the stream's previous kernel ends. */
  int32_t dependentLaunch;
  /* Nonzero copies group metadata to the host and refuses nonsense in it. This
   * waits for the stream, so it cannot be captured in a CUDA graph. */
  int32_t checkGroups;
} Fp8gemmLaunchOptions;

/* Parses an artifact, and loads its kernels and its constants. The bytes are
 * not kept. */
FP8GEMM_API Fp8gemmError *fp8gemmProgramLoad(Fp8gemmDevice *device,
                                             const char *artifact, size_t size,
                                             Fp8gemmProgram **program);

/* Its launches must have finished, and graphs that hold them be destroyed. */
FP8GEMM_API void fp8gemmProgramDestroy(Fp8gemmProgram *program);

/* A tensor that the function returns, and does not take, is an output: one more
 * argument, after the function's own. Given those, this sets the type, sizes
 * and strides of each output. Data pointers are left alone. */
FP8GEMM_API Fp8gemmError *
fp8gemmProgramDescribeOutputs(const Fp8gemmProgram *program,
                              Fp8gemmTensor *arguments, size_t count);

/* The workspace that a launch with these arguments needs from its caller:
 * `size` bytes, of which the first `zeroedSize` must be zero, and are left so.
 * It holds the values that pass between the kernels. A tile counter is not
 * included, as the device lends one. Data pointers are not looked at. `options`
 * may be NULL. */
FP8GEMM_API Fp8gemmError *fp8gemmProgramGetWorkspaceSize(
    const Fp8gemmProgram *program, const Fp8gemmTensor *arguments, size_t count,
    const Fp8gemmLaunchOptions *options, size_t *size, size_t *zeroedSize);

/* The schedule of each kernel that a launch with these arguments would run, one
 * a line. Data pointers are not looked at. `options` may be NULL. */
FP8GEMM_API Fp8gemmError *fp8gemmProgramGetSchedules(
    const Fp8gemmProgram *program, const Fp8gemmTensor *arguments, size_t count,
    const Fp8gemmLaunchOptions *options, Fp8gemmBytes **schedules);

/* Checks the arguments, which are in the compiled function's order, and queues
 * the kernels. On a GPU it does not wait for the stream, and may be captured in
 * a CUDA graph. `options` may be NULL. */
FP8GEMM_API Fp8gemmError *
fp8gemmProgramLaunch(const Fp8gemmProgram *program,
                     const Fp8gemmTensor *arguments, size_t count,
                     const Fp8gemmLaunchOptions *options);

/*===-- For callers with no CUDA code of their own ------------------------===*/

/* Device memory, aligned to 256 bytes. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceAllocate(Fp8gemmDevice *device,
                                                size_t size, void **memory);
/* Likewise, but the host can use it too, while no kernel does. */
FP8GEMM_API Fp8gemmError *
fp8gemmDeviceAllocateManaged(Fp8gemmDevice *device, size_t size, void **memory);
FP8GEMM_API void fp8gemmDeviceFree(Fp8gemmDevice *device, void *memory);

/* Waits for the work on `stream`. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceSynchronize(Fp8gemmDevice *device,
                                                   void *stream);

/* Copies in either direction, after the work already on `stream`, and waits. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceCopy(Fp8gemmDevice *device, void *to,
                                            const void *from, size_t size,
                                            void *stream);

/* Copies from the host at once. It waits for no other work, and neither joins
 * nor disturbs a capture. Whatever is queued later, on any stream, sees it. */
FP8GEMM_API Fp8gemmError *fp8gemmDeviceWrite(Fp8gemmDevice *device, void *to,
                                             const void *from, size_t size);

/* Measures the GPU time of the work queued between its start and its stop. The
 * emulator has no timer. */
typedef struct Fp8gemmTimer Fp8gemmTimer;

FP8GEMM_API Fp8gemmError *fp8gemmTimerCreate(Fp8gemmDevice *device,
                                             Fp8gemmTimer **timer);
FP8GEMM_API void fp8gemmTimerDestroy(Fp8gemmTimer *timer);
FP8GEMM_API Fp8gemmError *fp8gemmTimerStart(Fp8gemmTimer *timer, void *stream);
/* Waits for the work. */
FP8GEMM_API Fp8gemmError *fp8gemmTimerStop(Fp8gemmTimer *timer, void *stream,
                                           double *seconds);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_RUNTIME_H */
