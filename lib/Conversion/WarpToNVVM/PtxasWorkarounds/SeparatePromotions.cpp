// Works round a miscompilation by ptxas 13.0 and by the driver's compiler.
//
// Pieces share the registers of their product. If they also share a scale, and
// the K loop runs at most once, their promotions are the very same instruction,
// `fma(product, scale, 0)`. ptxas can overlook the WGMMA between two of them,
// and give one piece the other's result. So each accumulator starts from a zero
// that ptxas cannot know to be the same as the others.

#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Support/Emitter.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SEPARATEPROMOTIONS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Where `operand` gets its value from in the first iteration of its loops.
static OpOperand *findInitial(OpOperand *operand) {
  while (auto argument = dyn_cast<BlockArgument>(operand->get())) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    OpOperand *initial = loop ? loop.getTiedLoopInit(argument) : nullptr;
    if (!initial)
      break;
    operand = initial;
  }
  return operand;
}

/// The zeros to which the product of `wait` is added.
static SmallVector<OpOperand *> findZeros(Operation *wait) {
  SmallVector<OpOperand *> zeros;
  for (Operation *product : wait->getUsers())
    for (Operation *user : llvm::make_filter_range(
             product->getUsers(), llvm::IsaPred<math::FmaOp, arith::AddFOp>))
      for (OpOperand &operand : user->getOpOperands())
        if (OpOperand *initial = findInitial(&operand);
            matchPattern(initial->get(), m_PosZeroFloat()))
          zeros.push_back(initial);
  return zeros;
}

static LogicalResult separatePromotions(RoleOp role) {
  SmallVector<SmallVector<OpOperand *>> pieces;
  role.walk([&](Operation *op) {
    if (op->hasAttr(Fp8gemmDialect::kProductAttrName))
      if (SmallVector<OpOperand *> zeros = findZeros(op); !zeros.empty())
        pieces.push_back(std::move(zeros));
  });

  // One may stay as it is. Grids have one dimension, so the others are zero
  // too.
  Emitter emitter(role);
  emitter.setInsertionPointToStart(role.getBody());
  for (size_t i = 1; i < pieces.size(); ++i) {
    Int y = emitter.of(NVVM::BlockIdYOp::create(emitter, emitter.getI32Type()));
    Value zero = arith::BitcastOp::create(emitter, emitter.getF32Type(),
                                          y * static_cast<int64_t>(i));
    for (OpOperand *operand : pieces[i])
      operand->set(zero);
  }
  return success();
}

namespace {
struct SeparatePromotions
    : fp8gemm::impl::SeparatePromotionsBase<SeparatePromotions> {
  LogicalResult runStep() override {
    return lowerEach<RoleOp>(separatePromotions);
  }
};
} // namespace
