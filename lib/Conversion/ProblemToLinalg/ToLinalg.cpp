// Replaces each level 0 op by upstream's ops on tensors.

#include "ToLinalg.h"

#include "fp8gemm/Conversion/LinalgPasses.h"
#include "fp8gemm/Dialect/IR/Level0.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TOLINALG
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Gives `op` a tensor in place of each of its memrefs.
static void readAsTensors(TensorEmitter &emitter,
                          DestinationStyleOpInterface op) {
  for (OpOperand &operand : op->getOpOperands())
    if (Value memref = operand.get(); isa<MemRefType>(memref.getType()))
      op->replaceUsesOfWith(
          memref,
          bufferization::ToTensorOp::create(
              emitter, memref::getTensorTypeFromMemRefType(memref.getType()),
              memref, /*restrict=*/true,
              /*writable=*/op.isDpsInit(&operand)));
}

static void lower(DestinationStyleOpInterface op) {
  TensorEmitter emitter(op);
  SmallVector<Value> destinations(op.getDpsInits());
  readAsTensors(emitter, op);
  SmallVector<Value> results =
      TypeSwitch<Operation *, SmallVector<Value>>(op)
          .Case<MatmulOpInterface, QuantizeOp, PackWeightsOp, RouteOp, MapIdsOp,
                CombineOp>(
              [&](auto typed) { return toLinalg(emitter, typed); });
  if (op->getNumResults() != 0)
    op->replaceAllUsesWith(results);
  else
    for (auto [result, memref] : llvm::zip_equal(results, destinations))
      bufferization::MaterializeInDestinationOp::create(emitter, result, memref)
          .setWritable(true);
  op->erase();
}

namespace {
struct ToLinalg : fp8gemm::impl::ToLinalgBase<ToLinalg> {
  void runOnOperation() override {
    auto refuse = [](GatherRowsOp op) -> WalkResult {
      return op.emitOpError("is a view that only kernels can read; lower the "
                            "expert layer before plan-experts");
    };
    if (getOperation()->walk(refuse).wasInterrupted())
      return signalPassFailure();
    for (Operation *op : getLevel0Ops(getOperation()))
      lower(cast<DestinationStyleOpInterface>(op));
  }
};
} // namespace
