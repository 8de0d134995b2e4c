// Runs the pipeline, and puts its results together.

#include "fp8gemm/Target/Compile.h"

#include "Translation.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Support/Rewriting.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Support/Timing.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void mlir::fp8gemm::registerDialectsForCompiling(DialectRegistry &registry) {
  registerDialects(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

/// Functions that each call the next twice would grow exponentially. The
/// inliner fills in every function, from the callees up.
static LogicalResult checkInlinedSize(ModuleOp module) {
  constexpr size_t kMaxCopiedOps = 65536;
  const CallGraph graph(module);
  SymbolTableCollection symbols;
  DenseMap<const CallGraphNode *, size_t> sizes;
  size_t copied = 0;
  for (const CallGraphNode *node : llvm::post_order(&graph)) {
    if (node->isExternal())
      continue;
    size_t size = 0;
    node->getCallableRegion()->walk([&](Operation *op) {
      auto call = dyn_cast<CallOpInterface>(op);
      size_t body =
          call ? sizes.lookup(graph.resolveCallable(call, symbols)) : 0;
      size += 1 + body;
      copied += body;
    });
    sizes[node] = size;
    if (copied > kMaxCopiedOps)
      return emitError(node->getCallableRegion()->getLoc())
             << "inlining would copy more than " << kMaxCopiedOps << " ops";
  }
  return success();
}

FailureOr<func::FuncOp> mlir::fp8gemm::inlineIntoOneFunction(ModuleOp module) {
  if (contains<func::CallOp>(module)) {
    if (failed(checkInlinedSize(module)))
      return failure();
    PassManager passes(module.getContext());
    passes.addPass(createCheckLimits());
    // The inliner's own clean-up would fold shape ops that are yet unchecked.
    passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
    passes.addPass(createSymbolDCEPass());
    if (failed(passes.run(module)))
      return failure();
  }
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  if (functions.size() != 1)
    return emitError(module.getLoc())
           << "expected one function to compile, but found "
           << functions.size();
  return functions.front();
}

FailureOr<std::string>
mlir::fp8gemm::compile(ModuleOp module, OutputKind kind,
                       const SelectScheduleOptions &options) {
  return compile(module, kind, options, DebugOptions());
}

FailureOr<std::string>
mlir::fp8gemm::compile(ModuleOp module, OutputKind kind,
                       const SelectScheduleOptions &options,
                       const DebugOptions &debug, bool ignoreRounding) {
  FailureOr<func::FuncOp> function = inlineIntoOneFunction(module);
  if (failed(function))
    return failure();

  DefaultTimingManager timer;
  PassManager passes(module.getContext());
  if (debug.obeysMlirFlags) {
    applyDefaultTimingManagerCLOptions(timer);
    if (failed(applyPassManagerCLOptions(passes)))
      return failure();
  }
  TimingScope timing = timer.getRootScope();
  passes.enableTiming(timing);
  LoweringOptions lowering{options, /*stopAfter=*/"", debug.lineInfo,
                           ignoreRounding};
  if (failed(buildLowering(passes, lowering, /*onError=*/nullptr)) ||
      failed(passes.run(module)))
    return failure();

  auto kernels = module.getOps<gpu::GPUModuleOp>();
  if (!llvm::hasSingleElement(kernels))
    return function->emitError(
        "expected a matmul or a launch, with all kernels in one gpu.module");
  FailureOr<llvm::json::Object> plan =
      translateToPlan(*function, kind == OutputKind::Artifact);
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
