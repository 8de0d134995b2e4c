// Applies patterns, and passes on why they did not match.

#include "fp8gemm/Support/Rewriting.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

using Report = function_ref<void(Location, const std::string &)>;

static void apply(Operation *root, RewritePatternSet patterns, Report report) {
  struct Listener : RewriterBase::Listener {
    void notifyMatchFailure(Location location,
                            function_ref<void(Diagnostic &)> give) override {
      Diagnostic reason(location, DiagnosticSeverity::Remark);
      give(reason);
      report(location, reason.str());
    }
    Report report;
  } listener;
  listener.report = report;
  walkAndApplyPatterns(root, std::move(patterns), &listener);
}

LogicalResult fp8gemm::lowerWithPatterns(Operation *root,
                                         RewritePatternSet patterns) {
  LogicalResult result = success();
  apply(root, std::move(patterns),
        [&](Location location, const std::string &reason) {
          if (succeeded(result))
            result = emitError(location, reason);
        });
  return result;
}

void fp8gemm::optimizeWithPatterns(Operation *root, RewritePatternSet patterns,
                                   StringRef category) {
  apply(root, std::move(patterns),
        [&](Location location, const std::string &reason) {
          remark::missed(
              location,
              remark::RemarkOpts::name("not applied").category(category))
              << reason;
        });
}
