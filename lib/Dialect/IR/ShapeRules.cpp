// The rules that the sizes of a matmul's operands obey.

#include "fp8gemm/Dialect/IR/ShapeRules.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct Operands {
  explicit Operands(MatmulOpInterface op)
      : a{op.getA(), "a"}, aScales{op.getAScales(), "a_scales"},
        b{op.getB(), "b"}, bScales{op.getBScales(), "b_scales"},
        groups{op.getGroups(), "groups"}, d{op.getD(), "d"},
        dScales{op.getDScales(), "d_scales"} {
    if (auto expert = dyn_cast<ExpertMatmulOpInterface>(*op)) {
      groups = {expert.getIds(), "ids"};
      weights = {expert.getWeights(), "weights"};
      addend = {expert.getAddend(), "addend"};
    }
    for (auto [position, input] : llvm::enumerate(op.getInputs()))
      inputs.push_back({input, StringAttr::get(op.getContext(),
                                               "input_" + Twine(position))});
  }

  NamedOperand a, aScales, b, bScales, groups, d, dScales, weights, addend;
  SmallVector<NamedOperand> inputs;
};
} // namespace

Extent mlir::fp8gemm::getRows(NamedOperand operand) {
  return {operand, operand.getType().getRank() - 2};
}

Extent mlir::fp8gemm::getColumns(NamedOperand operand) {
  return {operand, operand.getType().getRank() - 1};
}

bool mlir::fp8gemm::isFlat(MatmulOpInterface op) {
  return op.getGrouping() && op.getGrouping().getKind() == GroupingKind::KFlat;
}

static std::string describe(Extent extent) {
  return llvm::formatv("dimension {0} of {1}", extent.dimension,
                       extent.operand.name);
}

std::string ShapeRule::describe() const {
  if (ShapedType::isDynamic(block))
    return ::describe(extent) + " must be 1, as one scale spans " +
           ::describe(source);
  if (block != 1 && block == multiple)
    return llvm::formatv("{0} must be a multiple of {1}", ::describe(extent),
                         block);
  std::string text = ::describe(extent) + " must equal " + ::describe(source);
  if (multiple != 1)
    text += llvm::formatv(" times {0}", multiple);
  if (block != 1)
    text += llvm::formatv(" divided by {0} and rounded up", block);
  return text;
}

std::string SizeLimit::describe() const {
  return llvm::formatv("{0} must be from {1} to {2}", ::describe(extent), least,
                       most);
}

SmallVector<NamedOperand>
mlir::fp8gemm::getNamedOperands(MatmulOpInterface op) {
  Operands operands(op);
  SmallVector<NamedOperand> list{
      operands.a,      operands.aScales, operands.b,     operands.bScales,
      operands.groups, operands.weights, operands.addend};
  list.append(operands.inputs);
  list.append({operands.d, operands.dScales});
  llvm::erase_if(list, [](NamedOperand operand) { return !operand.value; });
  return list;
}

ProblemExtents mlir::fp8gemm::getProblemExtents(MatmulOpInterface op) {
  Operands operands(op);
  ProblemExtents extents{
      getRows(operands.a),
      op.getGated() ? getColumns(operands.d) : getRows(operands.b),
      getColumns(op.getPacking() ? operands.a : operands.b), std::nullopt};
  if (GroupingAttr grouping = op.getGrouping())
    extents.groups =
        Extent{grouping.getRules().bRank == 3 ? operands.b : operands.d, 0};
  if (isa<ExpertMatmulOpInterface>(*op)) {
    // Both matmuls of a layer have the same ids, and so agree on its tokens.
    extents.m = {operands.groups, 0};
    extents.groups = {operands.b, 0};
  }
  return extents;
}

void mlir::fp8gemm::addScaleRules(SmallVectorImpl<ShapeRule> &rules,
                                  NamedOperand scales, NamedOperand data,
                                  ScalingAttr scaling) {
  if (data.getType().getRank() == 3)
    rules.push_back({{scales, 0}, {data, 0}});
  rules.push_back({getRows(scales), getRows(data), scaling.getRows()});
  rules.push_back({getColumns(scales), getColumns(data), scaling.getColumns()});
}

