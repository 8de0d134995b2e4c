// Registers the dialect, and holds the generated code of its ops.

#include "Syntax.h"

#include "mlir/IR/Builders.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#include "fp8gemm/Dialect/IR/Dialect.cpp.inc"
#include "fp8gemm/Dialect/IR/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "fp8gemm/Dialect/IR/Ops.cpp.inc"

namespace {
/// No op depends on which function holds it.
struct Inlining : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void Fp8gemmDialect::initialize() {
  addInterfaces<Inlining>();
  registerAttributes();
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "fp8gemm/Dialect/IR/Ops.cpp.inc"
      >();
}
