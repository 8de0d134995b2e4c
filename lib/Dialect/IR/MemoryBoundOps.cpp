// The rules that the memory-bound ops' operands obey, and their verifiers.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

SmallVector<NamedOperand>
mlir::fp8gemm::getNamedOperands(MemoryBoundOpInterface op) {
  SmallVector<NamedOperand> operands;
  if (auto quantize = dyn_cast<QuantizeOp>(*op))
    operands = {{quantize.getX(), "x"},
                {quantize.getGather(), "gather"},
                {quantize.getScatter(), "scatter"},
                {quantize.getData(), "data"},
                {quantize.getScales(), "scales"}};
  else if (auto pack = dyn_cast<PackWeightsOp>(*op))
    operands = {{pack.getData(), "data"},
                {pack.getScales(), "scales"},
                {pack.getB(), "b"},
                {pack.getBScales(), "b_scales"}};
  else if (auto route = dyn_cast<RouteOp>(*op))
    operands = {{route.getIds(), "ids"},
                {route.getRows(), "rows"},
                {route.getEnds(), "ends"},
                {route.getOrder(), "order"}};
  else if (auto map = dyn_cast<MapIdsOp>(*op))
    operands = {
        {map.getIds(), "ids"}, {map.getMap(), "map"}, {map.getD(), "d"}};
  else if (auto combine = dyn_cast<CombineOp>(*op))
    operands = {{combine.getX(), "x"},
                {combine.getRows(), "rows"},
                {combine.getWeights(), "weights"},
                {combine.getAddend(), "addend"},
                {combine.getD(), "d"}};
  llvm::erase_if(operands, [](NamedOperand operand) { return !operand.value; });
  return operands;
}

static SmallVector<ShapeRule> getQuantizeRules(QuantizeOp op,
                                               ArrayRef<NamedOperand> named) {
  NamedOperand x = named.front(), data = named.end()[-2], scales = named.back();
  Extent rows = op.getGather() ? Extent{named[1], 0} : getRows(x);
  Extent columns = getColumns(x);
  if (op.getTranspose())
    std::swap(rows, columns);

  SmallVector<ShapeRule> rules{
      {op.getScatter() ? Extent{named[1], 0} : getRows(data), rows},
      {getColumns(data), columns}};
  if (x.getType().getRank() == 3)
    rules.push_back({{data, 0}, {x, 0}});
  addScaleRules(rules, scales, data, op.getScaling());
  return rules;
}

static SmallVector<ShapeRule> getPackRules(PackWeightsOp op,
                                           ArrayRef<NamedOperand> named) {
  NamedOperand data = named[0], scales = named[1], b = named[2];
  Extent words = getColumns(data);
  SmallVector<ShapeRule> rules{
      {words, words, packed::kWordsPerGroup, packed::kWordsPerGroup},
      {getColumns(b), words}};
  for (NamedOperand other : named.drop_front())
    for (int64_t dimension = 0; dimension < words.dimension; ++dimension)
      rules.push_back({{other, dimension}, {data, dimension}});
  bool folds = op.getPacking().foldsScales();
  if (folds)
    rules.push_back({getColumns(scales), words, packed::kWordsPerGroup});
  rules.push_back({getColumns(named[3]), getColumns(scales),
                   folds ? packed::kGroupsPerScaleWord : 1});
  return rules;
}

SmallVector<ShapeRule> mlir::fp8gemm::getShapeRules(MemoryBoundOpInterface op) {
  SmallVector<NamedOperand> named = getNamedOperands(op);
  if (auto quantize = dyn_cast<QuantizeOp>(*op))
    return getQuantizeRules(quantize, named);
  if (auto pack = dyn_cast<PackWeightsOp>(*op))
    return getPackRules(pack, named);
  SmallVector<ShapeRule> rules;
  auto addShape = [&](NamedOperand matrix, Extent rows, Extent columns) {
    rules.append({{{matrix, 0}, rows}, {{matrix, 1}, columns}});
  };
  NamedOperand input = named.front();
  if (isa<CombineOp>(*op)) {
    NamedOperand rows = named[1];
    for (NamedOperand matrix : ArrayRef(named).drop_front(2))
      addShape(matrix, {rows, 0}, {matrix.name == "weights" ? rows : input, 1});
    return rules;
  }
  addShape(isa<RouteOp>(*op) ? named[1] : named.back(), {input, 0}, {input, 1});
  if (named.back().name == "order")
    rules.push_back({{named.back(), 0},
                     {input, 0},
                     /*block=*/1,
                     /*multiple=*/input.getType().getDimSize(1)});
  return rules;
}

