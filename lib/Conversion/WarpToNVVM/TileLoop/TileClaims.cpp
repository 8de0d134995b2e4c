// Claims tiles from a counter that all CTAs share. Which CTA computes a tile
// then varies from run to run, but no bit of the result does.

#include "TileClaims.h"

#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Schedule/Budget.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isClaimer(RoleOp role) {
  return role.getKind() == RoleKind::TileLoader;
}

static bool isInClaimer(Emitter &emitter) {
  return isClaimer(
      emitter.getInsertionBlock()->getParent()->getParentOfType<RoleOp>());
}

/// The previous kernel has the same counter.
static void awaitCounter(Emitter &emitter) {
  if (DependentOp::prefetches(emitter.getInsertionBlock()->getParentOp()))
    awaitPreviousKernel(emitter);
}

FailureOr<TileClaims> TileClaims::create(LaunchOp launch) {
  DenseSet<Operation *> owners;
  int64_t claimers = 0;
  bool repeats = false;
  launch.walk([&](ForEachTileOp loop) {
    if (loop.getPadding())
      return;
    auto role = dyn_cast<RoleOp>(loop->getParentOp());
    repeats |= !role || !owners.insert(role).second;
    claimers += role && isClaimer(role) ? role.getReplicas() : 0;
  });
  if (repeats || claimers != 1)
    return launch.emitOpError(
        "is dynamic, so each role may have one loop over tiles, "
        "and one tile_loader must have it");

  TileClaims claims;
  Emitter emitter(launch);
  claims.counter = CounterOp::create(emitter);
  emitter.setInsertionPoint(*launch.getOps<RoleOp>().begin());
  claims.ring = getClaimsRing(launch.getContext()).create(emitter);
  return claims;
}

Int TileClaims::getNext(Emitter &emitter) const {
  // The loader claims as late as it can: when it has started a tile's last
  // loads, which are still some stages ahead of the consumers.
  if (isInClaimer(emitter)) {
    awaitCounter(emitter);
    Int zero = emitter.i32(0);
    auto claim = [&] {
      return emitter.of(LLVM::AtomicRMWOp::create(
          emitter, LLVM::AtomicBinOp::add, counter, emitter.i32(1),
          LLVM::AtomicOrdering::monotonic, "device"));
    };
    Int earlier =
        emitter.choose(getLane(emitter) == 0, claim, [&] { return zero; });
    Int claimed = broadcast(emitter, earlier, zero) + getCtaCount(emitter);

    auto acquire = AcquireOp::create(emitter, ring);
    WriteNumberOp::create(emitter, claimed, acquire.getBuffers().front());
    CommitOp::create(emitter, acquire.getSlot());
    return claimed;
  }
  auto wait = WaitOp::create(emitter, ring);
  Value number = ReadNumberOp::create(emitter, wait.getBuffers().front());
  ReleaseOp::create(emitter, wait.getSlot());
  return emitter.of(number);
}

void TileClaims::finish(Emitter &emitter, Int excess) const {
  if (!isInClaimer(emitter))
    return;
  awaitCounter(emitter);
  // C CTAs make one claim for each of T tiles, so the last gives C + T - 1.
  Int wasLast = excess == getCtaCount(emitter) - 1;
  emitter.ifThen(wasLast & (getLane(emitter) == 0), [&] {
    LLVM::StoreOp::create(emitter, emitter.i32(0), counter);
  });
}
