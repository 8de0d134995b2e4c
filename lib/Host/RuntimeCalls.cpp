// Builds calls to the runtime of host code.

#include "RuntimeCalls.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

Value callRuntime(Emitter &host, StringRef name, ValueRange arguments,
                  Type result) {
  auto module = host.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(host.getContext()),
      llvm::to_vector(arguments.getTypes()));
  if (!module.lookupSymbol(name)) {
    OpBuilder::InsertionGuard guard(host);
    host.setInsertionPointToStart(module.getBody());
    LLVM::LLVMFuncOp::create(host, name, type);
  }
  return LLVM::CallOp::create(host, type, name, arguments).getResult();
}

MemRefDescriptor getDescriptor(Emitter &host, Value memref) {
  Type type =
      LLVMTypeConverter(host.getContext()).convertType(memref.getType());
  return MemRefDescriptor(
      UnrealizedConversionCastOp::create(host, type, memref).getResult(0));
}

Value getAddress(Emitter &host, Value memref) {
  return getDescriptor(host, memref)
      .bufferPtr(host, host.getLoc(), LLVMTypeConverter(host.getContext()),
                 cast<MemRefType>(memref.getType()));
}

} // namespace mlir::fp8gemm
