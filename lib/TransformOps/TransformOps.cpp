// Ops of the transform dialect, with which a script raises, fuses and
// schedules.

#include "fp8gemm/TransformOps/TransformOps.h"

#include "fp8gemm/Conversion/LinalgPasses.h"
#include "fp8gemm/Schedule/Selector.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using namespace mlir::transform;

#define GET_OP_CLASSES
#include "fp8gemm/TransformOps/TransformOps.cpp.inc"

template <typename OpT>
static DiagnosedSilenceableFailure
runOnFunctions(OpT op, std::unique_ptr<Pass> pass, TransformResults &results,
               TransformState &state) {
  auto targets = llvm::to_vector(state.getPayloadOps(op.getTarget()));
  SetVector<func::FuncOp> functions;
  for (Operation *target : targets) {
    if (target->getParentOfType<func::FuncOp>()) {
      DiagnosedSilenceableFailure error = op.emitSilenceableError()
                                          << "needs whole functions";
      error.attachNote(target->getLoc()) << "this op is within one";
      return error;
    }
    target->walk([&](func::FuncOp function) { functions.insert(function); });
  }

  auto passes = PassManager::on<func::FuncOp>(op.getContext());
  passes.addPass(std::move(pass));
  SmallVector<Operation *> matmuls;
  for (func::FuncOp function : functions) {
    if (failed(passes.run(function)))
      return DiagnosedSilenceableFailure::definiteFailure();
    function.walk([&](MatmulOpInterface matmul) { matmuls.push_back(matmul); });
  }
  results.set(cast<OpResult>(op.getTransformed()), targets);
  results.set(cast<OpResult>(op.getMatmuls()), matmuls);
  return DiagnosedSilenceableFailure::success();
}

DiagnosedSilenceableFailure Fp8gemmRaiseOp::apply(TransformRewriter &,
                                                  TransformResults &results,
                                                  TransformState &state) {
  RaiseOptions options;
  options.ignoreRounding = getIgnoreRounding();
  options.explain = getExplain();
  return runOnFunctions(*this, createRaise(options), results, state);
}

DiagnosedSilenceableFailure
Fp8gemmFuseEpilogueOp::apply(TransformRewriter &, TransformResults &results,
                             TransformState &state) {
  FuseEpilogueOptions options;
  options.explain = getExplain();
  return runOnFunctions(*this, createFuseEpilogue(options), results, state);
}

DiagnosedSilenceableFailure
Fp8gemmSetScheduleOp::applyToOne(TransformRewriter &rewriter,
                                 MatmulOpInterface matmul,
                                 ApplyToEachResultList &, TransformState &) {
  // The script may recover from a refusal, so it must not be reported yet.
  SmallVector<Diagnostic> refusals;
  ScopedDiagnosticHandler handler(getContext(), [&](Diagnostic &diagnostic) {
    if (diagnostic.getLocation() != matmul.getLoc())
      return failure();
    refusals.push_back(std::move(diagnostic));
    return success();
  });

  ScheduleAttr before = matmul.getScheduleAttr();
  rewriter.startOpModification(matmul);
  matmul.setScheduleAttr(getSchedule());
  if (succeeded(mlir::verify(matmul)) &&
      succeeded(Selector().tabulate(matmul))) {
    rewriter.finalizeOpModification(matmul);
    return DiagnosedSilenceableFailure::success();
  }
  matmul.setScheduleAttr(before);
  rewriter.cancelOpModification(matmul);
  return DiagnosedSilenceableFailure::silenceableFailure(std::move(refusals));
}

void Fp8gemmSetScheduleOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  onlyReadsHandle(getTargetMutable(), effects);
  modifiesPayload(effects);
}

namespace {
struct Extension : TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)
  using Base::Base;

  void init() {
    declareDependentDialect<Fp8gemmDialect>();
    // No dialect can be loaded once the interpreter is running.
    declareGeneratedDialect<affine::AffineDialect>();
    declareGeneratedDialect<cf::ControlFlowDialect>();
    declareGeneratedDialect<linalg::LinalgDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "fp8gemm/TransformOps/TransformOps.cpp.inc"
        >();
  }
};
} // namespace

void mlir::fp8gemm::registerTransformDialectExtension(
    DialectRegistry &registry) {
  registry.addExtensions<Extension>();
}
