// Puts the buffers that kernels use in device or managed memory.

#include "Outline.h"
#include "RuntimeCalls.h"
#include "fp8gemm/Host/Passes.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PLACEBUFFERS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Who touches a buffer, under any of its aliases.
struct Users {
  bool kernels = false;
  bool host = false;
  /// It goes where the analysis cannot follow, so either may.
  bool unknown = false;
};
} // namespace

static Users getUsers(Value buffer, const BufferViewFlowAnalysis &flow) {
  Users users;
  BufferViewFlowAnalysis::ValueSetT aliases = flow.resolve(buffer);
  auto isLostAlias = [&](Value result) {
    return isa<BaseMemRefType>(result.getType()) && !aliases.contains(result);
  };
  for (Value alias : aliases) {
    for (Operation *user : alias.getUsers()) {
      if (runsOnDevice(user) || runsOnDevice(user->getParentOp()))
        users.kernels = true;
      else if (isa<CallOpInterface, func::ReturnOp>(user) ||
               (user->getNumRegions() == 0 &&
                llvm::any_of(user->getResults(), isLostAlias)))
        users.unknown = true;
      else if (!isa<memref::DeallocOp, RegionBranchOpInterface>(user) &&
               !isMemoryEffectFree(user))
        users.host = true;
    }
  }
  return users;
}

static Int countBytes(Emitter &host, Operation *op, MemRefType type,
                      ValueRange dynamicSizes) {
  Int bytes = host.i64(static_cast<int64_t>(
      DataLayout::closest(op).getTypeSize(type.getElementType())));
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bytes = bytes * size;
  for (Value size : dynamicSizes)
    bytes = bytes * host.of(size).toI64();
  return bytes;
}

/// A memref of `type` over the memory at `address`.
static Value view(Emitter &host, Value address, Value bytes, MemRefType type,
                  ValueRange dynamicSizes) {
  Location loc = host.getLoc();
  auto flat = MemRefType::get(ShapedType::kDynamic, host.getI8Type());
  auto descriptor = MemRefDescriptor::poison(
      host, loc, LLVMTypeConverter(host.getContext()).convertType(flat));
  descriptor.setAllocatedPtr(host, loc, address);
  descriptor.setAlignedPtr(host, loc, address);
  descriptor.setConstantOffset(host, loc, 0);
  descriptor.setSize(host, loc, 0, bytes);
  descriptor.setConstantStride(host, loc, 0, 1);
  auto memory =
      UnrealizedConversionCastOp::create(host, flat, Value(descriptor));
  return memref::ViewOp::create(host, type, memory.getResult(0), host.index(0),
                                dynamicSizes);
}

static void place(memref::AllocOp op, bool managed) {
  Emitter host(op);
  Value bytes = countBytes(host, op, op.getType(), op.getDynamicSizes());
  Value address =
      callRuntime(host, "fp8gemmHostAllocate", {bytes, host.i32(managed)},
                  host.getType<LLVM::LLVMPointerType>());
  op.replaceAllUsesWith(
      view(host, address, bytes, op.getType(), op.getDynamicSizes()));
  op.erase();
}

static void place(memref::GetGlobalOp op) {
  Emitter host(op);
  Value data = getAddress(host, host.clone(*op)->getResult(0));
  Value bytes = countBytes(host, op, op.getType(), {});
  Value address = callRuntime(host, "fp8gemmHostGetConstant", {data, bytes},
                              data.getType());
  op.replaceAllUsesWith(view(host, address, bytes, op.getType(), {}));
  op.erase();
}

static void release(memref::DeallocOp op) {
  auto type = dyn_cast<MemRefType>(op.getMemref().getType());
  if (!type || type.getMemorySpace())
    return;
  Emitter host(op);
  callRuntime(
      host, "fp8gemmHostFree",
      getDescriptor(host, op.getMemref()).allocatedPtr(host, op.getLoc()));
  op.erase();
}

bool mlir::fp8gemm::canBePlaced(Operation *op) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !type.getElementType().isIntOrFloat())
    return false;
  if (auto global = dyn_cast<memref::GetGlobalOp>(op))
    return SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
               op, global.getNameAttr())
        .getConstant();
  return isa<memref::AllocOp>(op);
}

namespace {
struct PlaceBuffers : fp8gemm::impl::PlaceBuffersBase<PlaceBuffers> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getDeviceOps(module).empty())
      return;
    // These are about to move into a workspace.
    DenseSet<Value> links;
    for (const Unit &unit : findUnits(module))
      for (ExpertChain::Link link : unit.links)
        links.insert(link.destination->get());

    SmallVector<std::pair<Operation *, Users>> buffers;
    BufferViewFlowAnalysis flow(module);
    module.walk([&](Operation *op) {
      if (isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(op) &&
          !links.contains(op->getResult(0)))
        buffers.emplace_back(op, getUsers(op->getResult(0), flow));
    });

    for (auto [op, users] : buffers) {
      if (!users.kernels && !users.unknown)
        continue;
      if (!canBePlaced(op)) {
        if (!users.kernels)
          continue;
        op->emitOpError(
            "gives a kernel memory that cannot be moved to the "
            "device; use an argument, a constant, or a "
            "memref.alloc with the default layout and memory space");
        return signalPassFailure();
      }
      if (auto allocation = dyn_cast<memref::AllocOp>(op))
        place(allocation, users.host || users.unknown);
      else
        place(cast<memref::GetGlobalOp>(op));
    }
    module.walk([&](memref::DeallocOp op) {
      if (!links.contains(op.getMemref()))
        release(op);
    });
  }
};
} // namespace
