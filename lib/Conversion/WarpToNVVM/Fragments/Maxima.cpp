// The largest of each block of a piece: by shuffles along a row, and through
// shared memory down a column.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using layout::kLanesPerRow;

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
    return layout::getRegisterColumn(index) / kOutputScaleWidth *
               chip::kMmaRows +
           layout::getRegisterRow(index);
  };
  auto maxima = reduce(emitter, operands.getValue(), getBlock, 1, kLanesPerRow);
  return llvm::map_to_vector(
      llvm::seq(countRegisters(op.getType())),
      [&](int64_t index) { return maxima[getBlock(index)]; });
}

static int64_t getLayerBytes(BufferType layers) {
  return layers.getBytes() / layers.getShape().front();
}

/// Of the layer of this thread's first column.
static Int getLayerAddress(Emitter &emitter, TypedValue<BufferType> layers) {
  Int start = getSharedAddress(emitter, getSharedOffset(emitter, layers));
  return start + layout::getThreadColumn(getThreadInWarpgroup(emitter)) *
                     getLayerBytes(layers.getType());
}

static void writeColumnMaxima(Emitter &emitter, WriteMaxOp op,
                              FragmentsOf<WriteMaxOp> operands) {
  auto maxima =
      reduce(emitter, operands.getValue(), layout::getRegisterColumn<int64_t>,
             kLanesPerRow, chip::kWarpSize);
  Int warp = emitter.of(op.getRow()) * chip::kWarpsPerWarpgroup +
             getThreadInWarpgroup(emitter) / chip::kWarpSize;
  BufferType layers = op.getBuffer().getType();
  Int entry = getLayerAddress(emitter, op.getBuffer()) +
              warp * layers.getElementBytes();
  emitter.ifThen(getLane(emitter) < kLanesPerRow, [&] {
    for (auto [column, largest] : maxima)
      LLVM::StoreOp::create(
          emitter, largest,
          toSharedPointer(emitter, entry + column * getLayerBytes(layers)));
  });
}

static Fragment readColumnMaxima(Emitter &emitter, ReadMaxOp op,
                                 FragmentsOf<ReadMaxOp>) {
  BufferType layers = op.getBuffer().getType();
  Int first = getLayerAddress(emitter, op.getBuffer());
  int64_t warps = getLayerBytes(layers) / layers.getElementBytes();
  auto layerType = VectorType::get({warps}, layers.getElementType());

  Fragment fragment;
  DenseMap<int64_t, Value> maxima;
  for (int64_t index = 0; index < countRegisters(op.getType()); ++index) {
    int64_t column = layout::getRegisterColumn(index);
    Value &largest = maxima[column];
    if (!largest) {
      Value pointer =
          toSharedPointer(emitter, first + column * getLayerBytes(layers));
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

void mlir::fp8gemm::populateMaximaPatterns(const TypeConverter &types,
                                           RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<BlockMaxOp, findRowMaxima>,
               FragmentPattern<WriteMaxOp, writeColumnMaxima>,
               FragmentPattern<ReadMaxOp, readColumnMaxima>>(
      types, patterns.getContext());
}
