// What follows a tile's loop over K: constant scales, the epilogue, rounding or
// quantisation, and the stores. All of it is arithmetic on whole tiles.

#include "TileBody.h"
#include "fp8gemm/Support/Packing.h"
#include "fp8gemm/Support/Quantization.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Value TileBody::loadTile(Value memref) {
  return LoadOp::create(emitter, getTileType(getElementTypeOrSelf(memref)),
                        memref, getIndices(rowOfD, tile.getColumn()),
                        /*transposed=*/false, TilePart::Accumulator);
}

Value TileBody::loadInput(Value memref, InputKind kind) {
  Row indices;
  if (kind == InputKind::Row)
    indices = rowOfInputs;
  else if (kind == InputKind::Column)
    indices = {tile.getColumn()};
  if (cast<MemRefType>(memref.getType()).getRank() >
      static_cast<int64_t>(indices.size()))
    indices.insert(indices.begin(), group);
  return LoadScalesOp::create(
      emitter,
      VectorType::get({countInputValues(kind, schedule)}, emitter.getF32Type()),
      memref, indices, ScalingAttr(), /*step=*/1);
}

/// From the accumulators to the values of the output, before they are rounded.
Value TileBody::finish(SmallVector<Value> totals) {
  // Scales and inputs use one slot of a ring, so all are loaded before any is
  // used.
  Value k = tile.getKBegin();
  Value aScales = problem.aScaling.variesAlongK() ? Value() : loadScalesOfA(k);
  SmallVector<Value> bScales(totals.size()), inputs;
  if (!problem.bScaling.variesAlongK() || problem.foldsScales())
    for (int64_t i = 0; i < problem.totals; ++i)
      bScales[i] = loadScalesOfB(i, k);
  for (auto [input, kind] : llvm::zip(op.getInputs(), problem.inputs))
    inputs.push_back(kind == InputKind::Element ? Value()
                                                : loadInput(input, kind));

  auto spread = [&](Value values, Axis axis) -> Value {
    Value tile = SpreadOp::create(
        emitter, getTileType(getElementTypeOrSelf(values)), values, axis);
    return getElementTypeOrSelf(values).isF32()
               ? tile
               : packed::getRowScale(emitter, tile);
  };
  for (auto [total, scales] : llvm::zip(totals, bScales)) {
    if (aScales)
      total =
          arith::MulFOp::create(emitter, total, spread(aScales, Axis::Rows));
    if (scales)
      total =
          arith::MulFOp::create(emitter, total, spread(scales, Axis::Columns));
  }
  if (op.getEpilogue().empty())
    return totals.front();

  SmallVector<Value> arguments(totals);
  for (auto [input, kind, values] :
       llvm::zip(op.getInputs(), problem.inputs, inputs))
    arguments.push_back(values ? spread(values, kind == InputKind::Column
                                                    ? Axis::Columns
                                                    : Axis::Rows)
                               : loadTile(input));
  return applyEpilogue(arguments);
}

/// Clones the epilogue with a tile in place of each scalar.
Value TileBody::applyEpilogue(ValueRange arguments) {
  Block &block = op.getEpilogue().front();
  IRMapping tiles;
  for (auto [scalar, argument] : llvm::zip(block.getArguments(), arguments)) {
    VectorType type = getTileType(scalar.getType());
    if (type == argument.getType()) {
      tiles.map(scalar, argument);
      continue;
    }
    // An input arrives widened, which is how most epilogues want it.
    tiles.map(scalar, Value(arith::TruncFOp::create(emitter, type, argument)));
    for (Operation *user : scalar.getUsers())
      if (isa<arith::ExtFOp>(user) && user->getResult(0).getType().isF32())
        tiles.map(user->getResult(0), argument);
  }

  for (Operation &step : block.without_terminator()) {
    Value scalar = step.getResult(0);
    VectorType type = getTileType(scalar.getType());
    if (auto constant = dyn_cast<arith::ConstantOp>(step))
      tiles.map(scalar,
                Value(arith::ConstantOp::create(
                    emitter, SplatElementsAttr::get(
                                 type, Attribute(constant.getValue())))));
    else if (!tiles.contains(scalar))
      emitter.clone(step, tiles)->getResult(0).setType(type);
  }
  return tiles.lookup(cast<YieldOp>(block.getTerminator()).getValue());
}

StoreOp TileBody::store(Value value, Value memref) {
  return StoreOp::create(emitter, value, memref,
                         getIndices(rowOfD, tile.getColumn()), rowEnd);
}

void TileBody::storeRounded(Value value) {
  if (problem.dType.isF32())
    return store(value, op.getD()).setAdd(op.getAccumulate());

  // A 16-bit destination is added before rounding, so as to round only once.
  if (op.getAccumulate()) {
    Value old =
        arith::ExtFOp::create(emitter, value.getType(), loadTile(op.getD()));
    value = arith::AddFOp::create(emitter, value, old);
  }
  store(arith::TruncFOp::create(emitter, getTileType(problem.dType), value),
        op.getD());
}

void TileBody::storeQuantized(Value value) {
  // What the epilogue gives beyond the last column must not raise a scale.
  if (!problem.staticN || problem.n % kOutputScaleWidth != 0) {
    VectorType positions = getTileType(emitter.getI32Type());
    Value pastEnd = IotaOp::create(
        emitter, positions,
        emitter.of(tile.getColumn()) - emitter.of(tile.getN()), Axis::Columns);
    Value exists =
        arith::CmpIOp::create(emitter, arith::CmpIPredicate::slt, pastEnd,
                              getZeros(emitter.getI32Type()));
    value = arith::SelectOp::create(emitter, exists, value,
                                    getZeros(emitter.getF32Type()));
  }
  value = quantization::sanitize(emitter, value);
  Value amax = BlockMaxOp::create(emitter, math::AbsFOp::create(emitter, value),
                                  Axis::Columns);
  Value scales =
      quantization::getScale(emitter, amax, problem.dType, op.getPowerOfTwo(),
                             op.getMinAmax().convertToFloat());
  Value reciprocals = quantization::getReciprocal(emitter, scales);
  store(quantization::quantize(emitter, value, reciprocals, problem.dType),
        op.getD());
  store(scales, op.getDScales()).setScales(true);
}
