// Sends each warp to its role. The consumers come first, since a warpgroup must
// start at a multiple of four warps; the other roles share the last warpgroup.

#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERROLES
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static void inlineRole(Emitter &emitter, RoleOp role, Int warpInRole) {
  Int replica = role.getReplicas() == 1
                    ? emitter.i32(0)
                    : warpInRole / role.getWarpsPerReplica();
  IRRewriter(role.getContext())
      .inlineBlockBefore(role.getBody(), emitter.getInsertionBlock(),
                         emitter.getInsertionPoint(), Value(replica));
}

static void dispatchWarps(Emitter &emitter, ArrayRef<RoleOp> roles, Int warp,
                          int64_t firstWarp) {
  if (roles.empty())
    return;
  RoleOp role = roles.front();
  int64_t end = firstWarp + role.getWarpCount();
  emitter.ifThen(
      warp < end, [&] { inlineRole(emitter, role, warp - firstWarp); },
      [&] { dispatchWarps(emitter, roles.drop_front(), warp, end); });
}

/// Hides the fetch of the tensor maps behind the set-up of the barriers.
static void prefetchTensorMaps(LaunchOp launch, int64_t thread) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getRegion(), captured);
  Emitter emitter(launch);
  emitter.setInsertionPointToStart(launch.getBody());
  emitter.ifThen(getThread(emitter) == thread, [&] {
    for (Value value : captured)
      if (isa<nvgpu::TensorMapDescriptorType>(value.getType()))
        nvgpu::TmaPrefetchOp::create(emitter, value, Value());
  });
}

static LogicalResult lowerRoles(LaunchOp launch, bool isInChain) {
  auto roles = llvm::to_vector(launch.getOps<RoleOp>());
  auto consumer = llvm::find_if(roles, std::mem_fn(&RoleOp::isConsumer));
  std::rotate(roles.begin(), consumer, std::next(consumer));
  int64_t consumerWarps = roles.front().getWarpCount();
  prefetchTensorMaps(launch, consumerWarps * chip::kWarpSize);
  launch.walk([&](ClusterRankOp op) {
    Emitter emitter(op);
    op.replaceAllUsesWith(Value(
        getRankInCluster(emitter, launch.getSchedule().getClusterSize())));
    op.erase();
  });

  // Even group metadata may come from the previous kernel, unless the launch
  // says otherwise. Gathered rows do, whichever loader copies them.
  Emitter emitter(launch);
  bool prefetches = DependentOp::prefetches(launch) &&
                    !launch->hasAttr(Fp8gemmDialect::kGathersAttrName);
  for (RoleOp role : roles) {
    emitter.setInsertionPointToStart(role.getBody());
    if (prefetches && role.getKind() != RoleKind::TileLoader)
      awaitPreviousKernel(emitter);
  }
  emitter.setInsertionPointToEnd(launch.getBody());
  // CTAs that start early go wherever there is room, and then lie unevenly.
  // That pays only in a chain of launches that was planned for it.
  if (!prefetches)
    awaitPreviousKernel(emitter, /*admitsNext=*/isInChain);

  RegisterSplit registers = RegisterSplit::get(launch);
  auto reallocate = [&](int64_t count, NVVM::SetMaxRegisterAction action) {
    if (registers.needsReallocation)
      NVVM::SetMaxRegisterOp::create(emitter, count, action);
  };
  // The broadcast lets ptxas keep what depends on the warp, such as WGMMA's
  // descriptors, in uniform registers.
  Int warp = getThread(emitter) / chip::kWarpSize;
  warp = broadcast(emitter, warp, emitter.i32(0));
  emitter.ifThen(
      warp < consumerWarps,
      [&] {
        reallocate(registers.consumer, NVVM::SetMaxRegisterAction::increase);
        inlineRole(emitter, roles.front(), warp);
      },
      [&] {
        reallocate(registers.other, NVVM::SetMaxRegisterAction::decrease);
        dispatchWarps(emitter, ArrayRef(roles).drop_front(), warp,
                      consumerWarps);
      });

  for (RoleOp role : roles)
    role.erase();
  launch.setThreads((consumerWarps + chip::kWarpsPerWarpgroup) *
                    chip::kWarpSize);
  return success();
}

namespace {
struct LowerRoles : fp8gemm::impl::LowerRolesBase<LowerRoles> {
  LogicalResult runStep() override {
    bool isInChain = contains<DependentOp>(getOperation());
    return lowerEach<LaunchOp>(
        [&](LaunchOp launch) { return lowerRoles(launch, isInChain); });
  }
};
} // namespace
