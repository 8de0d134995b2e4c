// Where a memref lies: in which of the plan's tensors, and with what offset,
// sizes and strides. So a slice or a reshape is only arithmetic in the plan.

#include "Expressions.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

static bool isView(Operation *op) {
  return isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp, memref::SubViewOp>(op) &&
         isa<MemRefType>(op->getOperand(0).getType());
}

Value mlir::fp8gemm::getRoot(Value memref) {
  while (isView(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

static MemRefType getMemRefType(Value memref) {
  return cast<MemRefType>(memref.getType());
}

int64_t mlir::fp8gemm::countMerged(Value memref) {
  return std::max<int64_t>(1, getMemRefType(memref).getRank() -
                                  FP8GEMM_MAX_RANK + 1);
}

ExpressionWriter::ExpressionWriter(func::FuncOp host) {
  tensors.insert_range(host.getArguments());
  host.walk([&](func::ReturnOp op) {
    for (Value result : op.getOperands())
      if (Value root = getRoot(result); root.getDefiningOp<memref::AllocOp>())
        tensors.insert(root);
  });
  argumentCount = tensors.size();
  host.walk([&](Operation *op) {
    if (isa<memref::AllocOp, memref::GetGlobalOp>(op))
      tensors.insert(op->getResult(0));
  });
}

int64_t ExpressionWriter::getPosition(Value memref) {
  Value root = getRoot(memref);
  if (root.getDefiningOp<GatherRowsOp>())
    fail(root.getLoc(), "gathered rows have no strides, so a kernel can only "
                        "load them, as an operand, as scales or as an input");
  else if (!tensors.contains(root))
    fail(root.getLoc(),
         "a kernel can use only the function's arguments, constants, what "
         "other kernels write, and slices and reshapes of those; pass this "
         "tensor in");
  return isBroken ? 0 : llvm::find(tensors, root) - tensors.begin();
}

/// Which of its source's dimensions a slice's `dimension` is.
static int64_t getSourceDimension(memref::SubViewOp slice, int64_t dimension) {
  llvm::SmallBitVector kept = ~slice.getDroppedDims();
  return *std::next(kept.set_bits_begin(), dimension);
}

Expression ExpressionWriter::multiplySizes(Value memref, int64_t first,
                                           int64_t end) {
  Expression product = 1;
  for (int64_t dimension = first; dimension < end; ++dimension)
    product = multiply(std::move(product), getSize(memref, dimension));
  return product;
}

Expression ExpressionWriter::getArgumentSize(BlockArgument argument,
                                             int64_t dimension) {
  int64_t merged = countMerged(argument);
  Expression size = json::Array{"size", getPosition(argument),
                                std::max<int64_t>(0, dimension - merged + 1)};
  if (dimension >= merged || merged == 1)
    return size;
  // The plan's writer refuses a second dynamic size among these.
  int64_t others = 1;
  for (int64_t other : getMemRefType(argument).getShape().take_front(merged))
    others *= std::max<int64_t>(other, 1);
  return json::Array{"div", std::move(size), others};
}

Expression ExpressionWriter::getSize(Value memref, int64_t dimension) {
  if (!getMemRefType(memref).isDynamicDim(dimension))
    return getMemRefType(memref).getDimSize(dimension);
  Operation *op = memref.getDefiningOp();
  if (auto view = dyn_cast_or_null<GatherRowsOp>(op))
    return dimension == 0 ? getSize(view.getOrder(), 0)
                          : getSize(view.getSource(),
                                    view.getSource().getType().getRank() - 1);
  int64_t position = getPosition(memref);
  if (isBroken)
    return nullptr;
  if (!op)
    return getArgumentSize(cast<BlockArgument>(tensors[position]), dimension);
  if (auto alloc = dyn_cast<memref::AllocOp>(op))
    return describe(alloc.getMixedSizes()[dimension]);
  if (auto slice = dyn_cast<memref::SubViewOp>(op))
    return describe(
        slice.getMixedSizes()[getSourceDimension(slice, dimension)]);
  if (auto expand = dyn_cast<memref::ExpandShapeOp>(op))
    return describe(expand.getMixedOutputShape()[dimension]);
  if (auto collapse = dyn_cast<memref::CollapseShapeOp>(op)) {
    ReassociationIndices group = collapse.getReassociationIndices()[dimension];
    return multiplySizes(collapse.getSrc(), group.front(), group.back() + 1);
  }
  return getSize(op->getOperand(0), dimension);
}

Expression ExpressionWriter::getStride(Value memref, int64_t dimension) {
  int64_t position = getPosition(memref);
  if (isBroken)
    return nullptr;
  MemRefType type = getMemRefType(memref);
  SmallVector<int64_t> known = type.getStridesAndOffset().first;
  if (ShapedType::isStatic(known[dimension]))
    return known[dimension];

  Operation *op = memref.getDefiningOp();
  if (!op && countMerged(memref) == 1)
    return json::Array{"stride", position, dimension};
  if (auto slice = dyn_cast_or_null<memref::SubViewOp>(op)) {
    int64_t source = getSourceDimension(slice, dimension);
    return multiply(getStride(slice.getSource(), source),
                    describe(slice.getMixedStrides()[source]));
  }
  if (auto cast = dyn_cast_or_null<memref::CastOp>(op))
    return getStride(cast.getSource(), dimension);
  if (auto expand = dyn_cast_or_null<memref::ExpandShapeOp>(op)) {
    for (auto [source, group] :
         llvm::enumerate(expand.getReassociationIndices()))
      if (dimension <= group.back())
        return multiply(
            getStride(expand.getSrc(), static_cast<int64_t>(source)),
            multiplySizes(memref, dimension + 1, group.back() + 1));
    return 1;
  }
  if (type.getLayout().isIdentity())
    return multiplySizes(memref, dimension + 1, type.getRank());
  if (auto collapse = dyn_cast_or_null<memref::CollapseShapeOp>(op)) {
    ReassociationIndices group = collapse.getReassociationIndices()[dimension];
    while (group.size() > 1 &&
           collapse.getSrcType().getDimSize(group.back()) == 1)
      group.pop_back();
    return getStride(collapse.getSrc(), group.back());
  }
  auto alloc = dyn_cast_or_null<memref::AllocOp>(op);
  if (!alloc || !isa<StridedLayoutAttr>(type.getLayout()) ||
      ShapedType::isDynamic(type.getStridesAndOffset().second)) {
    fail(memref.getLoc(), "a launch plan cannot tell this memref's strides");
    return nullptr;
  }
  return describe(alloc.getSymbolOperands()[llvm::count_if(
      ArrayRef(known).take_front(dimension), ShapedType::isDynamic)]);
}

Expression ExpressionWriter::getOffset(Value memref) {
  Operation *op = memref.getDefiningOp();
  if (!isView(op))
    return 0;
  Expression offset = getOffset(op->getOperand(0));
  if (auto slice = dyn_cast<memref::SubViewOp>(op))
    for (auto [dimension, first] : llvm::enumerate(slice.getMixedOffsets()))
      offset = add(std::move(offset),
                   multiply(describe(first),
                            getStride(slice.getSource(),
                                      static_cast<int64_t>(dimension))));
  return offset;
}
