/* The compiler's C API: from MLIR text, at any level, to an artifact. */

#ifndef FP8GEMM_C_COMPILER_H
#define FP8GEMM_C_COMPILER_H

#include "fp8gemm-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum Fp8gemmOutputKind {
  /* Launch plan and PTX in one JSON document: what the runtime loads. */
  FP8GEMM_OUTPUT_ARTIFACT = 0,
  /* The artifact without its PTX. */
  FP8GEMM_OUTPUT_PLAN = 1,
  FP8GEMM_OUTPUT_PTX = 2,
  /* The schedule of each matmul, one a line. No kernel is built, so this is
   * quick. Level 0 input only. */
  FP8GEMM_OUTPUT_SCHEDULE = 3
} Fp8gemmOutputKind;

/* All zero means: an artifact for sm_90a. */
typedef struct Fp8gemmCompileOptions {
  Fp8gemmOutputKind output;
  /* Such as "sm_90a". */
  const char *target;
  /* The file name that diagnostics show. */
  const char *sourceName;
  /* The M to choose schedules for where M is dynamic, overriding the ops'
   * `expected_m`. Kernels are correct for every M whatever this says. */
  long long expectedM;
} Fp8gemmCompileOptions;

/* Compiles a module that holds one function. `options` may be NULL. An error's
 * message holds the diagnostics. Threads may compile at the same time. */
FP8GEMM_API Fp8gemmError *fp8gemmCompile(const char *source, size_t size,
                                         const Fp8gemmCompileOptions *options,
                                         Fp8gemmBytes **output);

/* The whole of `fp8-opt`, so that the tool needs no copy of MLIR of its own. */
FP8GEMM_API int fp8gemmOptMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_COMPILER_H */
