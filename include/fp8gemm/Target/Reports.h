// What the compiler can say about schedules without building a kernel.

#ifndef FP8GEMM_TARGET_REPORTS_H
#define FP8GEMM_TARGET_REPORTS_H

#include "fp8gemm/Conversion/Passes.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

enum class ReportKind : uint8_t { Schedule, Table, Candidates, Explanation };

struct ReportOptions {
  ReportKind kind = ReportKind::Schedule;
  SelectScheduleOptions selection;
  /// How many of the best candidates to list, or 0 for all.
  size_t candidateCount = 0;
  bool ignoreRounding = false;
};

/// Reports on each level 0 matmul of `module` in turn. Errors go to its
/// context's diagnostic handlers.
FailureOr<std::string> report(ModuleOp module, const ReportOptions &options);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_REPORTS_H
