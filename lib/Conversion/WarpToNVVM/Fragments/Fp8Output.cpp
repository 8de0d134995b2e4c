// FP8 output: rounding fragments in pairs, and the positions by which columns
// past the end are left out.

#include "Conversion/NVVMCommon/Fp8Pairs.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Fragment number(Emitter &emitter, IotaOp op, FragmentsOf<IotaOp>) {
  bool overRows = op.getAxis() == Axis::Rows;
  Int thread = getThreadInWarpgroup(emitter);
  Int first =
      emitter.of(op.getFirst()) + (overRows ? layout::getThreadRow(thread)
                                            : layout::getThreadColumn(thread));
  Fragment fragment;
  DenseMap<int64_t, Value> positions;
  for (int64_t index = 0; index < countRegisters(op.getType()); ++index) {
    int64_t distance = overRows ? layout::getRegisterRow(index)
                                : layout::getRegisterColumn(index);
    Value &position = positions[distance];
    if (!position)
      position = first + distance;
    fragment.push_back(position);
  }
  return fragment;
}

static Fragment roundToFp8(Emitter &emitter, arith::TruncFOp op,
                           FragmentsOf<arith::TruncFOp> operands) {
  return roundPairsToFp8(emitter, operands.getIn(),
                         getElementTypeOrSelf(op.getType()));
}

static Fragment repeatFp8(Emitter &emitter, arith::ConstantOp op,
                          FragmentsOf<arith::ConstantOp>) {
  APInt byte = cast<SplatElementsAttr>(op.getValue())
                   .getSplatValue<APFloat>()
                   .bitcastToAPInt();
  Value pair =
      emitter.constant(emitter.getI16Type(), byte.concat(byte).getSExtValue());
  return Fragment(countRegisters(cast<VectorType>(op.getType())) / 2, pair);
}

namespace {
/// Takes precedence over the pattern for any elementwise op.
template <typename OpT, auto Emit>
struct Fp8Pattern : FragmentPattern<OpT, Emit> {
  Fp8Pattern(const TypeConverter &types, MLIRContext *context)
      : FragmentPattern<OpT, Emit>(types, context, /*benefit=*/2) {}

  LogicalResult
  matchAndRewrite(OpT op, typename FragmentPattern<OpT, Emit>::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op.getType()).isFloat(8))
      return failure();
    return FragmentPattern<OpT, Emit>::matchAndRewrite(op, adaptor, rewriter);
  }
};
} // namespace

void mlir::fp8gemm::populateQuantizationPatterns(const TypeConverter &types,
                                                 RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<IotaOp, number>,

               Fp8Pattern<arith::TruncFOp, roundToFp8>,
               Fp8Pattern<arith::ConstantOp, repeatFp8>>(types,
                                                         patterns.getContext());
}
