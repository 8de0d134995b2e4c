/* What the compiler's and the runtime's C APIs share: errors and byte strings.
 */

#ifndef FP8GEMM_C_SUPPORT_H
#define FP8GEMM_C_SUPPORT_H

#include <stddef.h>

#define FP8GEMM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Functions that can fail return an error, which the caller destroys, or NULL.
 */
typedef struct Fp8gemmError Fp8gemmError;

typedef enum Fp8gemmErrorKind {
  /* The IR, the schedule or the target was refused. */
  FP8GEMM_ERROR_COMPILE = 1,
  /* The artifact is damaged, or from a later release. */
  FP8GEMM_ERROR_ARTIFACT = 2,
  /* An argument breaks a rule that the message names. */
  FP8GEMM_ERROR_ARGUMENT = 3,
  /* No driver, no GPU, or a GPU that is not Hopper. */
  FP8GEMM_ERROR_NO_DEVICE = 4,
  /* The driver failed, or the emulator found a fault in the kernel. */
  FP8GEMM_ERROR_DEVICE = 5
} Fp8gemmErrorKind;

FP8GEMM_API Fp8gemmErrorKind fp8gemmErrorGetKind(const Fp8gemmError *error);
FP8GEMM_API const char *fp8gemmErrorGetMessage(const Fp8gemmError *error);
FP8GEMM_API void fp8gemmErrorDestroy(Fp8gemmError *error);

/* Bytes that the caller owns. A NUL follows them, so text is a C string. */
typedef struct Fp8gemmBytes Fp8gemmBytes;

FP8GEMM_API const char *fp8gemmBytesGetData(const Fp8gemmBytes *bytes);
FP8GEMM_API size_t fp8gemmBytesGetSize(const Fp8gemmBytes *bytes);
FP8GEMM_API void fp8gemmBytesDestroy(Fp8gemmBytes *bytes);

FP8GEMM_API const char *fp8gemmGetVersion(void);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_SUPPORT_H */
