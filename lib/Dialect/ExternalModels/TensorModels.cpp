// The external models of shape reification and of tiling.

#include "Tiling.h"
#include "fp8gemm/Dialect/ExternalModels/Models.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Value getDestination(Operation *op) {
  return cast<DestinationStyleOpInterface>(op).getDpsInits().front();
}

namespace {
template <typename OpT>
struct ReificationModel
    : ReifyRankedShapedTypeOpInterface::ExternalModel<ReificationModel<OpT>,
                                                      OpT> {
  LogicalResult reifyResultShapes(Operation *op, OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) const {
    auto styled = cast<DestinationStyleOpInterface>(op);
    for (OpResult result : op->getResults())
      shapes.push_back(tensor::getMixedSizes(
          builder, op->getLoc(), styled.getTiedOpOperand(result)->get()));
    return success();
  }
};

template <typename OpT>
struct TilingModel : TilingInterface::ExternalModel<TilingModel<OpT>, OpT> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(
        cast<ShapedType>(getDestination(op).getType()).getRank(),
        utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op,
                                        OpBuilder &builder) const {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(op);
    Value destination = getDestination(op);
    auto type = cast<ShapedType>(destination.getType());
    SmallVector<Range> domain;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      domain.push_back(
          {builder.getIndexAttr(0),
           linalg::createFoldedDimOp(builder, op->getLoc(), destination, axis),
           builder.getIndexAttr(1)});
    return domain;
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &builder,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    return tile(op, builder, offsets, sizes);
  }

  LogicalResult
  getResultTilePosition(Operation *op, OpBuilder &builder, unsigned result,
                        ArrayRef<OpFoldResult> offsets,
                        ArrayRef<OpFoldResult> sizes,
                        SmallVector<OpFoldResult> &resultOffsets,
                        SmallVector<OpFoldResult> &resultSizes) const {
    return getResultTile(op, builder, result, offsets, sizes, resultOffsets,
                         resultSizes);
  }

  /// A consumer may ask for any slice, which could end within a scale block
  /// that is being computed, or within a gated half of unknown size.
  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &builder, unsigned,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    auto matmul = dyn_cast<MatmulOpInterface>(op);
    if (op->getNumResults() != 1 ||
        (matmul && matmul.getGated() &&
         ShapedType::isDynamic(getProblemExtents(matmul).n.getSize())))
      return failure();
    return tile(op, builder, offsets, sizes);
  }
};
} // namespace

template <template <typename> class Model, typename... OpTs>
static void attach(MLIRContext *context) {
  (OpTs::template attachInterface<Model<OpTs>>(*context), ...);
}

void mlir::fp8gemm::registerLinalgSupport(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, linalg::LinalgDialect>();
  registry.addExtension(+[](MLIRContext *context, Fp8gemmDialect *) {
    // The models build its ops, and affine's, on which it depends.
    context->loadDialect<tensor::TensorDialect>();
    attach<ReificationModel, MatmulOp, BatchMatmulOp, GroupedMatmulOp,
           DispatchMatmulOp, CombineMatmulOp, QuantizeOp, PackWeightsOp,
           RouteOp, MapIdsOp, CombineOp>(context);
    attach<TilingModel, MatmulOp, BatchMatmulOp, GroupedMatmulOp, QuantizeOp,
           CombineOp>(context);
  });
}
