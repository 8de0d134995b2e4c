// The order of the passes of the host lowering.

#include "fp8gemm/Conversion/LinalgPasses.h"
#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void mlir::fp8gemm::buildHostLowering(OpPassManager &passes,
                                      const EmbedKernelsOptions &options,
                                      const OffloadLinalgOptions &offload) {
  passes.addNestedPass<func::FuncOp>(createFuseEpilogue());
  passes.addNestedPass<func::FuncOp>(createSimplifyLinalg({/*forHost=*/true}));
  passes.addPass(createGroupExpertLayers());

  passes.addPass(bufferization::createEmptyTensorEliminationPass());
  bufferization::OneShotBufferizePassOptions dense;
  dense.bufferizeFunctionBoundaries = true;
  dense.allowReturnAllocsFromLoops = true;
  dense.functionBoundaryTypeConversion =
      bufferization::LayoutMapOption::IdentityLayoutMap;
  passes.addPass(bufferization::createOneShotBufferizePass(dense));
  passes.addPass(createCSEPass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createDropArgumentResults());
  bufferization::buildBufferDeallocationPipeline(passes);
  passes.addPass(createConvertBufferizationToMemRefPass());

  // Bufferization may have put copies between a layer's ops.
  passes.addPass(createGroupExpertLayers());
  passes.addNestedPass<func::FuncOp>(createOffloadLinalg(offload));
  passes.addPass(createInsertWaits());
  passes.addPass(createPlaceBuffers());
  passes.addPass(createEmbedKernels(options));
  passes.addPass(createLowerDynamicReshapes());
}
