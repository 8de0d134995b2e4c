// Which level 0 ops share an artifact, and the function that it is made from.

#ifndef FP8GEMM_LIB_HOST_OUTLINE_H
#define FP8GEMM_LIB_HOST_OUTLINE_H

#include "fp8gemm/Dialect/Utils/ExpertChain.h"

#include "llvm/ADT/SetVector.h"

namespace mlir::fp8gemm {

/// Marks a linalg op that is to be a kernel.
constexpr StringLiteral kOnDeviceAttrName = "fp8gemm.on_device";

/// Whether `op` is of level 0, or has that mark.
bool runsOnDevice(Operation *op);
SmallVector<Operation *> getDeviceOps(Operation *root);

/// The operands of `op`, and what its regions use from outside.
SetVector<Value> getUsedValues(Operation *op);

/// Whether the memory that an allocation or a global gives can be the device's.
bool canBePlaced(Operation *op);

/// The work of one call to the runtime: one op, or adjacent ones of a layer.
struct Unit {
  /// What the call passes.
  SetVector<Value> getArguments() const;
  /// The text of a function that does the same, on memrefs.
  std::string outline() const;

  SmallVector<Operation *, 1> ops;
  /// What passes between the ops, which lives in the call's workspace instead.
  SmallVector<ExpertChain::Link, 0> links;
};

/// In order. Each level 0 op is in one.
SmallVector<Unit> findUnits(Operation *root);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_HOST_OUTLINE_H
