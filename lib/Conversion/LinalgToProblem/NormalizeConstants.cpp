// Transposes and widens constants. Upstream's folders take no `dense_resource`,
// which is how torch-mlir stores weights, and make an APFloat of each element.

#include "Elements.h"
#include "Normalize.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of a constant tensor, perhaps reshaped, in row-major order.
/// Empty if it is none, or a splat.
static ArrayRef<char> getBytes(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || !isa<FloatType>(type.getElementType()))
    return {};
  while (isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Attribute value;
  if (!matchPattern(tensor, m_Constant(&value)))
    return {};
  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    bytes = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  int64_t bits = type.getElementTypeBitWidth();
  bool isWhole = bits % CHAR_BIT == 0 &&
                 static_cast<int64_t>(bytes.size()) ==
                     getMergedSize(type.getShape()) * (bits / CHAR_BIT) &&
                 getMergedSize(type.getShape()) <= kMaxSize;
  return isWhole ? bytes : ArrayRef<char>();
}

static LogicalResult transposeConstant(linalg::TransposeOp op,
                                       PatternRewriter &rewriter) {
  ArrayRef<char> source = getBytes(op.getInput());
  ShapedType type = op.getInit().getType();
  if (source.empty() || !op.hasPureTensorSemantics() || !type.hasStaticShape())
    return rewriter.notifyMatchFailure(op, "transposes no constant");
  int64_t width = type.getElementTypeBitWidth() / CHAR_BIT;
  SmallVector<int64_t> strides = applyPermutation(
      computeStrides(op.getInput().getType().getShape()), op.getPermutation());
  SmallVector<char, 0> bytes;
  bytes.reserve(source.size());
  auto copy = [&](auto &self, int64_t axis, int64_t position) -> void {
    if (axis == type.getRank())
      return llvm::append_range(bytes, source.slice(position * width, width));
    for (int64_t index : llvm::seq(type.getDimSize(axis)))
      self(self, axis + 1, position + index * strides[axis]);
  };
  copy(copy, 0, 0);
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::getFromRawBuffer(type, bytes));
  return success();
}

/// Raising widens scales with a `linalg.copy`.
static LogicalResult widenConstant(linalg::CopyOp op,
                                   PatternRewriter &rewriter) {
  Value input = op.getInputs().front();
  ArrayRef<char> source = getBytes(input);
  auto type = cast<ShapedType>(op.getOutputs().front().getType());
  if (source.empty() || !op.hasPureTensorSemantics() ||
      !type.hasStaticShape() || !type.getElementType().isF32() ||
      getElementTypeOrSelf(input).getIntOrFloatBitWidth() > 32)
    return rewriter.notifyMatchFailure(op, "widens no constant");
  auto given = DenseElementsAttr::getFromRawBuffer(
      cast<ShapedType>(input.getType()), source);
  auto values =
      llvm::map_to_vector(given.getValues<APFloat>(), [](const APFloat &value) {
        return value.convertToFloat();
      });
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::get(type, ArrayRef(values)));
  return success();
}

void mlir::fp8gemm::populateConstantPatterns(RewritePatternSet &patterns) {
  patterns.add(transposeConstant);
  patterns.add(widenConstant);
}
