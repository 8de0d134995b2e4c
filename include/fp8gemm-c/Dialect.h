/* The dialect for users of MLIR's own C API. These functions work on the
 * caller's MLIR, so they are in the archive Fp8gemm::DialectCAPI, and not in
 * libfp8gemm.so, which hides a copy of MLIR. */

#ifndef FP8GEMM_C_DIALECT_H
#define FP8GEMM_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Declares mlirGetDialectHandle__fp8gemm__. The handle also registers the
 * dialect's interfaces, and the upstream dialects that its passes use. */
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Fp8gemm, fp8gemm);

/* Makes every pass and pipeline known to mlirParsePassPipeline. */
MLIR_CAPI_EXPORTED void fp8gemmRegisterPasses(void);

/* Compiles a module that holds one function, at any level, and hands the
 * artifact to `callback`. The module is unchanged. Errors go to the diagnostic
 * handlers of its context, which must not be running a pass. */
MLIR_CAPI_EXPORTED MlirLogicalResult fp8gemmCompileModule(
    MlirModule module, MlirStringCallback callback, void *userData);

#ifdef __cplusplus
}
#endif

#endif /* FP8GEMM_C_DIALECT_H */
