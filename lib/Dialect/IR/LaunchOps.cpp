// The builders and the verifiers of the host's ops.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Level0.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Value mlir::fp8gemm::skipCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>())
    memref = cast.getSource();
  return memref;
}

void LaunchOp::build(OpBuilder &, OperationState &state,
                     ScheduleAttr schedule) {
  state.getOrAddProperties<Properties>().schedule = schedule;
  state.addRegion()->emplaceBlock();
}

static LogicalResult verifyRoles(LaunchOp launch) {
  auto roles = llvm::to_vector(launch.getOps<RoleOp>());
  if (roles.empty())
    return success();

  int64_t consumerRoles = 0, otherWarps = 0;
  for (RoleOp role : roles) {
    if (!role.isConsumer()) {
      otherWarps += role.getWarpCount();
      continue;
    }
    ++consumerRoles;
    if (role.getReplicas() != launch.getSchedule().getConsumers())
      return role.emitOpError("must have as many replicas as the schedule has "
                              "consumers");
  }
  if (consumerRoles != 1 || otherWarps > chip::kWarpsPerWarpgroup)
    return launch.emitOpError()
           << "needs one consumer role, and at most "
           << chip::kWarpsPerWarpgroup << " warps in the others";
  for (Operation *op = roles.front(); op; op = op->getNextNode())
    if (!isa<RoleOp>(op))
      return op->emitOpError("must come before the launch's roles");
  return success();
}

static bool launchesKernels(Operation *op) {
  return isLevel0(op) || isa<LaunchOp, LaunchThreadsOp, LaunchKernelOp>(op);
}

LogicalResult LaunchOp::verifyRegions() {
  if (failed(verifyAttributeNames(*this)))
    return failure();
  if (getBody()->getNumArguments() != 0)
    return emitOpError("needs a body without arguments");
  WalkResult result = getBody()->walk([&](Operation *op) -> WalkResult {
    if (isa<scf::WhileOp>(op) && !op->getParentOfType<ForEachTileOp>())
      return success();
    if (launchesKernels(op) ||
        (op->getNumRegions() != 0 &&
         !isa<scf::ForOp, scf::IfOp, ForEachTileOp, RoleOp>(op)))
      return op->emitOpError("is not supported inside a fp8gemm.launch");
    return success();
  });
  return result.wasInterrupted() ? failure() : verifyRoles(*this);
}

LogicalResult LaunchThreadsOp::verifyThreads(int64_t count, Operation *op) {
  if (count < chip::kWarpSize || count > chip::kMaxThreads ||
      !llvm::isPowerOf2_64(count))
    return op->emitOpError()
           << "needs a constant power of two of threads, from "
           << chip::kWarpSize << " to " << chip::kMaxThreads;
  return success();
}

LogicalResult LaunchThreadsOp::verifyRegions() {
  if (failed(verifyAttributeNames(*this)) ||
      failed(verifyThreads(getThreads(), *this)))
    return failure();
  WalkResult result = getBody()->walk([](Operation *op) -> WalkResult {
    if (launchesKernels(op))
      return op->emitOpError(
          "is not supported inside a fp8gemm.launch_threads");
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult LaunchKernelOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(*this, getKernel());
  if (!kernel || kernel.isExternal())
    return emitOpError() << "names no kernel: " << getKernel();
  // A tensor map is passed by value, which LLVM spells as a pointer.
  SmallVector<Type> types(getParameters().getTypes());
  for (Type &type : types)
    if (isa<nvgpu::TensorMapDescriptorType>(type))
      type = LLVM::LLVMPointerType::get(getContext());
  if (kernel.getArgumentTypes() != ArrayRef(types))
    return emitOpError("passes parameters that its kernel does not take");
  return success();
}

LogicalResult SharedMemoryOp::verify() {
  if ((*this)->getParentOfType<LaunchThreadsOp>())
    return verifyAttributeNames(*this);
  return verifyInLaunch(*this);
}

LogicalResult TensorMapOp::verify() {
  if (failed(verifyAttributeNames(*this)))
    return failure();
  MemRefType box = getType().getTensor();
  if (!box.hasStaticShape() ||
      static_cast<int64_t>(getSizes().size()) != box.getRank())
    return emitOpError("needs a static box, and a size and a stride for each "
                       "of its dimensions");
  if (box.getElementType() != getSource().getType().getElementType())
    return emitOpError("needs a box with the memref's element type");
  return success();
}
