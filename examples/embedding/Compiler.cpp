// A compiler from linalg on tensors to LLVM IR. What fp8gemm recognises runs on
// the GPU, and the rest in loops on the CPU.
//
//     example-compiler FILE [--reference]
//
// With --reference all runs on the CPU, and function names end in _reference.

#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Host/Registration.h"
#include "fp8gemm/Linalg/Passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static void addPasses(OpPassManager &passes, bool isReference) {
  passes.addPass(createInlinerPass());
  if (!isReference)
    passes.addNestedPass<func::FuncOp>(
        fp8gemm::createRaise({/*ignoreRounding=*/false, /*explain=*/true}));
  fp8gemm::buildHostLowering(passes);

  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(fp8gemm::createExpandFp8Casts());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

int main(int argc, char **argv) {
  bool isReference = argc == 3 && StringRef(argv[2]) == "--reference";
  if (argc != 2 && !isReference) {
    llvm::errs() << "usage: example-compiler FILE [--reference]\n";
    return 1;
  }

  DialectRegistry registry;
  fp8gemm::registerAllDialects(registry);
  func::registerInlinerExtension(registry);
  LLVM::registerInlinerInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  MLIRContext context(registry);

  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(argv[1], sources, &context);
  if (!module)
    return 1;
  for (func::FuncOp function : module->getOps<func::FuncOp>())
    if (isReference && function.isPublic())
      function.setName((function.getName() + "_reference").str());

  PassManager passes(&context);
  addPasses(passes, isReference);
  if (failed(passes.run(*module)))
    return 1;
  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> output =
      translateModuleToLLVMIR(*module, llvmContext);
  if (!output)
    return 1;
  llvm::outs() << *output;
}
