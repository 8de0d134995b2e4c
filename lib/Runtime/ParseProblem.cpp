// Reads an artifact's `problem`, and checks that the arguments can play the
// parts that it gives them.

#include "Parsing.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>

namespace fp8gemm::runtime {

/// The contiguous layout's alignment, unless the problem states one.
constexpr int64_t kContiguousAlignment = 128;
constexpr int64_t kMaxAlignment = 1 << 20;

static unsigned parsePosition(const JsonField &field,
                              const std::vector<Argument> &arguments,
                              size_t rank,
                              std::initializer_list<Fp8gemmElementType> types) {
  unsigned position = field.getIndex(arguments.size());
  const Argument &argument = arguments[position];
  if (argument.shape.size() != rank)
    field.refuse("names '", argument.name, "', whose rank is not ", rank);
  if (std::find(types.begin(), types.end(), argument.type) == types.end())
    field.refuse("names '", argument.name, "', whose type cannot be ",
                 kElementTypeNames[argument.type]);
  return position;
}

static std::optional<int64_t> parseBlockExtent(const JsonField &field) {
  if (field.isNull())
    return std::nullopt;
  return field.getInteger(1);
}

static Problem::Operand parseOperand(const JsonField &data,
                                     const JsonField &scales,
                                     const JsonField &block,
                                     const std::vector<Argument> &arguments,
                                     size_t rank) {
  std::vector<JsonField> extents = block.getList(2, 2);
  return {parsePosition(data, arguments, rank,
                        {FP8GEMM_TYPE_F8E4M3FN, FP8GEMM_TYPE_F8E5M2}),
          parsePosition(scales, arguments, rank, {FP8GEMM_TYPE_F32}),
          parseBlockExtent(extents[0]), parseBlockExtent(extents[1])};
}

Problem parseProblem(const JsonField &field,
                     const std::vector<Argument> &arguments) {
  Problem problem;
  problem.grouping = field["grouping"].getEnum<Grouping>(kGroupingNames);
  bool grouped = problem.grouping != Grouping::None;
  bool masked = problem.grouping == Grouping::Masked;
  bool kGrouped = problem.grouping == Grouping::KGrouped;

  problem.a = parseOperand(field["a"], field["a_scales"], field["a_block"],
                           arguments, masked ? 3 : 2);
  problem.b = parseOperand(field["b"], field["b_scales"], field["b_block"],
                           arguments, grouped && !kGrouped ? 3 : 2);
  problem.d =
      parsePosition(field["d"], arguments, masked || kGrouped ? 3 : 2,
                    {FP8GEMM_TYPE_BF16, FP8GEMM_TYPE_F16, FP8GEMM_TYPE_F32});
  if (grouped)
    problem.groups =
        parsePosition(field["groups"], arguments, 1, {FP8GEMM_TYPE_I32});

  if (std::optional<JsonField> alignment = field.find("alignment"))
    problem.alignment = alignment->getInteger(1, kMaxAlignment);
  if (problem.grouping == Grouping::Contiguous && problem.alignment == 1)
    problem.alignment = kContiguousAlignment;

  problem.accumulate = field["accumulate"].getBool();
  problem.fastAccum = field["fast_accum"].getBool();
  problem.zeroPadding = field["zero_padding"].getBool();
  return problem;
}

} // namespace fp8gemm::runtime
