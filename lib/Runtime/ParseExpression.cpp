// Reads a launch plan's expressions from JSON.

#include "Parsing.h"

namespace fp8gemm::runtime {

using Op = Expression::Op;

/// Parsing and evaluation recurse, and must not run out of stack.
constexpr unsigned kMaxDepth = 200;

namespace {
struct Operator {
  const char *name;
  Op op;
  size_t operandCount;
};
} // namespace

constexpr Operator kOperators[] = {
    {"size", Op::Size, 2},       {"stride", Op::Stride, 2}, {"sms", Op::Sms, 0},
    {"select", Op::Select, 3},   {"add", Op::Add, 2},       {"sub", Op::Sub, 2},
    {"mul", Op::Mul, 2},         {"div", Op::Div, 2},       {"rem", Op::Rem, 2},
    {"ceildiv", Op::CeilDiv, 2}, {"min", Op::Min, 2},       {"max", Op::Max, 2},
    {"and", Op::And, 2},         {"or", Op::Or, 2},         {"xor", Op::Xor, 2},
    {"eq", Op::Eq, 2},           {"ne", Op::Ne, 2},         {"lt", Op::Lt, 2},
    {"le", Op::Le, 2},           {"gt", Op::Gt, 2},         {"ge", Op::Ge, 2}};

static const Operator &parseOperator(const JsonField &field) {
  std::string name = field.getString();
  for (const Operator &candidate : kOperators)
    if (name == candidate.name)
      return candidate;
  field.refuse("is the unknown operator '", name, "'");
}

static Expression parseNested(const JsonField &field,
                              const std::vector<Argument> &arguments,
                              unsigned depth) {
  Expression expression;
  if (!field.isList()) {
    expression.constant = field.getInteger();
    return expression;
  }
  if (depth == kMaxDepth)
    refuseArtifact("an expression is nested more than ", kMaxDepth, " deep");

  std::vector<JsonField> items = field.getList(1);
  const Operator &head = parseOperator(items[0]);
  if (items.size() != head.operandCount + 1)
    field.refuse("gives '", head.name, "' ", items.size() - 1,
                 " operands instead of ", head.operandCount);

  expression.op = head.op;
  if (head.op == Op::Size || head.op == Op::Stride) {
    expression.argument = items[1].getIndex(arguments.size());
    expression.dimension =
        items[2].getIndex(arguments[expression.argument].shape.size());
    return expression;
  }
  for (size_t index = 1; index < items.size(); ++index)
    expression.operands.push_back(
        parseNested(items[index], arguments, depth + 1));
  return expression;
}

Expression parseExpression(const JsonField &field,
                           const std::vector<Argument> &arguments) {
  return parseNested(field, arguments, 0);
}

} // namespace fp8gemm::runtime