/// Whether it has an entry for each of each token's choices.
static bool listsChoices(NamedOperand operand) {
  return llvm::is_contained({"scatter", "ids", "rows", "weights"},
                            operand.name);
}

SmallVector<SizeLimit> mlir::fp8gemm::getSizeLimits(MemoryBoundOpInterface op) {
  SmallVector<SizeLimit> limits;
  for (NamedOperand operand : getNamedOperands(op)) {
    if (operand.name == "ends") {
      limits.push_back({{operand, 0}, 1, kMaxGroups});
    } else if (listsChoices(operand)) {
      limits.push_back({{operand, 0}, 0, kMaxSize / kMaxChoices});
      limits.push_back({{operand, 1}, 1, kMaxChoices});
    } else if (operand.name != "scales") {
      for (int64_t i = 0; i < operand.getType().getRank(); ++i)
        limits.push_back({{operand, i}, 0, kMaxSize});
    }
  }
  return limits;
}

static LogicalResult verifyOperands(MemoryBoundOpInterface op, int64_t rank) {
  bool onTensors = isa<TensorType>(op->getOperand(0).getType());
  for (NamedOperand operand : getNamedOperands(op)) {
    ShapedType type = operand.getType();
    if (isa<TensorType>(type) != onTensors)
      return op->emitOpError("takes either all tensors or all memrefs");
    int64_t required =
        llvm::is_contained({"gather", "ends", "order", "map"}, operand.name)
            ? 1
            : rank;
    if (type.getRank() != required)
      return op->emitOpError() << operand.name << " must have rank " << required
                               << ", not " << type.getRank();
    if (listsChoices(operand) && type.isDynamicDim(1))
      return op->emitOpError()
             << "dimension 1 of " << operand.name << " must be static";
  }
  for (Value destination : op.getDpsInits())
    if (!onTensors && llvm::count(op->getOperands(), destination) > 1)
      return op->emitOpError(
          "cannot write to a memref that is also another operand");
  if (failed(verifyAttributeNames(op)))
    return failure();
  return verifyStaticSizes(op, getSizeLimits(op), getShapeRules(op));
}

LogicalResult QuantizeOp::verify() {
  if (getScatter() &&
      (getGather() || getTranspose() || getScaling().getRows() != 1))
    return emitOpError("scatter needs a scale block of one row, and excludes "
                       "gather and transpose");
  if (failed(verifyMinAmax(*this, getMinAmax())))
    return failure();
  if (getGivenScales() && (getScatter() || getPowerOfTwo() ||
                           getMinAmax().convertToFloat() != kMinAmax))
    return emitOpError("given_scales excludes scatter, power_of_two and "
                       "min_amax");
  if (!getElementTypeOrSelf(getScales()).isF32() &&
      !(getScaling().variesAlongK() && (getPowerOfTwo() || getGivenScales())))
    return emitOpError("takes f8E8M0FNU scales only where they vary along K, "
                       "and with power_of_two or given_scales");
  bool isStack = cast<ShapedType>(getX().getType()).getRank() > 2;
  return verifyOperands(*this,
                        isStack && !getGather() && !getScatter() ? 3 : 2);
}

LogicalResult PackWeightsOp::verify() {
  Type stored = getElementTypeOrSelf(getScales());
  Type written = getElementTypeOrSelf(getBScales());
  if (!getPacking().foldsScales()) {
    if (stored != written)
      return emitOpError("needs scales and b_scales of one type for int4: "
                         "bf16, f16 or f32");
  } else if (!isa<Float8E8M0FNUType>(stored) || !written.isInteger() ||
             getIsSigned()) {
    return emitOpError("needs scales of f8E8M0FNU and b_scales of i32 for "
                       "mxfp4, and no is_signed");
  }
  bool isStack = cast<ShapedType>(getData().getType()).getRank() > 2;
  return verifyOperands(*this, isStack ? 3 : 2);
}

LogicalResult RouteOp::verify() { return verifyOperands(*this, 2); }
LogicalResult MapIdsOp::verify() { return verifyOperands(*this, 2); }
LogicalResult CombineOp::verify() { return verifyOperands(*this, 2); }
