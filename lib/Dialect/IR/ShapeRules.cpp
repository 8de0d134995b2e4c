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
        groups{op.getGroups(), "groups"}, d{op.getD(), "d"} {}

  NamedOperand a, aScales, b, bScales, groups, d;
};
} // namespace

static Extent getRows(NamedOperand operand) {
  return {operand, operand.getType().getRank() - 2};
}

static Extent getColumns(NamedOperand operand) {
  return {operand, operand.getType().getRank() - 1};
}

static std::string describe(Extent extent) {
  return llvm::formatv("dimension {0} of {1}", extent.dimension,
                       extent.operand.name);
}

std::string ShapeRule::describe() const {
  if (ShapedType::isDynamic(block))
    return ::describe(extent) + " must be 1, as one scale spans " +
           ::describe(source);
  std::string text = ::describe(extent) + " must equal " + ::describe(source);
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
  SmallVector<NamedOperand> list{operands.a, operands.aScales, operands.b,
                                 operands.bScales};
  if (op.getGrouping())
    list.push_back(operands.groups);
  list.push_back(operands.d);
  return list;
}

ProblemExtents mlir::fp8gemm::getProblemExtents(MatmulOpInterface op) {
  Operands operands(op);
  ProblemExtents extents{getRows(operands.a), getRows(operands.b),
                         getColumns(operands.b), std::nullopt};
  if (GroupingAttr grouping = op.getGrouping())
    extents.groups = Extent{grouping.isAlongM() ? operands.b : operands.d, 0};
  return extents;
}

static void addScaleRules(SmallVectorImpl<ShapeRule> &rules,
                          NamedOperand scales, NamedOperand data,
                          ScalingAttr scaling) {
  if (data.getType().getRank() == 3)
    rules.push_back({{scales, 0}, {data, 0}});
  rules.push_back({getRows(scales), getRows(data), scaling.getRows()});
  rules.push_back({getColumns(scales), getColumns(data), scaling.getColumns()});
}

SmallVector<ShapeRule> mlir::fp8gemm::getShapeRules(MatmulOpInterface op) {
  Operands operands(op);
  auto [m, n, k, groups] = getProblemExtents(op);
  SmallVector<ShapeRule> rules{{getColumns(operands.a), k},
                               {getRows(operands.d), m},
                               {getColumns(operands.d), n}};
  if (groups) {
    GroupingKind kind = op.getGrouping().getKind();
    rules.push_back(
        {{operands.groups, 0}, kind == GroupingKind::Contiguous ? m : *groups});
    if (kind == GroupingKind::Masked)
      rules.append({{{operands.a, 0}, *groups}, {{operands.d, 0}, *groups}});
  }
  addScaleRules(rules, operands.aScales, operands.a, op.getAScaling());
  addScaleRules(rules, operands.bScales, operands.b, op.getBScaling());
  return rules;
}

SmallVector<SizeLimit> mlir::fp8gemm::getSizeLimits(MatmulOpInterface op) {
  auto [m, n, k, groups] = getProblemExtents(op);
  SmallVector<SizeLimit> limits{
      {m, 0, kMaxSize}, {n, 0, kMaxSize}, {k, 0, kMaxSize}};
  if (groups)
    limits.push_back({*groups, 1, kMaxGroups});
  return limits;
}
