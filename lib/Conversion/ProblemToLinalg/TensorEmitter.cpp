// Builds code on tensors, element by element.

#include "TensorEmitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static SmallVector<Value> toValues(ArrayRef<Int> integers) {
  return {integers.begin(), integers.end()};
}

static SmallVector<OpFoldResult> fold(ArrayRef<Int> integers) {
  return getAsOpFoldResult(toValues(integers));
}

Int TensorEmitter::dim(Value tensor, int64_t axis) {
  if (axis < 0)
    axis += cast<ShapedType>(tensor.getType()).getRank();
  return of(createOrFold<tensor::DimOp>(tensor, axis));
}

Value TensorEmitter::empty(ArrayRef<Int> sizes, Type type) {
  return tensor::EmptyOp::create(*this, fold(sizes), type);
}

Value TensorEmitter::fill(Value tensor, int64_t value) {
  Type type = getElementTypeOrSelf(tensor);
  Value scalar = arith::ConstantOp::create(
      *this, type.isInteger() ? TypedAttr(getIntegerAttr(type, value))
                              : getFloatAttr(type, static_cast<double>(value)));
  return linalg::FillOp::create(*this, scalar, tensor).getResult(0);
}

Value TensorEmitter::extract(Value tensor, ArrayRef<Int> position) {
  return tensor::ExtractOp::create(*this, tensor, toValues(position));
}

Int TensorEmitter::extractIndex(Value tensor, ArrayRef<Int> position) {
  return of(extract(tensor, position)).toIndex();
}

Value TensorEmitter::insert(Value element, Value tensor,
                            ArrayRef<Int> position) {
  return tensor::InsertOp::create(*this, element, tensor, toValues(position));
}

/// Upstream refuses any slice of such a tensor, even an empty one.
static bool hasNoElements(Value tensor) {
  return llvm::is_contained(cast<ShapedType>(tensor.getType()).getShape(), 0);
}

Value TensorEmitter::slice(Value tensor, ArrayRef<Int> origin,
                           ArrayRef<Int> sizes) {
  if (hasNoElements(tensor))
    return empty(sizes, getElementTypeOrSelf(tensor));
  SmallVector<OpFoldResult> ones(origin.size(), getIndexAttr(1));
  SmallVector<OpFoldResult> kept = fold(sizes);
  auto type = RankedTensorType::get(decomposeMixedValues(kept).first,
                                    getElementTypeOrSelf(tensor));
  kept.insert(kept.begin(), origin.size() - sizes.size(), getIndexAttr(1));
  return createOrFold<tensor::ExtractSliceOp>(type, tensor, fold(origin), kept,
                                              ones);
}

Value TensorEmitter::insertSlice(Value part, Value tensor,
                                 ArrayRef<Int> origin) {
  if (hasNoElements(tensor))
    return tensor;
  SmallVector<OpFoldResult> ones(origin.size(), getIndexAttr(1));
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(*this, getLoc(), part);
  sizes.insert(sizes.begin(), origin.size() - sizes.size(), getIndexAttr(1));
  return createOrFold<tensor::InsertSliceOp>(part, tensor, fold(origin), sizes,
                                             ones);
}

Value TensorEmitter::generate(Value destination, ValueRange inputs,
                              function_ref<Value(Position, ValueRange)> body) {
  int64_t rank = cast<ShapedType>(destination.getType()).getRank();
  auto generic = linalg::GenericOp::create(
      *this, destination.getType(), inputs, destination,
      SmallVector<AffineMap>(inputs.size() + 1, getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [](OpBuilder &, Location, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(generic.getBody());
  Position position;
  for (int64_t axis = 0; axis < rank; ++axis)
    position.push_back(of(linalg::IndexOp::create(*this, axis)));
  linalg::YieldOp::create(*this,
                          body(position, generic.getBody()->getArguments()));
  return generic.getResult(0);
}

ValueRange TensorEmitter::ifElse(Value condition,
                                 function_ref<SmallVector<Value>()> body,
                                 ValueRange otherwise) {
  auto branch = scf::IfOp::create(*this, otherwise.getTypes(), condition,
                                  /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return branch.getResults();
}

Value TensorEmitter::f32(float value) {
  return arith::ConstantOp::create(*this, getF32FloatAttr(value));
}

Value TensorEmitter::convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (type.isF32())
    return arith::ExtFOp::create(*this, type, value);
  return arith::TruncFOp::create(*this, type, value);
}
