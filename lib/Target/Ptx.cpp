// From the LLVM dialect to PTX, through LLVM's NVPTX backend. Upstream's
// serialiser would look for a CUDA toolkit; this needs none.

#include "Translation.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::fp8gemm;

static std::unique_ptr<llvm::TargetMachine> createTargetMachine() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  // Unoptimised code copies accumulators about, and ptxas then serialises
  // WGMMA.
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, chip::kName, chip::kPtxVersion, llvm::TargetOptions(),
      std::nullopt, std::nullopt, llvm::CodeGenOptLevel::Aggressive));
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  // The schedule says what is unrolled, and a thread has no vector unit.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3)
      .run(module, modules);
}

/// Keeps the first error. LLVM's own handler would end the process.
static void keepError(const llvm::DiagnosticInfo *diagnostic, void *message) {
  auto &text = *static_cast<std::string *>(message);
  if (diagnostic->getSeverity() != llvm::DS_Error || !text.empty())
    return;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

/// LLVM takes constraints and `$` operands on trust, and ends the process if
/// they are wrong.
static llvm::Error verifyInlinePtx(const llvm::InlineAsm &code) {
  if (llvm::Error error = llvm::InlineAsm::verify(code.getFunctionType(),
                                                  code.getConstraintString()))
    return error;
  size_t operands = llvm::count_if(code.ParseConstraints(), [](auto &operand) {
    return operand.Type != llvm::InlineAsm::isClobber;
  });
  for (StringRef text = code.getAsmString(); text.contains('$');) {
    text = text.split('$').second;
    if (text.consume_front("$") || text.consume_front("{:uid}"))
      continue;
    bool hasBraces = text.consume_front("{");
    size_t number = 0;
    if (text.consumeInteger(10, number) || number >= operands ||
        (hasBraces && !text.consume_front("}")))
      return llvm::createStringError("a '$' names none of its operands");
  }
  return llvm::Error::success();
}

static llvm::Error verifyInlinePtx(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = dyn_cast<llvm::CallInst>(&instruction))
        if (auto *code = dyn_cast<llvm::InlineAsm>(call->getCalledOperand()))
          if (llvm::Error error = verifyInlinePtx(*code))
            return error;
  return llvm::Error::success();
}

FailureOr<std::string> mlir::fp8gemm::translateToPtx(gpu::GPUModuleOp kernels) {
  std::string error;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(keepError, &error);
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context);
  if (!module)
    return failure();
  for (llvm::Function &function : *module)
    if (function.isDeclaration() && !function.isIntrinsic())
      return kernels.emitError() << "a kernel calls '" << function.getName()
                                 << "', but no library is linked";
  if (llvm::Error invalid = verifyInlinePtx(*module))
    return kernels.emitError("a kernel has invalid inline PTX: ")
           << llvm::toString(std::move(invalid));

  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine();
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  optimize(*module, *machine);

  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager codegen;
  machine->addPassesToEmitFile(codegen, stream, nullptr,
                               llvm::CodeGenFileType::AssemblyFile);
  codegen.run(*module);
  if (!error.empty())
    return kernels.emitError("LLVM cannot compile a kernel: ") << error;
  return std::string(ptx);
}
