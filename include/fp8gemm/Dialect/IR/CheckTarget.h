// Whether a named chip can run these kernels.

#ifndef FP8GEMM_DIALECT_IR_CHECKTARGET_H
#define FP8GEMM_DIALECT_IR_CHECKTARGET_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::fp8gemm::chip {

/// Fails for any chip but `kName`, naming what it lacks.
LogicalResult checkTarget(StringRef name,
                          function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::fp8gemm::chip

#endif // FP8GEMM_DIALECT_IR_CHECKTARGET_H
