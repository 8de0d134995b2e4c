// Converts a thread's vectors of floats two elements at a time.

#include "../Fp8Pairs.h"
#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CONVERTPAIRS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// LLVM has no FP8.
static void roundToFp8(arith::TruncFOp op) {
  // What is left is refused along with all else that has no instruction.
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getRank() != 1 || type.getNumElements() % 2 != 0 ||
      !isFp8(type.getElementType()) ||
      !getElementTypeOrSelf(op.getIn()).isF32() || op.getRoundingmode())
    return;

  GridEmitter emitter(op);
  Value pairs = emitter.pack(roundPairsToFp8(
      emitter, emitter.unpack(op.getIn()), type.getElementType()));
  Value bytes = vector::BitCastOp::create(
      emitter, type.clone(emitter.getI8Type()), pairs);
  // This cancels against the cast of whatever stores it.
  op.replaceAllUsesWith(Value(arith::BitcastOp::create(emitter, type, bytes)));
  op.erase();
}

/// BF16 is the upper half of FP32. LLVM would give each element a register of
/// its own as soon as it is loaded, and then shift that.
static void extendBf16(arith::ExtFOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getRank() != 1 || type.getNumElements() % 2 != 0 ||
      !type.getElementType().isF32() ||
      !getElementTypeOrSelf(op.getIn()).isBF16())
    return;

  constexpr int64_t kHalf = 16;
  GridEmitter emitter(op);
  Value pairs = vector::BitCastOp::create(
      emitter, VectorType::get(type.getNumElements() / 2, emitter.getI32Type()),
      op.getIn());
  SmallVector<Value> words;
  for (Value pair : emitter.unpack(pairs)) {
    words.push_back(arith::ShLIOp::create(emitter, pair, emitter.i32(kHalf)));
    words.push_back(emitter.of(pair) & -(int64_t{1} << kHalf));
  }
  op.replaceAllUsesWith(
      Value(arith::BitcastOp::create(emitter, type, emitter.pack(words))));
  op.erase();
}

namespace {
struct ConvertPairs : fp8gemm::impl::ConvertPairsBase<ConvertPairs> {
  void runOnOperation() override {
    getOperation().walk([](LaunchThreadsOp launch) {
      launch.walk(roundToFp8);
      launch.walk(extendBf16);
    });
  }
};
} // namespace
