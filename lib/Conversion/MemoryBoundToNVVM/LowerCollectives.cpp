// Implements reductions and scans over threads. A warp uses shuffles. A CTA
// does so twice, and between the two its warps meet in shared memory.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERCOLLECTIVES
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Combines the values of `size` lanes that are `stride` apart.
static Value reduceLanes(Emitter &emitter, gpu::AllReduceOperation operation,
                         Value value, int64_t size, int64_t stride = 1) {
  // The two enumerations have the same names.
  vector::CombiningKind kind =
      *vector::symbolizeCombiningKind(stringifyEnum(operation));
  for (int64_t distance = stride; distance < size * stride; distance *= 2)
    value = vector::makeArithReduction(emitter, emitter.getLoc(), kind, value,
                                       exchange(emitter, value, distance));
  return value;
}

static int64_t countWarps(Operation *op) {
  return op->getParentOfType<LaunchThreadsOp>().getThreads() / chip::kWarpSize;
}

/// Gives lane i the `value` of the last lane of warp i, and so on cyclically.
static Value gatherWarps(Emitter &emitter, Operation *op, Value value) {
  auto launch = op->getParentOfType<LaunchThreadsOp>();
  int64_t warps = countWarps(op);
  Value slots = viewShared(emitter, emitter.i32(launch.getSharedBytes()), warps,
                           value.getType());
  launch.setSharedBytes(launch.getSharedBytes() + warps * sizeof(int32_t));

  Int lane = getLane(emitter);
  emitter.ifThen(lane == chip::kWarpSize - 1, [&] {
    Value warp = (getThread(emitter) / chip::kWarpSize).toIndex();
    memref::StoreOp::create(emitter, value, slots, warp);
  });
  NVVM::Barrier0Op::create(emitter);
  Value gathered =
      memref::LoadOp::create(emitter, slots, Value((lane % warps).toIndex()));
  // The next iteration overwrites the slots.
  if (op->getParentOfType<LoopLikeOpInterface>())
    NVVM::Barrier0Op::create(emitter);
  return gathered;
}

static SmallVector<Value> lower(Emitter &emitter, gpu::SubgroupReduceOp op) {
  return {reduceLanes(emitter, op.getOp(), op.getValue(),
                      op.getClusterSize().value_or(chip::kWarpSize),
                      op.getClusterStride())};
}

static SmallVector<Value> lower(Emitter &emitter, gpu::AllReduceOp op) {
  Value ofWarp =
      reduceLanes(emitter, *op.getOp(), op.getValue(), chip::kWarpSize);
  return {reduceLanes(emitter, *op.getOp(), gatherWarps(emitter, op, ofWarp),
                      countWarps(op))};
}

static SmallVector<Value> lower(Emitter &emitter, PrefixSumOp op) {
  Int value = emitter.of(op.getValue());
  Int inWarp = scan(emitter, value, &Int::operator+);
  Int ofWarp = emitter.of(gatherWarps(emitter, op, inWarp));
  Int overWarps = scan(emitter, ofWarp, &Int::operator+);
  Int warp = getThread(emitter) / chip::kWarpSize;
  Int earlierWarps = broadcast(emitter, overWarps - ofWarp, warp);
  return {earlierWarps + (inWarp - value),
          broadcast(emitter, overWarps, emitter.i32(countWarps(op) - 1))};
}

static bool isSupported(Operation *op) {
  Type type = op->getOperand(0).getType();
  if (!type.isF32() && !type.isSignlessInteger(32))
    return false;
  if (auto reduce = dyn_cast<gpu::SubgroupReduceOp>(op))
    return int64_t{reduce.getClusterSize().value_or(chip::kWarpSize)} *
               reduce.getClusterStride() <=
           chip::kWarpSize;
  auto reduce = dyn_cast<gpu::AllReduceOp>(op);
  return !reduce || reduce.getOp();
}

template <typename OpT>
static LogicalResult lowerCollective(OpT op, PatternRewriter &rewriter) {
  if (!isSupported(op))
    return rewriter.notifyMatchFailure(
        op, "a collective must combine an f32 or an i32 by a named operation, "
            "over a CTA or within a warp");
  Emitter emitter(op, rewriter);
  rewriter.replaceOp(op, lower(emitter, op));
  return success();
}

static LogicalResult lowerBarrier(gpu::BarrierOp op,
                                  PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<NVVM::Barrier0Op>(op);
  return success();
}

namespace {
struct LowerCollectives
    : fp8gemm::impl::LowerCollectivesBase<LowerCollectives> {
  LogicalResult runStep() override {
    return lowerEach<LaunchThreadsOp>([&](LaunchThreadsOp launch) {
      RewritePatternSet patterns(&getContext());
      patterns.add(lowerCollective<gpu::SubgroupReduceOp>)
          .add(lowerCollective<gpu::AllReduceOp>)
          .add(lowerCollective<PrefixSumOp>)
          .add(lowerBarrier);
      return lowerWithPatterns(launch, std::move(patterns));
    });
  }
};
} // namespace
