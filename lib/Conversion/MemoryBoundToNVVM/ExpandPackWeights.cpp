// Spells out a pack_weights as the work of each thread, which packs one row.

#include "GridEmitter.h"
#include "fp8gemm/Support/Packing.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDPACKWEIGHTS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Few, so that a matrix of few rows still reaches many SMs.
constexpr int64_t kPackThreads = 64;

namespace {
class RowPacker {
public:
  /// `row` is all but the last of an element's indices.
  RowPacker(GridEmitter &emitter, PackWeightsOp op, ArrayRef<Value> row)
      : emitter(emitter), op(op), row(row) {}

  /// For MXFP4, this gives the range of the row's exponents.
  ValueRange packData(Int groups);
  void packScales(Int count, ValueRange range);

private:
  Run at(Value column) const {
    Run run{row, {}};
    run.indices.push_back(column);
    return run;
  }
  Value readExponents(Int first, int64_t count);

  GridEmitter &emitter;
  PackWeightsOp op;
  SmallVector<Value, 3> row;
};
} // namespace

Value RowPacker::readExponents(Int first, int64_t count) {
  Value stored =
      emitter.read(op.getScales(), at(first), count, /*padding=*/1)[0];
  Value bytes = arith::BitcastOp::create(
      emitter, VectorType::get(count, emitter.getI8Type()), stored);
  return arith::ExtUIOp::create(
      emitter, VectorType::get(count, emitter.getI32Type()), bytes);
}

ValueRange RowPacker::packData(Int groups) {
  bool folds = op.getPacking().foldsScales();
  auto packGroup = [&](Int group, ValueRange range) -> SmallVector<Value> {
    Run run = at(group * packed::kWordsPerGroup);
    SmallVector<Value> words = emitter.unpack(
        emitter.read(op.getData(), run, packed::kWordsPerGroup)[0]);
    emitter.write(
        emitter.pack(packed::packGroup(emitter, words, op.isOffset())),
        op.getB(), run);
    if (!folds)
      return {};
    return packed::widenRange(emitter, range, words,
                              emitter.unpack(readExponents(group, 1))[0]);
  };
  SmallVector<Value> range;
  if (folds)
    range = packed::getEmptyRange(emitter);
  Value begin = emitter.i32(0);
  return emitter.loop(begin, groups, emitter.i32(1), range, packGroup);
}

void RowPacker::packScales(Int count, ValueRange range) {
  auto getScale = [&](Int column) -> Value {
    if (!op.getPacking().foldsScales())
      return emitter.read(op.getScales(), at(column), 1)[0];
    Value exponents = readExponents(column * packed::kGroupsPerScaleWord,
                                    packed::kGroupsPerScaleWord);
    return emitter.pack(
        packed::packExponents(emitter, range, emitter.unpack(exponents)));
  };
  Value begin = emitter.i32(0);
  emitter.loop(begin, count, emitter.i32(1), {}, [&](Int column, ValueRange) {
    emitter.write(getScale(column), op.getBScales(), at(column));
    return SmallVector<Value>();
  });
}

static void expandPackWeights(PackWeightsOp op) {
  GridEmitter emitter(op);
  int64_t last = cast<ShapedType>(op.getB().getType()).getRank() - 1;
  Int rows = emitter.size(op.getB(), last - 1).toI32();
  Int groups = emitter.size(op.getB(), last).toI32() / packed::kWordsPerGroup;
  Int scales = emitter.size(op.getBScales(), last).toI32();
  Int down = rows.ceilDiv(kPackThreads), ctas = down.toI64();
  if (last == 2)
    ctas = ctas * emitter.size(op.getB(), 0);
  emitter.grid(ctas, kPackThreads, [&](Int cta, Int thread) {
    Int row = cta % down * kPackThreads + thread;
    SmallVector<Value> indices{row};
    if (last == 2)
      indices.insert(indices.begin(), cta / down);
    emitter.ifThen(row < rows, [&] {
      RowPacker packer(emitter, op, indices);
      packer.packScales(scales, packer.packData(groups));
    });
  });
}

namespace {
struct ExpandPackWeights
    : fp8gemm::impl::ExpandPackWeightsBase<ExpandPackWeights> {
  LogicalResult runStep() override {
    return expandEach<PackWeightsOp>(getOperation(), expandPackWeights);
  }
};
} // namespace
