// Turns an `scf.forall` over CTAs, around one over their threads, into a
// launch.

#include "Conversion/NVVMCommon/Memory.h"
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

/// Whether `op` allocates an array of i32 in shared memory, that a CTA can
/// hold.
static bool isSharedArray(Operation &op) {
  constexpr int64_t kMostElements = 8192;
  auto alloc = dyn_cast<memref::AllocOp>(op);
  MemRefType type = alloc ? alloc.getType() : MemRefType();
  return type && nvgpu::NVGPUDialect::hasSharedMemoryAddressSpace(type) &&
         type.getRank() == 1 && type.hasStaticShape() &&
         type.getNumElements() <= kMostElements &&
         type.getLayout().isIdentity() && type.getElementType().isInteger(32);
}

static LogicalResult lowerForall(scf::ForallOp ctas) {
  auto body = llvm::make_filter_range(ctas.getBody()->without_terminator(),
                                      std::not_fn(isSharedArray));
  auto threads = llvm::hasSingleElement(body)
                     ? dyn_cast<scf::ForallOp>(*body.begin())
                     : scf::ForallOp();
  if (!isMappedTo<gpu::GPUBlockMappingAttr>(ctas) ||
      !isMappedTo<gpu::GPUThreadMappingAttr>(threads))
    return ctas.emitOpError(
        "must count CTAs from 0 in one dimension, on memrefs, and hold nothing "
        "but such a loop over their threads, and arrays of i32 in shared "
        "memory");
  int64_t count = threads.getStaticUpperBound().front();
  if (failed(LaunchThreadsOp::verifyThreads(count, threads)))
    return failure();

  Emitter emitter(ctas);
  Int grid = emitter.of(getValueOrCreateConstantIndexOp(
      emitter, ctas.getLoc(), ctas.getMixedUpperBound().front()));
  auto launch =
      LaunchThreadsOp::create(emitter, grid.toI32(), count, /*shared_bytes=*/0);
  emitter.createBlock(&launch.getRegion());
  auto dependent = ctas->getParentOfType<DependentOp>();
  bool isConcurrent = dependent && dependent.getConcurrent();
  if (isConcurrent)
    NVVM::GriddepcontrolOp::create(emitter,
                                   NVVM::GridDepActionKind::launch_dependents);
  else
    awaitPreviousKernel(emitter);
  ctas.getInductionVar(0).replaceAllUsesWith(getCta(emitter).toIndex());
  for (memref::AllocOp array : ctas.getOps<memref::AllocOp>()) {
    MemRefType type = array.getType();
    array.replaceAllUsesWith(
        viewShared(emitter, emitter.i32(launch.getSharedBytes()),
                   type.getShape(), type.getElementType()));
    launch.setSharedBytes(launch.getSharedBytes() +
                          type.getNumElements() * sizeof(int32_t));
  }
  Value thread = getThread(emitter).toIndex();
  threads.getTerminator().erase();
  IRRewriter(emitter).mergeBlocks(threads.getBody(), launch.getBody(), thread);
  // The next kernel waits only for this one, so this must end after the last.
  if (isConcurrent)
    NVVM::GriddepcontrolOp::create(emitter, NVVM::GridDepActionKind::wait);
  ctas.erase();
  return success();
}

namespace {
struct LowerForall : fp8gemm::impl::LowerForallBase<LowerForall> {
  LogicalResult runStep() override {
    return lowerEach<scf::ForallOp>(lowerForall);
  }
};
} // namespace
