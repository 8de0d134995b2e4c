// Places the buffers and the barriers of each ring in shared memory.

#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_ALLOCATESMEM
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult allocateSmem(LaunchOp launch) {
  auto rings = llvm::to_vector(launch.getOps<RingOp>());
  if (rings.empty() && launch.getSharedBytes())
    return success();

  SharedMemoryLayout layout =
      SharedMemoryLayout::get(llvm::map_to_vector(rings, [](RingOp ring) {
        RingType type = ring.getType();
        return RingShape{type.getDepth(), ring.getCopies(),
                         llvm::to_vector<4>(type.getBuffers())};
      }));
  if (llvm::Error error = layout.checkFits(launch.getSchedule()))
    return launch.emitError("impossible schedule: ")
           << llvm::toString(std::move(error));

  for (auto [ring, offsets] : llvm::zip(rings, layout.offsets))
    ring.setOffsets(offsets);
  launch.setSharedBytes(layout.bytes);
  return success();
}

namespace {
struct AllocateSmem : fp8gemm::impl::AllocateSmemBase<AllocateSmem> {
  LogicalResult runStep() override {
    return rewriteEach<LaunchOp>(getOperation(), allocateSmem);
  }
};
} // namespace
