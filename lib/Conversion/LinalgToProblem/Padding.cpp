// A consumer of a grouped matmul also maps the rows of no group, which an
// epilogue never sees.

#include "Padding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {

/// Whether constant folding gives +0 for elements of 0, whatever the inputs.
static bool keepsZeros(ArrayRef<Value> elements, Value mapped) {
  DenseMap<Value, Attribute> constants;
  for (Value element : elements)
    constants[element] = FloatAttr::get(element.getType(), 0);
  for (Operation &op : *mapped.getParentBlock()) {
    SmallVector<OpFoldResult> results;
    auto operands = llvm::map_to_vector(
        op.getOperands(), [&](Value value) { return constants.lookup(value); });
    // A folder may rewrite its op, and these constants hold only for padding.
    OwningOpRef<Operation *> copy = op.clone();
    if (failed(copy.get()->fold(operands, results)))
      continue;
    for (auto [value, result] : llvm::zip(op.getResults(), results))
      constants.try_emplace(value, isa<Value>(result)
                                       ? constants.lookup(cast<Value>(result))
                                       : cast<Attribute>(result));
  }
  Attribute zero = constants.lookup(mapped);
  return zero && matchPattern(zero, m_PosZeroFloat());
}

/// Whether undefined elements leave `mapped` undefined, as poison would. A
/// `select` that masks them out gives it a value.
static bool staysUndefined(ArrayRef<Value> elements, Value mapped) {
  DenseSet<Value> undefined(llvm::from_range, elements);
  auto isUndefined = [&](Value value) { return undefined.contains(value); };
  for (Operation &op : *mapped.getParentBlock()) {
    auto select = dyn_cast<arith::SelectOp>(op);
    if (select ? isUndefined(select.getCondition()) ||
                     llvm::all_of(op.getOperands().drop_front(), isUndefined)
               : llvm::any_of(op.getOperands(), isUndefined))
      undefined.insert_range(op.getResults());
  }
  return isUndefined(mapped);
}

bool agreesOnPadding(MatmulOpInterface matmul, ArrayRef<Value> elements,
                     Value mapped, bool quantizes) {
  if (!matmul.getGrouping() || !matmul.getGrouping().isAlongM())
    return true;
  if (matmul.getZeroPadding())
    return !quantizes && keepsZeros(elements, mapped);
  return matmul.getD().getDefiningOp<tensor::EmptyOp>() &&
         staysUndefined(elements, mapped);
}

} // namespace mlir::fp8gemm
