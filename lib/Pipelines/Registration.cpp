// Registers the dialects, the passes and the two pipelines.

#include "fp8gemm/Conversion/LinalgPasses.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Pipelines/Pipelines.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Linalg/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/SubsetOpInterfaceImpl.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void mlir::fp8gemm::registerDialects(DialectRegistry &registry) {
  registry.insert<Fp8gemmDialect, arith::ArithDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect,
                  func::FuncDialect, gpu::GPUDialect, LLVM::LLVMDialect,
                  math::MathDialect, memref::MemRefDialect, nvgpu::NVGPUDialect,
                  NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect>();

  registerLinalgSupport(registry);
  func::registerInlinerExtension(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);

  // An MLIR with assertions aborts if a pass asks for a model that a dialect
  // has promised, even where it would not be used.
  registerBufferizationModels(registry);
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  bufferization::func_ext::registerBufferizableOpInterfaceExternalModels(
      registry);
  cf::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerSubsetOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  vector::registerBufferizableOpInterfaceExternalModels(registry);
  vector::registerSubsetOpInterfaceExternalModels(registry);

  // Bufferization compares slices by their bounds.
  affine::registerValueBoundsOpInterfaceExternalModels(registry);
  arith::registerValueBoundsOpInterfaceExternalModels(registry);
  linalg::registerValueBoundsOpInterfaceExternalModels(registry);
  memref::registerValueBoundsOpInterfaceExternalModels(registry);
  scf::registerValueBoundsOpInterfaceExternalModels(registry);
  tensor::registerValueBoundsOpInterfaceExternalModels(registry);

  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  registerConvertNVVMToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
}

namespace {
struct PipelineFlags : SelectionFlags {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The chip to compile for"),
                             llvm::cl::init(chip::kName)};
  Option<bool> explain{
      *this, "explain",
      llvm::cl::desc("Gives the reasons for each schedule as a remark")};
  Option<bool> lineInfo{
      *this, "line-info",
      llvm::cl::desc("Carries source locations into the PTX")};
  Option<bool> ignoreRounding{
      *this, "ignore-rounding",
      llvm::cl::desc(
          "Also raises what rounds in other places than the kernels do")};
  Option<std::string> stopAfter{
      *this, "stop-after",
      llvm::cl::desc("The last pass to run, without the 'fp8gemm-'")};
};
} // namespace

static void registerPipeline(StringRef name, StringRef description,
                             StringRef lastStep) {
  auto build = [lastStep](OpPassManager &passes, StringRef text,
                          function_ref<LogicalResult(const Twine &)> onError) {
    PipelineFlags flags;
    if (failed(flags.parseFromString(text)))
      return failure();
    std::string last =
        flags.stopAfter.empty() ? lastStep.str() : flags.stopAfter;
    SelectScheduleOptions selection{flags.target, flags.expectedM,
                                    flags.smLimit, flags.tuningFile,
                                    flags.explain};
    return buildLowering(
        passes, {selection, last, flags.lineInfo, flags.ignoreRounding},
        onError);
  };
  registerPassPipeline(
      name, description, build,
      [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
        describe(PipelineFlags());
      });
}

void mlir::fp8gemm::registerPassesAndPipelines() {
  registerSchedulePasses();
  registerFunctionPasses();
  registerRewritePasses();
  registerConversionPasses();
  registerMemoryBoundPasses();
  registerLinalgPasses();
  registerCheckPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerPipeline("fp8gemm-lower-to-nvgpu",
                   "Lowers to level 3: scf, arith, nvgpu and nvvm",
                   "outline-kernels");
  registerPipeline("fp8gemm-lower-to-nvvm",
                   "Lowers kernels to the LLVM and NVVM dialects", "");
}
