// From the host's integers and memrefs to the expressions of a launch plan.

#ifndef FP8GEMM_LIB_TARGET_EXPRESSIONS_H
#define FP8GEMM_LIB_TARGET_EXPRESSIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/JSON.h"

namespace mlir::fp8gemm {

using Expression = llvm::json::Value;

// These fold what is constant.
Expression add(Expression x, Expression y);
Expression multiply(Expression x, Expression y);

/// The memory that `memref` is a view of, or itself.
Value getRoot(Value memref);

/// The plan knows a tensor of more dimensions than the runtime takes with its
/// leading ones merged. This is how many the first then stands for.
int64_t countMerged(Value memref);

/// After an error it goes on with nulls, and reports nothing more.
class ExpressionWriter {
public:
  explicit ExpressionWriter(func::FuncOp host);

  /// What the plan's positions name: the function's arguments, the buffers that
  /// it returns, and then its other buffers and its constants.
  ArrayRef<Value> getTensors() const { return tensors.getArrayRef(); }
  /// How many of those the caller supplies.
  size_t countArguments() const { return argumentCount; }
  /// Of the memory that `memref` is a view of.
  int64_t getPosition(Value memref);

  /// An integer that the host computes from the arguments' sizes and strides.
  Expression describe(OpFoldResult integer);
  llvm::json::Array describeEach(ValueRange integers);

  // In elements. The offset is from the start of the root.
  Expression getSize(Value memref, int64_t dimension);
  Expression getStride(Value memref, int64_t dimension);
  Expression getOffset(Value memref);
  /// The product of the sizes from dimension `first` to before `end`.
  Expression multiplySizes(Value memref, int64_t first, int64_t end);

  void fail(Location loc, const Twine &message);
  void fail(Operation *op, const Twine &message);
  bool hasFailed() const { return isBroken; }

private:
  Expression describeOperation(Value value);
  Expression getArgumentSize(BlockArgument argument, int64_t dimension);

  SetVector<Value> tensors;
  size_t argumentCount = 0;
  /// Of the expression that is being described.
  int64_t terms = 0, depth = 0;
  bool isBroken = false;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TARGET_EXPRESSIONS_H
