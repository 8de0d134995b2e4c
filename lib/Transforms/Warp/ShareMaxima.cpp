// In a swapped tile, the 128 values that share a scale of the output lie down a
// column, over all eight warps of the two consumers. Each warp writes its own
// largest to a ring, and reads the others'.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SHAREMAXIMA
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult shareMaxima(RoleOp role) {
  RingsByType rings(role);
  return rewriteEach<BlockMaxOp>(role, [&](BlockMaxOp op) -> LogicalResult {
    if (op.getAxis() == Axis::Columns)
      return success();
    if (!isPiece(op.getType()) ||
        role.getReplicas() * chip::kMmaRows != kOutputScaleWidth)
      return op.emitOpError(
          "over rows needs a tile of 128 rows, and consumers = 2");

    Value ring =
        rings.get(getMaximaRing(op.getContext(), op.getType().getDimSize(1)));
    Emitter emitter(op);
    auto acquire = AcquireOp::create(emitter, ring);
    WriteMaxOp::create(emitter, op.getValue(), acquire.getBuffers().front(),
                       role.getReplica());
    CommitOp::create(emitter, acquire.getSlot());

    auto wait = WaitOp::create(emitter, ring);
    op->replaceAllUsesWith(
        ReadMaxOp::create(emitter, op.getType(), wait.getBuffers().front()));
    ReleaseOp::create(emitter, wait.getSlot());
    op.erase();
    return success();
  });
}

namespace {
struct ShareMaxima : fp8gemm::impl::ShareMaximaBase<ShareMaxima> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(shareMaxima); }
};
} // namespace
