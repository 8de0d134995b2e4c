// Makes the host check, before each level 0 op, the rules on its dynamic sizes.

#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_ASSERTSHAPES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

template <typename OpT>
static void assertShapes(OpT op) {
  Emitter host(op);
  auto getSize = [&](Extent extent) {
    return host.size(extent.operand.value, extent.dimension);
  };
  auto require = [&](Value condition, const std::string &message) {
    if (!matchPattern(condition, m_One()))
      cf::AssertOp::create(host, condition, message);
  };
  for (const SizeLimit &limit : getSizeLimits(op)) {
    Int size = getSize(limit.extent);
    Int withinLimit = size <= limit.most;
    if (limit.least > 0)
      withinLimit = withinLimit & (size >= limit.least);
    require(withinLimit, limit.describe());
  }
  for (const ShapeRule &rule : getShapeRules(op)) {
    Int expected =
        ShapedType::isDynamic(rule.block)
            ? host.i64(1)
            : getSize(rule.source).ceilDiv(rule.block) * rule.multiple;
    require(getSize(rule.extent) == expected, rule.describe());
  }
}

static void assertFlatOperandsAreDense(MatmulOpInterface op) {
  if (!isFlat(op))
    return;
  Emitter host(op);
  for (Value operand : {op.getA(), op.getB()}) {
    Int rows = host.size(operand, 0), k = host.size(operand, 1);
    Int isDense = (host.stride(operand, 0) == k) | (rows <= 1) | (k == 0);
    cf::AssertOp::create(host, isDense,
                         "under k_flat, a and b must be contiguous");
  }
}

namespace {
struct AssertShapes : fp8gemm::impl::AssertShapesBase<AssertShapes> {
  LogicalResult runStep() override {
    getOperation().walk(assertShapes<MatmulOpInterface>);
    getOperation().walk(assertShapes<MemoryBoundOpInterface>);
    getOperation().walk(assertFlatOperandsAreDense);
    return success();
  }
};
} // namespace
