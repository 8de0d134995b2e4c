// Which chips can run these kernels, and what the others lack.

#include "fp8gemm/Dialect/IR/CheckTarget.h"

#include "fp8gemm/Dialect/IR/Chip.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult chip::checkTarget(StringRef name,
                                function_ref<InFlightDiagnostic()> emitError) {
  if (name == kName)
    return success();

  StringRef rest = name;
  unsigned capability = 0;
  if (!rest.consume_front("sm_") || rest.consumeInteger(10, capability) ||
      !llvm::is_contained({"", "a", "f"}, rest))
    return emitError() << "unknown target '" << name << "'; fp8gemm compiles "
                       << "for " << kName << " (H100, H200)";

  SmallVector<StringRef> missing;
  if (capability < 89)
    missing.push_back("FP8 tensor cores");
  if (capability < 90)
    missing.append({"TMA", "clusters"});
  // WGMMA is in no other instruction set: not in plain sm_90, nor in later
  // ones.
  missing.push_back("WGMMA");
  return emitError() << "target " << name << " lacks "
                     << llvm::join(missing, ", ") << "; fp8gemm compiles for "
                     << kName << " (H100, H200)";
}
