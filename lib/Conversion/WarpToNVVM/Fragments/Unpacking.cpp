// Expands 4-bit weights to FP8, in the registers from which WGMMA takes A.
//
// `prmt` picks four bytes out of eight, by the low three bits of four nibbles.
// So it looks four weights up at once, in a table of two registers.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"
#include "fp8gemm/Support/Packing.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A thread has weights of two rows, as it has of an accumulator.
constexpr int64_t kRowsPerThread = 2;

namespace {
/// Eight bytes, of which the first is the lowest of `low`.
struct Table {
  Int low, high;
};

/// Four of a word's weights.
struct Quad {
  /// In the low four nibbles.
  Int indices;
  /// In the top bit of each byte.
  Int signs;
};
} // namespace

static Int getBits(Emitter &emitter, uint32_t bits) {
  return emitter.i32(static_cast<int32_t>(bits));
}

static Int lookUp(Emitter &emitter, Table table, Int indices) {
  return emitter.of(NVVM::PermuteOp::create(emitter, emitter.getI32Type(),
                                            table.low, table.high, indices,
                                            NVVM::PermuteMode::DEFAULT));
}

/// E2M1's magnitudes in E5M2, where 0.5 gets the field `exponent`. They are 0,
/// 0.5, 1, 1.5, 2, 3, 4 and 6: each but the first is 4 times that, plus a
/// little.
static Table getScaledMagnitudes(Int exponent) {
  Int low = exponent * 0x04040400 + 0x06040000;
  return {low, exponent * 0x04040404 + 0x0E0C0A08};
}

static Int expandMxfp4(Emitter &emitter, Quad quad, Table magnitudes) {
  Int bytes = lookUp(emitter, magnitudes, quad.indices);
  return bytes | (quad.signs & getBits(emitter, 0x80808080));
}

static Int expandInt4(Emitter &emitter, Quad quad) {
  // In E4M3: 0 to 7, and -8 to -1.
  Table above{getBits(emitter, 0x44403800), getBits(emitter, 0x4E4C4A48)};
  Table below{getBits(emitter, 0xCACCCED0), getBits(emitter, 0xB8C0C4C8)};
  // The top bit of an index has `prmt` fill the byte with its sign.
  Int isNegative =
      lookUp(emitter, {quad.signs, quad.signs}, emitter.i32(0xBA98));
  Int ifNot = lookUp(emitter, above, quad.indices) & (isNegative ^ -1);
  return ifNot | (lookUp(emitter, below, quad.indices) & isNegative);
}

/// For each group, the word of the thread's upper row and that of its lower. A
/// group of a row is 16 bytes, of which `ldmatrix` deals a word to each lane.
static SmallVector<Value> readWords(Emitter &emitter, MmaStartPackedOp op) {
  constexpr int64_t kMostGroups = 2;
  int64_t first = op.getFirst() / packed::kGroupSize;
  int64_t groups = op.getDepth() / packed::kGroupSize;
  int64_t step = std::min(groups, kMostGroups), count = step * kRowsPerThread;

  // Lanes name their rows as they do for `stmatrix`.
  Int thread = getThreadInWarpgroup(emitter);
  Int row = emitter.of(op.getLhsRow()) + layout::getStoreRow(thread, 2);
  Int byte = layout::getStoreByte(thread, 2) * (step - 1);
  Int place =
      layout::getSwizzledOffset(row, byte, op.getLhs().getType().getSwizzle());
  Int start = getSharedAddress(emitter, getSharedOffset(emitter, op.getLhs()));

  auto type = LLVM::LLVMStructType::getLiteral(
      op.getContext(), SmallVector<Type>(count, emitter.getI32Type()));
  auto shape = NVVM::LdStMatrixShapeAttr::get(
      op.getContext(), layout::kBlockSide, layout::kBlockSide);
  SmallVector<Value> words;
  for (int64_t group = first; group < first + groups; group += step) {
    Value pointer =
        toSharedPointer(emitter, start + (place ^ group * chip::kChunkBytes));
    Value loaded = NVVM::LdMatrixOp::create(emitter, type, pointer, count,
                                            NVVM::MMALayout::row, shape,
                                            NVVM::LdStMatrixEltType::B16);
    for (int64_t index = 0; index < count; ++index)
      words.push_back(LLVM::ExtractValueOp::create(emitter, loaded, index));
  }
  return words;
}

/// The word of exponents of each of the thread's rows.
static SmallVector<Int> readExponents(Emitter &emitter, MmaStartPackedOp op) {
  BufferType buffer = op.getExponents().getType();
  Value list = viewShared(emitter, getSharedOffset(emitter, op.getExponents()),
                          buffer.getShape(), buffer.getElementType());
  Int row = emitter.of(op.getLhsRow()) +
            layout::getThreadRow(getThreadInWarpgroup(emitter));
  SmallVector<Int> words;
  for (int64_t i = 0; i < kRowsPerThread; ++i)
    words.push_back(emitter.of(memref::LoadOp::create(
        emitter, list, Value((row + i * layout::kBlockSide).toIndex()))));
  return words;
}

SmallVector<SmallVector<Value, 4>>
mlir::fp8gemm::unpackWeights(Emitter &emitter, MmaStartPackedOp op) {
  SmallVector<Value> words = readWords(emitter, op);
  SmallVector<Int> exponents;
  if (op.getExponents())
    exponents = readExponents(emitter, op);

  SmallVector<SmallVector<Value, 4>> steps(words.size() / kRowsPerThread,
                                           SmallVector<Value, 4>(4));
  int64_t group = op.getFirst() / packed::kGroupSize;
  const Value *next = words.begin();
  for (SmallVector<Value, 4> &registers : steps) {
    for (int64_t row = 0; row < kRowsPerThread; ++row) {
      Int word = emitter.of(*next++), indices = word & packed::kLowBits;
      const Quad quads[] = {{indices, word}, {indices >> 16, word << 4}};
      std::optional<Table> magnitudes;
      if (op.getExponents())
        magnitudes = getScaledMagnitudes(
            packed::getExponent(exponents[row], emitter.i32(group)));
      // WGMMA takes the left half of both rows, and then the right.
      for (auto [half, quad] : llvm::enumerate(quads))
        registers[half * kRowsPerThread + row] =
            magnitudes ? expandMxfp4(emitter, quad, *magnitudes)
                       : expandInt4(emitter, quad);
    }
    ++group;
  }
  return steps;
}
