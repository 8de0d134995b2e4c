// Converts a thread's vectors of floats two elements at a time.

#include "Conversion/NVVMCommon/Fp8Pairs.h"
#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CONVERTPAIRS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool hasPairs(VectorType type) {
  return type && type.getRank() == 1 && type.getNumElements() % 2 == 0;
}

/// LLVM has no FP8, so `check-kernels` refuses what this leaves.
static LogicalResult roundToFp8(arith::TruncFOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!isFp8(getElementTypeOrSelf(op.getType())))
    return failure();
  if (!hasPairs(type) || !getElementTypeOrSelf(op.getIn()).isF32() ||
      op.getRoundingmode())
    return rewriter.notifyMatchFailure(
        op, "it does not round pairs of f32 to the nearest");

  GridEmitter emitter(op, rewriter);
  Value pairs = emitter.pack(roundPairsToFp8(
      emitter, emitter.unpack(op.getIn()), type.getElementType()));
  Value bytes = vector::BitCastOp::create(
      emitter, type.clone(emitter.getI8Type()), pairs);
  // This cancels against the cast of whatever stores it.
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, type, bytes);
  return success();
}

/// BF16 is the upper half of FP32. LLVM would give each element a register of
/// its own as soon as it is loaded, and then shift that.
static LogicalResult extendBf16(arith::ExtFOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!getElementTypeOrSelf(op.getIn()).isBF16())
    return failure();
  if (!hasPairs(type) || !type.getElementType().isF32())
    return rewriter.notifyMatchFailure(op, "it does not give pairs of f32");

  constexpr int64_t kHalf = 16;
  GridEmitter emitter(op, rewriter);
  Value pairs = vector::BitCastOp::create(
      emitter, VectorType::get(type.getNumElements() / 2, emitter.getI32Type()),
      op.getIn());
  SmallVector<Value> words;
  for (Value pair : emitter.unpack(pairs)) {
    words.push_back(arith::ShLIOp::create(emitter, pair, emitter.i32(kHalf)));
    words.push_back(emitter.of(pair) & -(int64_t{1} << kHalf));
  }
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, type, emitter.pack(words));
  return success();
}

namespace {
struct ConvertPairs : fp8gemm::impl::ConvertPairsBase<ConvertPairs> {
  LogicalResult runStep() override {
    return lowerEach<LaunchThreadsOp>([&](LaunchThreadsOp launch) {
      RewritePatternSet patterns(&getContext());
      patterns.add(roundToFp8).add(extendBf16);
      optimizeWithPatterns(launch, std::move(patterns), "convert-pairs");
      return success();
    });
  }
};
} // namespace
