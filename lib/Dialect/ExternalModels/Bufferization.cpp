// Teaches one-shot bufferization the level 0 ops: each writes its destination.

#include "fp8gemm/Dialect/ExternalModels/Models.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::fp8gemm;

namespace {
template <typename OpT>
struct InPlaceModel
    : DstBufferizableOpInterfaceExternalModel<InPlaceModel<OpT>, OpT> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    OpT onBuffers = OpT::create(rewriter, op->getLoc(), TypeRange(), buffers,
                                op->getAttrs());
    for (auto [from, to] : llvm::zip(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    replaceOpWithBufferizedValues(rewriter, op,
                                  OperandRange(onBuffers.getDpsInitsMutable()));
    return success();
  }
};
} // namespace

void mlir::fp8gemm::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, Fp8gemmDialect *) {
    MatmulOp::attachInterface<InPlaceModel<MatmulOp>>(*context);
    BatchMatmulOp::attachInterface<InPlaceModel<BatchMatmulOp>>(*context);
    GroupedMatmulOp::attachInterface<InPlaceModel<GroupedMatmulOp>>(*context);
    DispatchMatmulOp::attachInterface<InPlaceModel<DispatchMatmulOp>>(*context);
    CombineMatmulOp::attachInterface<InPlaceModel<CombineMatmulOp>>(*context);
    MapIdsOp::attachInterface<InPlaceModel<MapIdsOp>>(*context);
    QuantizeOp::attachInterface<InPlaceModel<QuantizeOp>>(*context);
    PackWeightsOp::attachInterface<InPlaceModel<PackWeightsOp>>(*context);
    RouteOp::attachInterface<InPlaceModel<RouteOp>>(*context);
    CombineOp::attachInterface<InPlaceModel<CombineOp>>(*context);
  });
}
