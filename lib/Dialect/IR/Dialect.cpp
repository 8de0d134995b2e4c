// Registers the dialect, and holds the generated code of its ops.

#include "Syntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#include "fp8gemm/Dialect/IR/Dialect.cpp.inc"
#include "fp8gemm/Dialect/IR/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "fp8gemm/Dialect/IR/Ops.cpp.inc"

void Fp8gemmDialect::initialize() {
  registerAttributes();
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "fp8gemm/Dialect/IR/Ops.cpp.inc"
      >();
}
