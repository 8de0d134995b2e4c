// Records what a function of one matmul computes, before lowering hides it.

#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DESCRIBEPROBLEM
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static Attribute describeBlock(Builder &builder, ScalingAttr scaling) {
  // The launch plan spells "all of them" as null.
  auto describe = [&](int64_t size) -> Attribute {
    if (ShapedType::isDynamic(size))
      return builder.getStringAttr("all");
    return builder.getI64IntegerAttr(size);
  };
  return builder.getArrayAttr(
      {describe(scaling.getRows()), describe(scaling.getColumns())});
}

static void describe(func::FuncOp function, MatmulOpInterface op) {
  if (!op.getEpilogue().empty() || op.getDScales())
    return;
  Builder builder(op);
  NamedAttrList problem;
  SmallVector<std::pair<unsigned, StringRef>> names;
  for (NamedOperand operand : getNamedOperands(op)) {
    auto argument = dyn_cast<BlockArgument>(operand.value);
    if (!argument || argument.getOwner() != &function.front())
      return;
    names.emplace_back(argument.getArgNumber(), operand.name);
    problem.set(operand.name,
                builder.getI64IntegerAttr(argument.getArgNumber()));
  }
  for (auto [position, name] : names)
    if (!function.getArgAttr(position, Fp8gemmDialect::kNameAttrName))
      function.setArgAttr(position, Fp8gemmDialect::kNameAttrName,
                          builder.getStringAttr(name));

  GroupingAttr grouping = op.getGrouping();
  problem.set("grouping",
              builder.getStringAttr(grouping ? stringifyEnum(grouping.getKind())
                                             : "none"));
  problem.set("alignment", builder.getI64IntegerAttr(
                               grouping ? grouping.getAlignment() : 1));
  problem.set("a_block", describeBlock(builder, op.getAScaling()));
  problem.set("b_block", describeBlock(builder, op.getBScaling()));
  problem.set("accumulate", builder.getBoolAttr(op.getAccumulate()));
  problem.set("fast_accum", builder.getBoolAttr(op.getFastAccum()));
  problem.set("zero_padding", builder.getBoolAttr(op.getZeroPadding()));
  function->setAttr(Fp8gemmDialect::kProblemAttrName,
                    problem.getDictionary(function.getContext()));
}

namespace {
struct DescribeProblem : fp8gemm::impl::DescribeProblemBase<DescribeProblem> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    auto body = llvm::make_filter_range(
        function.front().without_terminator(), [](Operation &op) {
          return isa<MatmulOpInterface>(op) || !isOpTriviallyDead(&op);
        });
    if (llvm::hasSingleElement(body))
      if (auto op = dyn_cast<MatmulOpInterface>(*body.begin()))
        describe(function, op);
  }
};
} // namespace
