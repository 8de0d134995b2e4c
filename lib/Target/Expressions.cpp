// From the host's integer arithmetic to the expressions of a launch plan.

#include "Translation.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

SmallVector<memref::AllocOp>
mlir::fp8gemm::getIntermediates(func::FuncOp host) {
  SmallVector<memref::AllocOp> intermediates;
  host.walk([&](memref::AllocOp alloc) { intermediates.push_back(alloc); });
  return intermediates;
}

FailureOr<int64_t> mlir::fp8gemm::getArgumentPosition(Value memref) {
  memref = skipCasts(memref);
  if (auto alloc = memref.getDefiningOp<memref::AllocOp>()) {
    auto host = alloc->getParentOfType<func::FuncOp>();
    SmallVector<memref::AllocOp> all = getIntermediates(host);
    return host.getNumArguments() + (llvm::find(all, alloc) - all.begin());
  }
  if (memref.getDefiningOp<GatherRowsOp>())
    return emitError(memref.getLoc())
           << "gathered rows have no strides, so a kernel can only load them, "
              "as an operand, as scales or as an input";
  if (isa_and_present<memref::SubViewOp, memref::CollapseShapeOp,
                      memref::ExpandShapeOp>(memref.getDefiningOp()))
    return emitError(memref.getLoc())
           << "a launch plan cannot slice or reshape; pass this view in, such "
              "as [B*S,N] for [B,S,N], or use --fp8gemm-lower-to-host";
  auto argument = dyn_cast<BlockArgument>(memref);
  if (!argument || !isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return emitError(memref.getLoc())
           << "a kernel can use only the function's arguments and what other "
              "kernels write; pass this tensor in";
  return static_cast<int64_t>(argument.getArgNumber());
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

static FailureOr<json::Value> describeLayout(StringRef property, Value memref,
                                             int64_t dimension) {
  if (auto view = memref.getDefiningOp<GatherRowsOp>();
      view && property == "size")
    return dimension == 0
               ? describeLayout(property, view.getOrder(), 0)
               : describeLayout(property, view.getSource(),
                                view.getSource().getType().getRank() - 1);
  FailureOr<int64_t> position = getArgumentPosition(memref);
  if (failed(position))
    return failure();
  return json::Value(json::Array{property, *position, dimension});
}

/// An expression is a tree, so shared values count each time that they are
/// used.
constexpr int64_t kMaxTerms = 1000;

static FailureOr<json::Value> translate(Value value, int64_t &terms) {
  if (++terms > kMaxTerms)
    return emitError(value.getLoc())
           << "an expression of the launch plan has at most " << kMaxTerms
           << " terms";
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return json::Value(value.getType().isInteger(1) ? *constant & 1
                                                    : *constant);

  if (!value.getType().isIndex() && !value.getType().isInteger(1) &&
      !value.getType().isInteger(32) && !value.getType().isInteger(64))
    return emitError(value.getLoc())
           << "a launch plan cannot compute on " << value.getType()
           << ", only on i1, i32, i64 and index";

  Operation *op = value.getDefiningOp();
  if (auto dim = dyn_cast_or_null<memref::DimOp>(op))
    if (std::optional<int64_t> dimension = dim.getConstantIndex())
      return describeLayout("size", dim.getSource(), *dimension);
  if (auto metadata = dyn_cast_or_null<memref::ExtractStridedMetadataOp>(op)) {
    for (auto [dimension, stride] : llvm::enumerate(metadata.getStrides()))
      if (value == stride)
        return describeLayout("stride", metadata.getSource(),
                              static_cast<int64_t>(dimension));
  }
  // The runtime computes in 64 bits, and checks that a parameter fits.
  if (isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(
          op) &&
      !value.getType().isInteger(1) &&
      !op->getOperand(0).getType().isInteger(1))
    return translate(op->getOperand(0), terms);

  StringRef name = op ? getOperator(op) : StringRef();
  if (name.empty())
    return emitError(value.getLoc())
           << "a launch plan can only do integer arithmetic on the arguments' "
              "sizes and strides, and compares them as signed";
  json::Array expression{name};
  for (Value operand : op->getOperands()) {
    FailureOr<json::Value> term = translate(operand, terms);
    if (failed(term))
      return failure();
    expression.push_back(std::move(*term));
  }
  return json::Value(std::move(expression));
}

FailureOr<json::Value> mlir::fp8gemm::translateToExpression(Value value) {
  int64_t terms = 0;
  return translate(value, terms);
}
