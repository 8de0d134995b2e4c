// What FP8 output needs of fragments: the largest of a block, and rounding.

#include "Fp8Pairs.h"
#include "Fragments.h"
#include "Memory.h"
#include "Threads.h"
#include "fp8gemm/Conversion/Layout.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Lanes that hold parts of the same rows.
constexpr int64_t kLanesPerRow = 4;

static int64_t countRegisters(VectorType piece) {
  return chip::getRegisterCount(piece.getDimSize(1));
}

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

/// Halves `values` until one is left, so that the steps can overlap.
static Value getLargest(Emitter &emitter, Fragment values) {
  while (values.size() > 1) {
    size_t pairs = values.size() / 2, rest = values.size() - pairs;
    for (size_t i = 0; i < pairs; ++i)
      values[i] =
          arith::MaxNumFOp::create(emitter, values[i], values[rest + i]);
    values.resize(rest);
  }
  return values.front();
}

/// For each key of a register: the largest of those with that key, over the
/// lanes that differ from this one in the bits from `firstBit` to before
/// `endBit`.
static llvm::MapVector<int64_t, Value>
reduce(Emitter &emitter, ValueRange fragment,
       function_ref<int64_t(int64_t)> getKey, int64_t firstBit,
       int64_t endBit) {
  llvm::MapVector<int64_t, Fragment> sets;
  for (auto [index, value] : llvm::enumerate(fragment))
    sets[getKey(static_cast<int64_t>(index))].push_back(value);
  llvm::MapVector<int64_t, Value> maxima;
  for (auto &[key, values] : sets) {
    Value largest = getLargest(emitter, values);
    for (int64_t bit = firstBit; bit < endBit; bit *= 2)
      largest = arith::MaxNumFOp::create(emitter, largest,
                                         exchange(emitter, largest, bit));
    maxima[key] = largest;
  }
  return maxima;
}

static Fragment findRowMaxima(Emitter &emitter, BlockMaxOp op,
                              FragmentsOf<BlockMaxOp> operands) {
  auto getBlock = [](int64_t index) {
    return layout::getRegisterColumn(index) / kBlock * chip::kMmaRows +
           layout::getRegisterRow(index);
  };
  auto maxima = reduce(emitter, operands.getValue(), getBlock, 1, kLanesPerRow);
  return llvm::map_to_vector(
      llvm::seq(countRegisters(op.getType())),
      [&](int64_t index) { return maxima[getBlock(index)]; });
}

static int64_t getLayerBytes(BufferType stack) {
  return stack.getBytes() / stack.getShape().front();
}

/// Of the layer of this thread's first column.
static Int getLayerAddress(Emitter &emitter, TypedValue<BufferType> stack) {
  Int start = getSharedAddress(emitter, getSharedOffset(emitter, stack));
  return start + layout::getThreadColumn(getThreadInWarpgroup(emitter)) *
                     getLayerBytes(stack.getType());
}

static void writeColumnMaxima(Emitter &emitter, WriteMaxOp op,
                              FragmentsOf<WriteMaxOp> operands) {
  auto maxima =
      reduce(emitter, operands.getValue(), layout::getRegisterColumn<int64_t>,
             kLanesPerRow, chip::kWarpSize);
  Int warp = emitter.of(op.getRow()) * chip::kWarpsPerWarpgroup +
             getThreadInWarpgroup(emitter) / chip::kWarpSize;
  BufferType stack = op.getBuffer().getType();
  Int entry =
      getLayerAddress(emitter, op.getBuffer()) + warp * stack.getElementBytes();
  emitter.ifThen(getLane(emitter) < kLanesPerRow, [&] {
    for (auto [column, largest] : maxima)
      LLVM::StoreOp::create(
          emitter, largest,
          toSharedPointer(emitter, entry + column * getLayerBytes(stack)));
  });
}

static Fragment readColumnMaxima(Emitter &emitter, ReadMaxOp op,
                                 FragmentsOf<ReadMaxOp>) {
  BufferType stack = op.getBuffer().getType();
  Int first = getLayerAddress(emitter, op.getBuffer());
  int64_t warps = getLayerBytes(stack) / stack.getElementBytes();
  auto layerType = VectorType::get({warps}, stack.getElementType());

  Fragment fragment;
  DenseMap<int64_t, Value> maxima;
  for (int64_t index = 0; index < countRegisters(op.getType()); ++index) {
    int64_t column = layout::getRegisterColumn(index);
    Value &largest = maxima[column];
    if (!largest) {
      Value pointer =
          toSharedPointer(emitter, first + column * getLayerBytes(stack));
      Value layer =
          LLVM::LoadOp::create(emitter, layerType, pointer, chip::kChunkBytes);
      largest = getLargest(
          emitter,
          llvm::map_to_vector(llvm::seq(warps), [&](int64_t warp) -> Value {
            return LLVM::ExtractElementOp::create(emitter, layer,
                                                  emitter.i32(warp));
          }));
    }
    fragment.push_back(largest);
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
               FragmentPattern<BlockMaxOp, findRowMaxima>,
               FragmentPattern<WriteMaxOp, writeColumnMaxima>,
               FragmentPattern<ReadMaxOp, readColumnMaxima>,
               Fp8Pattern<arith::TruncFOp, roundToFp8>,
               Fp8Pattern<arith::ConstantOp, repeatFp8>>(types,
                                                         patterns.getContext());
}
