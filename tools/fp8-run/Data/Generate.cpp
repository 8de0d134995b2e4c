// Fills operands one scale block at a time.

#include "Data/Generate.h"

#include "Data/FloatFormat.h"
#include "Data/PackedWeights.h"
#include "Data/Parallel.h"

namespace fp8gemm::tools {
namespace {

// kPromotionDepth products of such integers sum exactly in the tensor core's 14
// bits, and with such scales the FP32 accumulator is exact too.
constexpr int64_t kMaxInteger = 4;
constexpr int64_t kMaxScaleExponent = 2;

/// The live elements that share one scale.
struct Block {
  int64_t group;
  std::vector<int64_t> rows;
  int64_t columnBegin;
  int64_t columnEnd;

  template <typename Visit>
  void forEachIndex(const Visit &visit) const {
    for (int64_t row : rows)
      for (int64_t column = columnBegin; column < columnEnd; ++column)
        visit(Index{group, row, column});
  }
};

/// Returns the block's scale.
double fillWithIntegers(HostTensor &data, const Block &block, Random random) {
  block.forEachIndex([&](Index index) {
    data.set(index, random.nextInteger(-kMaxInteger, kMaxInteger));
  });
  return std::ldexp(1,
                    random.nextInteger(-kMaxScaleExponent, kMaxScaleExponent));
}

/// Returns the scale that takes the block's largest element to the type's.
double fillWithNormals(HostTensor &data, const Block &block, bool powerOfTwo,
                       Random random) {
  // A block may be a whole tensor, so draw it twice rather than keep it.
  Random replay = random;
  float largest = 1e-4F;
  block.forEachIndex([&](Index) {
    largest = std::max(largest, std::abs(random.nextNormal()));
  });
  float scale = largest / FloatFormat::get(data.getType()).getMax();
  if (powerOfTwo)
    scale = std::exp2(std::ceil(std::log2(scale)));
  block.forEachIndex(
      [&](Index index) { data.set(index, replay.nextNormal() / scale); });
  return scale;
}

} // namespace

void generateOperand(const runtime::ScaledOperand &operand, HostTensor &data,
                     HostTensor &scales, const std::vector<bool> &liveRows,
                     bool exact, double gain, Random random) {
  if (operand.packing)
    return generatePacked(operand, data, scales, exact, gain, random);
  const Index &extent = data.getExtent();
  const Index &blocks = scales.getExtent();
  int64_t height = operand.blockRows.value_or(extent.row);
  int64_t width = operand.blockColumns.value_or(extent.column);
  bool powerOfTwo = scales.getType() == FP8GEMM_TYPE_F8E8M0FNU;

  parallelFor(blocks.group * blocks.row, [&](int64_t stripe) {
    Index scale = {stripe / blocks.row, stripe % blocks.row, 0};
    Block block = {scale.group, {}, 0, 0};
    int64_t rowEnd = std::min((scale.row + 1) * height, extent.row);
    for (int64_t row = scale.row * height; row < rowEnd; ++row)
      if (liveRows[block.group * extent.row + row])
        block.rows.push_back(row);
    if (block.rows.empty())
      return;

    for (; scale.column < blocks.column; ++scale.column) {
      block.columnBegin = scale.column * width;
      block.columnEnd = std::min(block.columnBegin + width, extent.column);
      Random forBlock = random.fork(stripe * blocks.column + scale.column);
      scales.set(scale, gain * (exact ? fillWithIntegers(data, block, forBlock)
                                      : fillWithNormals(data, block, powerOfTwo,
                                                        forBlock)));
    }
  });
}

void generateUnquantized(HostTensor &x, std::optional<int64_t> width,
                         bool exact, Random random) {
  // The largest number of either FP8 type is 7 times a power of two.
  constexpr double kExactAmax = 7;
  const Index &extent = x.getExtent();
  parallelFor(extent.row, [&](int64_t row) {
    Random own = random.fork(row);
    double scale = 1;
    for (int64_t column = 0; column < extent.column; ++column) {
      bool startsBlock = column % width.value_or(extent.column) == 0;
      if (startsBlock)
        scale = std::ldexp(1, own.nextInteger(-1, 1));
      double value = !exact ? own.nextNormal()
                     : startsBlock
                         ? kExactAmax
                         : double(own.nextInteger(-kMaxInteger, kMaxInteger));
      x.set({0, row, column}, value * scale);
    }
  });
}

double getGainForEpilogue(int64_t depth, bool exact) {
  constexpr double kWantedDeviation = 2;
  // The mean square of a small integer times its scale.
  constexpr double kExactVariance = 28;
  double deviation =
      std::sqrt(std::max<int64_t>(depth, 1)) * (exact ? kExactVariance : 1);
  return std::exp2(std::round(std::log2(kWantedDeviation / deviation)));
}

double drawInput(bool positive, bool exact, Random random) {
  double value = random.nextNormal();
  // Well away from 1, which could go missing unseen.
  if (positive)
    value = 1.5 + std::abs(value);
  return exact ? std::rint(value * 4) / 4 : value;
}

void generateAddend(HostTensor &destination, int64_t depth, bool exact,
                    Random random) {
  const Index &extent = destination.getExtent();
  double deviation = std::sqrt(std::max<int64_t>(depth, 1));
  parallelFor(extent.group * extent.row, [&](int64_t row) {
    Random forRow = random.fork(row);
    for (int64_t column = 0; column < extent.column; ++column) {
      double value = forRow.nextNormal() * deviation;
      destination.set({row / extent.row, row % extent.row, column},
                      exact ? std::rint(value) : value);
    }
  });
}

} // namespace fp8gemm::tools
