/* The compiler's C API: from MLIR text, at any level, to an artifact. */

#ifndef FP8GEMM_C_COMPILER_H
#define FP8GEMM_C_COMPILER_H

#include "fp8gemm-c/Support.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum Fp8gemmOutputKind {
  /* Launch plan and PTX in one JSON document: what the runtime loads. */
  FP8GEMM_OUTPUT_ARTIFACT = 0,
  /* The artifact without its PTX. */
  FP8GEMM_OUTPUT_PLAN = 1,
  FP8GEMM_OUTPUT_PTX = 2,

  /* The rest build no kernel, so they are quick. The next four take linalg or
   * level 0, and report on each matmul in turn. docs/tuning.md has their
   * formats. */

  /* The schedules that the artifact would hold, one a line. */
  FP8GEMM_OUTPUT_SCHEDULE = 3,
  /* A line of JSON: the schedule for each range of M. */
  FP8GEMM_OUTPUT_TABLE = 4,
  /* A line of JSON: schedules with their estimates, the fastest first. */
  FP8GEMM_OUTPUT_CANDIDATES = 5,
  /* The choice and its reasons, for people to read. */
  FP8GEMM_OUTPUT_EXPLANATION = 6,

  /* Of a function at any level, as JSON: what it takes and returns, and which
   * sizes choose its kernels. See docs/artifact.md. */
  FP8GEMM_OUTPUT_SIGNATURE = 7
} Fp8gemmOutputKind;

/* All zero means: an artifact for sm_90a. */
typedef struct Fp8gemmCompileOptions {
  Fp8gemmOutputKind output;
  /* The chip, such as "sm_90a". Fields of `#fp8gemm.target` may follow, for a
   * module that has none: "sm_90a,sm_count=114,bandwidth=1700". */
  const char *target;
  /* The file name that diagnostics show. */
  const char *sourceName;
  /* The M to choose schedules for where M is dynamic, overriding the ops'
   * `expected_m`. Kernels are correct for every M whatever this says. */
  int64_t expectedM;
  /* The `smLimit` that launches will be given, if any. Only a kernel that was
   * compiled for a limit is sure to stay within it. */
  int32_t smLimit;
  /* The path of a tuning file, whose entries override the cost model. */
  const char *tuningFile;
  /* For FP8GEMM_OUTPUT_CANDIDATES: how many to list, or 0 for all. */
  size_t candidateCount;
} Fp8gemmCompileOptions;

/* Compiles a module that holds one function. `options` may be NULL. An error's
 * message holds the diagnostics. Threads may compile at the same time. */
FP8GEMM_API Fp8gemmError *fp8gemmCompile(const char *source, size_t size,
                                         const Fp8gemmCompileOptions *options,
                                         Fp8gemmBytes **output);

typedef enum Fp8gemmCompileFlag {
  /* Also raises linalg that rounds in other places than the kernels do. */
  FP8GEMM_COMPILE_IGNORE_ROUNDING = 1,
  /* Writes the warnings of a successful compilation to the standard error. */
  FP8GEMM_COMPILE_PRINT_WARNINGS = 2
} Fp8gemmCompileFlag;

/* The same, where `flags` is a sum of Fp8gemmCompileFlags. */
FP8GEMM_API Fp8gemmError *
fp8gemmCompileWithFlags(const char *source, size_t size,
                        const Fp8gemmCompileOptions *options, uint32_t flags,
                        Fp8gemmBytes **output);

/* Sets flags for every later compilation in this process: `--line-info`, which
 * carries source locations into the PTX, and MLIR's flags that print IR and
 * time passes, such as `--mlir-print-ir-after-all` and `--mlir-timing`. Those
 * write to the standard error. No thread may be compiling meanwhile. */
FP8GEMM_API Fp8gemmError *fp8gemmSetCompilerFlags(const char *const *flags,
                                                  size_t count);

/* The whole of `fp8-opt`, so that the tool needs no copy of MLIR of its own. */
FP8GEMM_API int fp8gemmOptMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_COMPILER_H */
