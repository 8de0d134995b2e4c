// Turns an `scf.forall` over CTAs, around one over their threads, into a
// launch.

#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERFORALL
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

template <typename MappingAttr>
static bool isMappedTo(scf::ForallOp loop) {
  return loop && loop.getRank() == 1 && loop.isNormalized() &&
         loop.getOutputs().empty() && loop.getMapping() &&
         isa<MappingAttr>(*loop.getMappingAttr().begin());
}

static LogicalResult lower(scf::ForallOp ctas) {
  auto body = ctas.getBody()->without_terminator();
  auto threads = llvm::hasSingleElement(body)
                     ? dyn_cast<scf::ForallOp>(*body.begin())
                     : scf::ForallOp();
  if (!isMappedTo<gpu::GPUBlockMappingAttr>(ctas) ||
      !isMappedTo<gpu::GPUThreadMappingAttr>(threads))
    return ctas.emitOpError(
        "must count CTAs from 0 in one dimension, on memrefs, and hold nothing "
        "but such a loop over their threads");
  int64_t count = threads.getStaticUpperBound().front();
  if (failed(LaunchThreadsOp::verifyThreads(count, threads)))
    return failure();

  Emitter emitter(ctas);
  Int grid = emitter.of(getValueOrCreateConstantIndexOp(
      emitter, ctas.getLoc(), ctas.getMixedUpperBound().front()));
  auto launch =
      LaunchThreadsOp::create(emitter, grid.toI32(), count, /*shared_bytes=*/0);
  emitter.createBlock(&launch.getRegion());
  awaitPreviousKernel(emitter);
  ctas.getInductionVar(0).replaceAllUsesWith(getCta(emitter).toIndex());
  Value thread = getThread(emitter).toIndex();
  threads.getTerminator().erase();
  IRRewriter(emitter).mergeBlocks(threads.getBody(), launch.getBody(), thread);
  ctas.erase();
  return success();
}

namespace {
struct LowerForall : fp8gemm::impl::LowerForallBase<LowerForall> {
  LogicalResult runStep() override { return lowerEach<scf::ForallOp>(lower); }
};
} // namespace
