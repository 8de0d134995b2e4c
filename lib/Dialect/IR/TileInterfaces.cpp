// How each op on a tile comes to work on its transpose, or on a piece of it.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Axis getOther(Axis axis) {
  return axis == Axis::Rows ? Axis::Columns : Axis::Rows;
}

void LoadOp::transpose() { setTransposed(!getTransposed()); }
void StoreOp::transpose() { setTransposed(!getTransposed()); }
void SpreadOp::transpose() { setAxis(getOther(getAxis())); }
void IotaOp::transpose() { setAxis(getOther(getAxis())); }
void BlockMaxOp::transpose() { setAxis(getOther(getAxis())); }
void DotOp::transpose() { (*this)->setOperands(0, 2, {getRhs(), getLhs()}); }

void ScaledDotOp::transpose() {
  SmallVector<Value, 1> lhsScales(OperandRange{getLhsScalesMutable()});
  SmallVector<Value, 1> rhsScales(OperandRange{getRhsScalesMutable()});
  Value lhs = getLhs();
  getLhsMutable().set(getRhs());
  getRhsMutable().set(lhs);
  getLhsScalesMutable().assign(rhsScales);
  getRhsScalesMutable().assign(lhsScales);
}

static void shift(OpOperand &position, Value offset) {
  Emitter emitter(position.getOwner());
  position.set(emitter.of(position.get()) + emitter.of(offset));
}

static void shiftIndices(MutableOperandRange indices, bool transposed,
                         Value row, Value column) {
  shift(indices[indices.size() - 2], transposed ? column : row);
  shift(indices[indices.size() - 1], transposed ? row : column);
}

void LoadOp::shiftToPiece(Value row, Value column) {
  shiftIndices(getIndicesMutable(), getTransposed(), row, column);
}

void StoreOp::shiftToPiece(Value row, Value column) {
  shiftIndices(getIndicesMutable(), getTransposed(), row, column);
}

void MmaStartOp::shiftToPiece(Value row, Value column) {
  shift(getLhsRowMutable(), row);
  shift(getRhsRowMutable(), column);
}

void MmaStartPackedOp::shiftToPiece(Value row, Value column) {
  shift(getLhsRowMutable(), row);
  shift(getRhsRowMutable(), column);
}

void IotaOp::shiftToPiece(Value row, Value column) {
  shift(getFirstMutable(), getAxis() == Axis::Rows ? row : column);
}

void ReadScalesOp::shiftToPiece(Value row, Value column) {
  shift(getFirstMutable(), getAxis() == Axis::Rows ? row : column);
}
