// What a launch plan says of its tensors, and requires of them.

#ifndef FP8GEMM_LIB_TARGET_TENSORS_H
#define FP8GEMM_LIB_TARGET_TENSORS_H

#include "Expressions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::fp8gemm {

class TensorWriter : public ExpressionWriter {
public:
  explicit TensorWriter(func::FuncOp host)
      : ExpressionWriter(host), host(host) {}

  /// The `arguments` and `results`. Those that are written must be noted first.
  FailureOr<llvm::json::Object> writeSignature();
  llvm::json::Array writeIntermediates(bool hasConstantData);

protected:
  /// Returns the position of the tensor.
  llvm::json::Value noteAccess(Value memref, bool isWritten);
  void require(Expression check, llvm::json::Value message,
               const Expression &guard = 1);
  void checkCount(Operation *op, size_t count, size_t most, StringRef what);

  func::FuncOp host;
  llvm::json::Array requirements;

private:
  llvm::json::Array describeSizes(Value memref);
  llvm::json::Object describeArgument(int64_t position);
  llvm::json::Array describeResults();
  llvm::json::Object describeIntermediate(Value memref, size_t number);
  std::string encode(memref::GetGlobalOp constant);
  void noteMerge(memref::CollapseShapeOp op);
  void requireStride(int64_t position, int64_t dimension, Expression stride,
                     llvm::json::Value message);

  llvm::StringSet<> required;
  DenseSet<int64_t> written;
  /// The arguments whose rows a view merges.
  DenseSet<Value> merged;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TARGET_TENSORS_H
