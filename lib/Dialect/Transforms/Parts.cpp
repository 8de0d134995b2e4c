// Making an op on a tile work on a part of that tile.

#include "Parts.h"

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool mlir::fp8gemm::canComputeInParts(Operation *op) {
  return isa<BlockMaxOp, IotaOp, LoadOp, StoreOp, MmaStartOp, MmaWaitOp,
             ReadScalesOp, SumSplitsOp>(op) ||
         OpTrait::hasElementwiseMappableTraits(op);
}

void mlir::fp8gemm::shiftToPart(Operation *op, Value row, Value column) {
  Emitter emitter(op);
  auto shift = [&](OpOperand &position, Value offset) {
    position.set(emitter.of(position.get()) + emitter.of(offset));
  };
  TypeSwitch<Operation *>(op)
      .Case<LoadOp, StoreOp>([&](auto access) {
        MutableOperandRange indices = access.getIndicesMutable();
        bool transposed = access.getTransposed();
        shift(indices[indices.size() - 2], transposed ? column : row);
        shift(indices[indices.size() - 1], transposed ? row : column);
      })
      .Case([&](MmaStartOp start) {
        shift(start.getLhsRowMutable(), row);
        shift(start.getRhsRowMutable(), column);
      })
      .Case<IotaOp, ReadScalesOp>([&](auto along) {
        shift(along.getFirstMutable(),
              along.getAxis() == Axis::Rows ? row : column);
      });
}