static void addInputRules(SmallVectorImpl<ShapeRule> &rules, NamedOperand input,
                          InputKind kind, NamedOperand rows,
                          const ProblemExtents &extents) {
  int64_t rank = input.getType().getRank();
  if (kind == InputKind::Row || kind == InputKind::Element) {
    for (int64_t dimension = 0; dimension < rank; ++dimension)
      rules.push_back({{input, dimension}, {rows, dimension}});
    return;
  }
  bool perColumn = kind == InputKind::Column;
  if (perColumn)
    rules.push_back({getColumns(input), extents.n});
  if (extents.groups && rank == (perColumn ? 2 : 1))
    rules.push_back({{input, 0}, *extents.groups});
}

/// The ids say how many tokens there are, and how many choices each has.
static void addExpertRules(SmallVectorImpl<ShapeRule> &rules,
                           const Operands &operands) {
  NamedOperand ids = operands.groups;
  for (NamedOperand rows : {operands.a, operands.d})
    for (int64_t i = 0; i < rows.getType().getRank() - 1; ++i)
      rules.push_back({{rows, i}, {ids, i}});
  for (auto [matrix, like] : {std::pair(operands.weights, ids),
                              std::pair(operands.addend, operands.d)})
    if (matrix.value)
      rules.append({{{matrix, 0}, {like, 0}}, {{matrix, 1}, {like, 1}}});
}

SmallVector<ShapeRule> mlir::fp8gemm::getShapeRules(MatmulOpInterface op) {
  Operands operands(op);
  ProblemExtents extents = getProblemExtents(op);
  auto [m, n, k, groups] = extents;
  SmallVector<ShapeRule> rules{{getColumns(operands.a), k}};
  if (op.getPacking())
    rules = {{k, k, packed::kGroupSize, packed::kGroupSize},
             {getColumns(operands.b), k, packed::kWeightsPerWord}};
  if (isFlat(op))
    rules.push_back({k, k, kKGroupAlignment, kKGroupAlignment});
  bool isExpert = isa<ExpertMatmulOpInterface>(*op);
  if (isExpert)
    addExpertRules(rules, operands);
  else
    rules.push_back({getRows(operands.d), m});
  if (op.getGated())
    rules.push_back({getRows(operands.b), n, /*block=*/1, /*multiple=*/2});
  else
    rules.push_back({getColumns(operands.d), n});
  if (groups && !isExpert) {
    bool perRow = op.getGrouping().getRules().metadata == MetadataPer::Row;
    if (op.getGroups())
      rules.push_back({{operands.groups, 0}, perRow ? m : *groups});
    for (NamedOperand matrices : {operands.a, operands.b, operands.d})
      if (matrices.getType().getRank() == 3 &&
          matrices.name != groups->operand.name)
        rules.push_back({{matrices, 0}, *groups});
  }
  addScaleRules(rules, operands.aScales, operands.a, op.getAScaling());
  addScaleRules(rules, operands.bScales, operands.b, op.getBScaling());
  // Scale blocks count weights, of which a packed B has several in a column.
  rules.back().source = k;
  if (op.getDScales())
    addScaleRules(rules, operands.dScales, operands.d,
                  ScalingAttr::get(op.getContext(), 1, kOutputScaleWidth));
  for (auto [position, input] : llvm::enumerate(operands.inputs))
    addInputRules(rules, input, op.getInputKind(position),
                  isExpert ? operands.groups : operands.d, extents);
  return rules;
}

SmallVector<SizeLimit> mlir::fp8gemm::getSizeLimits(MatmulOpInterface op) {
  auto [m, n, k, groups] = getProblemExtents(op);
  SmallVector<SizeLimit> limits{
      {m, 0, kMaxSize},
      {n, 0, op.getGated() ? kMaxSize / 2 : kMaxSize},
      {k, op.getPacking() ? packed::kGroupSize : 0, kMaxSize}};
  if (isa<BatchMatmulOp>(*op))
    limits.push_back({*groups, 0, kMaxBatch});
  else if (groups)
    limits.push_back({*groups, 1, kMaxGroups});
  if (isa<ExpertMatmulOpInterface>(*op)) {
    limits.front().most = kMaxSize / kMaxChoices;
    limits.push_back({{Operands(op).groups, 1}, 1, kMaxChoices});
  }
  return limits;
}
