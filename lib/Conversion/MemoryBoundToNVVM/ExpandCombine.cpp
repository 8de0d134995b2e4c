// Spells out a combine as the work of each thread, which loads a few columns of
// all of a token's rows at once.

#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDCOMBINE
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kCombineThreads = 128;

static void combineColumns(GridEmitter &emitter, CombineOp op, Int rowCount,
                           Int token, Int column, int64_t width) {
  int64_t choices = cast<ShapedType>(op.getRows().getType()).getDimSize(1);
  Run ofToken{{token, emitter.i32(0)}, {}};
  Value rows = emitter.read(op.getRows(), ofToken, choices)[0];
  Type f32 = emitter.getF32Type();
  auto getConstant = [&](float value) -> Value {
    return arith::ConstantOp::create(emitter, emitter.getF32FloatAttr(value));
  };
  Value weights = op.getWeights()
                      ? emitter.read(op.getWeights(), ofToken, choices)[0]
                      : emitter.splat(getConstant(1), choices);
  SmallVector<Run> runs;
  for (Value row : emitter.unpack(rows))
    runs.push_back({{row, column}, emitter.isWithin(row, rowCount)});
  SmallVector<Value> terms = emitter.read(op.getX(), runs, width);

  Run own{{token, column}, {}};
  Value addend =
      op.getAddend() ? emitter.read(op.getAddend(), own, width)[0] : Value();

  Value sum = emitter.splat(getConstant(0), width);
  for (auto [run, term, weight] : llvm::zip_equal(
           runs, terms, emitter.unpack(emitter.convert(weights, f32)))) {
    // A term that is left out reads as zero, but its weight might be NaN.
    // Only adding a negative zero changes no sum's sign.
    Value factor = emitter.splat(
        arith::SelectOp::create(emitter, run.live, weight, getConstant(-0.0F)),
        width);
    sum = math::FmaOp::create(emitter, factor, emitter.convert(term, f32), sum);
  }
  if (addend)
    sum = arith::AddFOp::create(emitter, sum, emitter.convert(addend, f32));
  emitter.write(emitter.convert(sum, getElementTypeOrSelf(op.getD())),
                op.getD(), own);
}

static void expandCombine(CombineOp op) {
  GridEmitter emitter(op);
  int64_t width = getAccessLength(op.getX().getType());
  Int rowCount = emitter.size(op.getX(), 0).toI32();
  Int ctasPerToken =
      emitter.size(op.getD(), 1).ceilDiv(kCombineThreads * width);
  Int ctas = emitter.size(op.getD(), 0) * ctasPerToken;
  ctasPerToken = ctasPerToken.toI32();
  emitter.grid(ctas, kCombineThreads, [&](Int cta, Int thread) {
    Int column = (cta % ctasPerToken * kCombineThreads + thread) * width;
    combineColumns(emitter, op, rowCount, cta / ctasPerToken, column, width);
  });
}

namespace {
struct ExpandCombine : fp8gemm::impl::ExpandCombineBase<ExpandCombine> {
  LogicalResult runStep() override {
    return expandEach<CombineOp>(getOperation(), expandCombine);
  }
};
} // namespace
