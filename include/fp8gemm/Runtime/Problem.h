// What an artifact computes, for the tools and the modes that check it.
// docs/artifact.md describes each field.

#ifndef FP8GEMM_RUNTIME_PROBLEM_H
#define FP8GEMM_RUNTIME_PROBLEM_H

#include "fp8gemm/Support/Groupings.h"
#include "fp8gemm/Support/PackedLayout.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::runtime {

using mlir::fp8gemm::Grouping;

enum class WeightFormat : uint8_t { Mxfp4, Int4 };
constexpr std::array<const char *, 2> kWeightFormatNames = {"mxfp4", "int4"};

/// An FP8 tensor, or packed weights, and its scales.
struct ScaledOperand {
  /// Positions among the arguments.
  unsigned data = 0;
  unsigned scales = 0;
  /// The rows and columns that share a scale. No value means all of them.
  std::optional<int64_t> blockRows;
  std::optional<int64_t> blockColumns;
  std::optional<WeightFormat> packing = std::nullopt;

  /// The columns of the operand that an element of its data holds.
  int64_t getColumnsPerElement() const {
    return packing ? mlir::fp8gemm::packed::kWeightsPerWord : 1;
  }
};

/// An FP8 tensor that a kernel writes, and how it chooses the scales.
struct QuantizedResult : ScaledOperand {
  double minAmax = 0;
  bool powerOfTwo = false;
};

struct EpilogueInput {
  enum class Kind : uint8_t { Scalar, Row, Column, Element };

  unsigned argument = 0;
  Kind kind = Kind::Scalar;
};

/// One op of an epilogue. Values are numbered: the accumulators, the inputs,
/// and then one for each step.
struct EpilogueStep {
  /// As MLIR spells them, such as "arith.cmpf olt" and "i1".
  std::string op;
  std::string type;
  std::vector<unsigned> operands{};
  /// Of a constant.
  double value = 0;
  /// Whether the op's flags allow an approximate instruction.
  bool approximate = false;
};

/// A matmul.
struct Problem {
  ScaledOperand a;
  ScaledOperand b;
  unsigned d = 0;
  /// Set if D is FP8.
  std::optional<QuantizedResult> quantized;
  Grouping grouping = Grouping::None;
  /// The metadata's position, if grouped.
  unsigned groups = 0;
  /// Contiguous and offsets groups start on multiples of this many rows.
  int64_t alignment = 1;
  bool accumulate = false;
  bool fastAccum = false;
  bool zeroPadding = false;

  bool gated = false;
  std::vector<EpilogueInput> inputs;
  std::vector<EpilogueStep> steps;
  /// The number of the value that D receives.
  unsigned result = 0;
  /// Whether `zeroPadding` stops where one more group would start.
  bool keepTail = false;

  unsigned countAccumulators() const { return gated ? 2 : 1; }
  bool hasEpilogue() const {
    return gated || !inputs.empty() || !steps.empty();
  }
};

/// An `fp8gemm.quantize`.
struct QuantizeProblem {
  unsigned x = 0;
  std::optional<unsigned> gather;
  std::optional<unsigned> scatter;
  QuantizedResult result;
  bool transpose = false;
  /// Whether the scales are read, and not written.
  bool givenScales = false;
};

/// An expert layer, or one of its matmuls. A position past the arguments names
/// a value that one of its ops hands to the next.
struct LayerProblem {
  /// The positions of each token's choices, and of a table to look them up in.
  unsigned ids = 0;
  std::optional<unsigned> map;
  int64_t firstExpert = 0;
  std::optional<int64_t> totalExperts;

  /// Gives the A of `dispatch`.
  std::optional<QuantizeProblem> quantize;
  /// At least one is set. If both are, the first gives the A of the second.
  std::optional<Problem> dispatch, combine;
  /// Of `combine`.
  std::optional<unsigned> weights, addend;
  bool roundTerms = false;

  const Problem &getFirst() const { return dispatch ? *dispatch : *combine; }
  const Problem &getLast() const { return combine ? *combine : *dispatch; }
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_PROBLEM_H
