// From the host's integer arithmetic to the expressions of a launch plan.

#include "Expressions.h"

#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

Expression mlir::fp8gemm::add(Expression x, Expression y) {
  if (x == 0 || y == 0)
    return x == 0 ? y : x;
  std::optional<int64_t> left = x.getAsInteger(), right = y.getAsInteger();
  if (left && right)
    if (std::optional<int64_t> sum = llvm::checkedAdd(*left, *right))
      return *sum;
  return json::Array{"add", std::move(x), std::move(y)};
}

Expression mlir::fp8gemm::multiply(Expression x, Expression y) {
  if (x == 0 || y == 1)
    return x;
  if (x == 1 || y == 0)
    return y;
  std::optional<int64_t> left = x.getAsInteger(), right = y.getAsInteger();
  if (left && right)
    if (std::optional<int64_t> product = llvm::checkedMul(*left, *right))
      return *product;
  return json::Array{"mul", std::move(x), std::move(y)};
}

void ExpressionWriter::fail(Location loc, const Twine &message) {
  if (!std::exchange(isBroken, true))
    emitError(loc, message);
}

void ExpressionWriter::fail(Operation *op, const Twine &message) {
  if (!std::exchange(isBroken, true))
    op->emitOpError(message);
}

/// Empty if there is none. The runtime's integers are signed. What is divided
/// must not be negative, so every kind of division is alike.
static StringRef getOperator(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](arith::AddIOp) { return "add"; })
      .Case([](arith::SubIOp) { return "sub"; })
      .Case([](arith::MulIOp) { return "mul"; })
      .Case<arith::DivSIOp, arith::DivUIOp>([](auto) { return "div"; })
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return "rem"; })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>(
          [](auto) { return "ceildiv"; })
      .Case([](arith::MinSIOp) { return "min"; })
      .Case([](arith::MaxSIOp) { return "max"; })
      .Case([](arith::AndIOp) { return "and"; })
      .Case([](arith::OrIOp) { return "or"; })
      .Case([](arith::XOrIOp) { return "xor"; })
      .Case([](arith::SelectOp) { return "select"; })
      .Case([](SmCountOp) { return "sms"; })
      .Case([](arith::CmpIOp compare) {
        StringRef name = stringifyCmpIPredicate(compare.getPredicate());
        return name.starts_with("u") ? StringRef() : name.take_back(2);
      })
      .Default(StringRef());
}

/// An expression is a tree, so shared values count each time that they are
/// used.
constexpr int64_t kMaxTerms = 1000;

Expression ExpressionWriter::describe(OpFoldResult integer) {
  auto value = dyn_cast<Value>(integer);
  if (depth == 0)
    terms = 0;
  if (value && ++terms > kMaxTerms)
    fail(value.getLoc(), "an expression of the launch plan has at most " +
                             Twine(kMaxTerms) + " terms");
  if (isBroken)
    return nullptr;
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return value && value.getType().isInteger(1) ? *constant & 1 : *constant;
  llvm::SaveAndRestore nested(depth, depth + 1);
  return describeOperation(value);
}

json::Array ExpressionWriter::describeEach(ValueRange integers) {
  return json::Array(llvm::map_range(
      integers, [&](Value integer) { return describe(integer); }));
}

Expression ExpressionWriter::describeOperation(Value value) {
  if (!value.getType().isIndex() && !value.getType().isInteger(1) &&
      !value.getType().isInteger(32) && !value.getType().isInteger(64)) {
    fail(value.getLoc(), "a launch plan cannot compute on '" +
                             debugString(value.getType()) +
                             "', only on i1, i32, i64 and index");
    return nullptr;
  }

  Operation *op = value.getDefiningOp();
  if (auto dim = dyn_cast_or_null<memref::DimOp>(op);
      dim && isa<MemRefType>(dim.getSource().getType()))
    if (std::optional<int64_t> dimension = dim.getConstantIndex())
      return getSize(dim.getSource(), *dimension);
  if (auto metadata = dyn_cast_or_null<memref::ExtractStridedMetadataOp>(op)) {
    for (auto [dimension, stride] : llvm::enumerate(metadata.getStrides()))
      if (value == stride)
        return getStride(metadata.getSource(), static_cast<int64_t>(dimension));
  }
  // The runtime computes in 64 bits, and checks that a parameter fits.
  if (isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(
          op) &&
      !value.getType().isInteger(1) &&
      !op->getOperand(0).getType().isInteger(1))
    return describe(op->getOperand(0));
  if (isa_and_nonnull<arith::ExtUIOp>(op) &&
      op->getOperand(0).getType().isInteger(1))
    return describe(op->getOperand(0));

  StringRef name = op ? getOperator(op) : StringRef();
  if (name.empty()) {
    fail(value.getLoc(),
         "a launch plan can only do integer arithmetic on the arguments' "
         "sizes and strides, and compares them as signed");
    return nullptr;
  }
  json::Array expression{name};
  for (Value operand : op->getOperands())
    expression.push_back(describe(operand));
  return expression;
}
