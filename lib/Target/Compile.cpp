// Runs the pipeline, and puts its results together.

#include "fp8gemm/Target/Compile.h"

#include "Translation.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Support/Timing.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void mlir::fp8gemm::registerDialectsForCompiling(DialectRegistry &registry) {
  registerDialects(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

FailureOr<std::string>
mlir::fp8gemm::compile(ModuleOp module, OutputKind kind,
                       const SelectScheduleOptions &options) {
  return compile(module, kind, options, DebugOptions());
}

FailureOr<std::string>
mlir::fp8gemm::compile(ModuleOp module, OutputKind kind,
                       const SelectScheduleOptions &options,
                       const DebugOptions &debug) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  if (functions.size() != 1)
    return emitError(module.getLoc())
           << "expected one function to compile, but found "
           << functions.size();

  DefaultTimingManager timer;
  PassManager passes(module.getContext());
  if (debug.obeysMlirFlags) {
    applyDefaultTimingManagerCLOptions(timer);
    if (failed(applyPassManagerCLOptions(passes)))
      return failure();
  }
  TimingScope timing = timer.getRootScope();
  passes.enableTiming(timing);
  if (failed(buildLowering(passes, {options, /*stopAfter=*/"", debug.lineInfo},
                           /*onError=*/nullptr)) ||
      failed(passes.run(module)))
    return failure();

  auto kernels = module.getOps<gpu::GPUModuleOp>();
  if (!llvm::hasSingleElement(kernels))
    return functions.front().emitError(
        "expected a matmul or a launch, with all kernels in one gpu.module");
  FailureOr<llvm::json::Object> plan = translateToPlan(functions.front());
  if (failed(plan))
    return failure();
  if (kind != OutputKind::Plan) {
    TimingScope inLlvm = timing.nest("LLVM");
    FailureOr<std::string> ptx = translateToPtx(*kernels.begin());
    if (failed(ptx) || kind == OutputKind::Ptx)
      return ptx;
    (*plan)["ptx"] = std::move(*ptx);
  }
  return llvm::formatv(kind == OutputKind::Plan ? "{0:2}\n" : "{0}\n",
                       llvm::json::Value(std::move(*plan)))
      .str();
}
