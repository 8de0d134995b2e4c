// The order of the passes. Each leaves alone what is already past it, so the
// whole pipeline can be run on IR of any level.

#include "fp8gemm/Conversion/LinalgPasses.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Pipelines/Pipelines.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Adds named steps to a pass manager, up to the one to stop after.
class Steps {
public:
  Steps(OpPassManager &passes, StringRef last) : passes(passes), last(last) {}

  /// A step's name is its pass's flag, less the dialect's prefix.
  Steps &add(std::unique_ptr<Pass> pass) {
    StringRef name = pass->getArgument();
    name.consume_front("fp8gemm-");
    open = !llvm::is_contained(names, last);
    names.push_back(name);
    if (!open)
      return *this;
    if (pass->getOpName() == func::FuncOp::getOperationName())
      passes.addNestedPass<func::FuncOp>(std::move(pass));
    else
      passes.addPass(std::move(pass));
    return *this;
  }

  /// Ends the step with a clean-up.
  void simplify() {
    if (open)
      passes.addPass(createCanonicalizerPass());
    deduplicate();
  }

  /// The cheap half of that, for IR that has an op for each register.
  void deduplicate() {
    if (open)
      passes.addPass(createCSEPass());
  }

  void checkLimits() {
    if (open)
      passes.addPass(createCheckLimits());
  }

  bool hasStopped() const { return llvm::is_contained(names, last); }
  std::string listNames() const { return llvm::join(names, ", "); }

private:
  OpPassManager &passes;
  StringRef last;
  SmallVector<StringRef> names;
  bool open = true;
};
} // namespace

static void addStepsToNvgpu(Steps &steps, const LoweringOptions &options) {
  // Level 0: the problem.
  steps.add(createRaise(
      {options.ignoreRounding, /*explain=*/false, /*required=*/true}));
  steps.add(createFuseEpilogue());
  steps.add(createRelaxEpilogues({options.ignoreRounding}));
  steps.add(createSimplifyLinalg());
  steps.add(createPrepareViews());
  steps.add(createDescribeProblem());
  steps.add(createExpandMath()).checkLimits();
  steps.add(createSelectSchedule(options.selection));
  bufferization::OneShotBufferizePassOptions inPlace;
  inPlace.bufferizeFunctionBoundaries = true;
  steps.add(bufferization::createOneShotBufferizePass(inPlace));
  steps.add(createPlaceResults());
  steps.add(createAssertShapes());
  const SelectScheduleOptions &selection = options.selection;
  steps.add(createPlanExperts({selection.target, selection.expectedM,
                               selection.smLimit, selection.tuningFile,
                               selection.explain}));
  steps.add(createLayOutIntermediates());

  // The memory-bound ops go straight to threads.
  steps.add(createExpandQuantize());
  steps.add(createExpandPackWeights());
  steps.add(createExpandRoute());
  steps.add(createExpandMapIds());
  steps.add(createExpandCopy());
  steps.add(createExpandCombine());
  steps.add(createExpandLinalg());
  steps.add(createLowerForall());
  steps.add(createLowerCollectives());
  steps.add(createLowerTransfers());
  steps.add(createConvertPairs());

  // Level 1: tiles.
  steps.add(createTile()).simplify();
  steps.add(createSwapOperands());
  steps.add(createSplitK());
  steps.add(createExpandScales());
  steps.add(createHoistScales());
  steps.add(createStageOperands());

  // Level 2: warps.
  steps.add(createSpecializeWarps());
  steps.add(createPartitionTile());
  steps.add(createSkipEmptyPieces());
  steps.add(createShareSums());
  steps.add(createShareMaxima());
  steps.add(createStageOutput()).simplify();
  steps.add(createLowerTileLoop());
  steps.add(createAssignStages());
  steps.add(createOverlapProducts()).simplify();
  steps.add(createUnrollK());
  steps.add(createPipelineProducts());
  steps.add(createReuseRegisters());
  steps.add(createAllocateSmem());

  // Level 3: threads.
  steps.add(createPrefetchWeights());
  steps.add(createLowerRings());
  steps.add(createLowerCopies()).simplify();
  steps.add(createPeekAhead());
  steps.add(createDistributeFragments());
  steps.add(createSeparatePromotions());
  steps.add(createLowerRoles()).deduplicate();
  steps.add(createOutlineKernels());
}

/// The host's function stays as it is, to become the launch plan.
static void addPassesToNvvm(OpPassManager &kernels) {
  kernels.addPass(createCheckKernels());
  kernels.addPass(createSpinWaits());
  kernels.addPass(createConvertNVGPUToNVVMPass());
  kernels.addPass(createSCFToControlFlowPass());
  // `convert-gpu-to-nvvm` would turn math into calls to libdevice, which only a
  // CUDA toolkit has.
  kernels.addPass(createConvertToLLVMPass());
  kernels.addPass(createConvertNVVMToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
}

LogicalResult mlir::fp8gemm::buildLowering(
    OpPassManager &passes, const LoweringOptions &options,
    function_ref<LogicalResult(const Twine &)> onError) {
  passes.addPass(createCheckLimits());
  passes.addNestedPass<func::FuncOp>(createImportFunction());
  passes.addPass(createCheckShapeOps());
  passes.addPass(createCheckPrecision());
  Steps steps(passes, options.stopAfter);
  addStepsToNvgpu(steps, options);
  if (options.stopAfter.empty())
    addPassesToNvvm(passes.nest<gpu::GPUModuleOp>());
  else if (!steps.hasStopped())
    return onError("there is no step '" + options.stopAfter +
                   "' to stop after; the steps are " + steps.listNames());
  // With any more debug information, ptxas ignores `setmaxnreg`.
  if (options.lineInfo && options.stopAfter.empty())
    passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
        {LLVM::DIEmissionKind::DebugDirectivesOnly}));
  return success();
}

LogicalResult mlir::fp8gemm::runLowering(ModuleOp module,
                                         const LoweringOptions &options) {
  PassManager passes(module.getContext());
  auto onError = [&](const Twine &message) -> LogicalResult {
    return module.emitError(message);
  };
  if (failed(buildLowering(passes, options, onError)))
    return failure();
  return passes.run(module);
}
