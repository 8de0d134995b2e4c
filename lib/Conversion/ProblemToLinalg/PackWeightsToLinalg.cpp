// Packing 4-bit weights, in upstream dialects.

#include "ToLinalg.h"
#include "fp8gemm/Support/Packing.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The words of a group of the row that `at` lies in.
static SmallVector<Value> readGroup(TensorEmitter &emitter, Value data,
                                    Position at, Int group) {
  SmallVector<Value> words;
  for (int64_t i = 0; i < packed::kWordsPerGroup; ++i) {
    at.back() = group * packed::kWordsPerGroup + i;
    words.push_back(emitter.extract(data, at));
  }
  return words;
}

static Value packWord(TensorEmitter &emitter, PackWeightsOp op,
                      const Position &at) {
  SmallVector<Value> words = packed::packGroup(
      emitter,
      readGroup(emitter, op.getData(), at, at.back() / packed::kWordsPerGroup),
      op.isOffset());
  Int position = at.back() % packed::kWordsPerGroup,
      word = emitter.of(words[0]);
  for (int64_t i = 1; i < packed::kWordsPerGroup; ++i)
    word = emitter.of(words[i]).where(position == i, word);
  return word;
}

/// Past the end of the row, it is the one that the kernel pads with: that of 1.
static Value readExponent(TensorEmitter &emitter, Value scales, Position at,
                          Int group) {
  constexpr int64_t kOne = 127;
  Int last = emitter.dim(scales, -1) - 1;
  at.back() = group.min(last);
  Value byte = arith::BitcastOp::create(emitter, emitter.getI8Type(),
                                        emitter.extract(scales, at));
  Int exponent =
      emitter.of(arith::ExtUIOp::create(emitter, emitter.getI32Type(), byte));
  return exponent.where(group <= last, kOne);
}

static Value packScaleWord(TensorEmitter &emitter, PackWeightsOp op,
                           const Position &at) {
  auto addGroup = [&](Int group, ValueRange range) {
    SmallVector<Value> words = readGroup(emitter, op.getData(), at, group);
    return packed::widenRange(emitter, range, words,
                              readExponent(emitter, op.getScales(), at, group));
  };
  Int zero = emitter.index(0), groups = emitter.dim(op.getScales(), -1);
  ValueRange range =
      emitter.forEach(zero, groups, packed::getEmptyRange(emitter), addGroup);
  SmallVector<Value> exponents;
  for (int64_t i = 0; i < packed::kGroupsPerScaleWord; ++i)
    exponents.push_back(
        readExponent(emitter, op.getScales(), at,
                     at.back() * packed::kGroupsPerScaleWord + i));
  return packed::packExponents(emitter, range, exponents);
}

SmallVector<Value> mlir::fp8gemm::toLinalg(TensorEmitter &emitter,
                                           PackWeightsOp op) {
  Value b =
      emitter.generate(op.getB(), {}, [&](const Position &at, ValueRange) {
        return packWord(emitter, op, at);
      });
  return {b, emitter.generate(
                 op.getBScales(), {}, [&](const Position &at, ValueRange) {
                   return op.getPacking().foldsScales()
                              ? packScaleWord(emitter, op, at)
                              : emitter.extract(op.getScales(), at);
                 })};
}
