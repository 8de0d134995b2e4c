// Under `k_flat`, each group's rows have another stride, which only the device
// knows. So the tile loader copies the host's tensor map to the workspace and
// edits it there. Each CTA has a place for each group, so that no map changes
// while a load may still be reading it.

#include "GroupMaps.h"

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/LoopNests.h"
#include "fp8gemm/Support/Rewriting.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult mlir::fp8gemm::trackPreviousGroups(RoleOp role) {
  return rewriteEach<GroupMatrixOp>(role, [&](GroupMatrixOp view) {
    if (view.getPrevious())
      return success();
    Emitter emitter(role);
    emitter.setInsertionPointToStart(role.getBody());
    return LogicalResult(threadState(
        *role.getBody(), {emitter.i32(-1)},
        [&](Operation *op) { return op == view; },
        [&](Operation *, State &group) {
          view.getPreviousMutable().assign(group);
          group = {view.getGroup()};
        }));
  });
}

/// Where in the workspace this CTA's map of the group goes.
static Int placeGroupMap(Emitter &emitter, GroupMatrixOp view) {
  constexpr int64_t kBytes = chip::kTensorMapBytes;
  Emitter host = getHostEmitter(emitter);
  Int grid = host.of(view->getParentOfType<LaunchOp>().getGrid()).toI64();
  // One more leaves room to align them.
  Int maps = grid * host.of(view.getGroupCount()).toI64() + 1;
  Value room = memref::AllocOp::create(
      host, MemRefType::get(ShapedType::kDynamic, host.getI32Type()),
      Value((maps * (kBytes / sizeof(int32_t))).toIndex()));
  Int start = emitter.of(LLVM::PtrToIntOp::create(
      emitter, emitter.getI64Type(),
      AddressOp::create(host, room, /*written=*/true)));
  Int count = emitter.of(view.getGroupCount());
  Int number = getCta(emitter).toI64() * count.toI64() +
               emitter.of(view.getGroup()).clamp(0, count - 1).toI64();
  return ((start + (kBytes - 1)) & -kBytes) + number * kBytes;
}

static void copyMap(Emitter &emitter, Value from, Value to) {
  auto chunk = VectorType::get(chip::kChunkBytes / sizeof(int32_t),
                               emitter.getI32Type());
  for (int32_t i = 0; i < chip::kTensorMapBytes / chip::kChunkBytes; ++i) {
    auto locate = [&](Value map) {
      return LLVM::GEPOp::create(emitter, map.getType(), chunk, map,
                                 ArrayRef<LLVM::GEPArg>(i));
    };
    Value bytes = LLVM::LoadOp::create(emitter, chunk, locate(from));
    LLVM::StoreOp::create(emitter, bytes, locate(to));
  }
}

Value mlir::fp8gemm::writeGroupMap(Emitter &emitter, GroupMatrixOp view,
                                   Value sourceMap) {
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPoint(view);
  auto cast = [&](Type type, Value value) {
    return UnrealizedConversionCastOp::create(emitter, type, value)
        .getResult(0);
  };
  auto pointer = LLVM::LLVMPointerType::get(emitter.getContext());
  Int place = placeGroupMap(emitter, view);
  Value map = LLVM::IntToPtrOp::create(emitter, pointer, Value(place));

  Int begin = emitter.of(view.getKBegin()), end = emitter.of(view.getKEnd());
  Int isNew = emitter.of(view.getGroup()) != emitter.of(view.getPrevious());
  emitter.ifThen(isNew & (begin < end), [&] {
    GlobalArray source(emitter, view.getSource());
    Value origin = source.getAddress({emitter.i32(0), emitter.i32(0)});
    // The map starts early, so that columns keep their numbers.
    Int address = emitter.of(LLVM::PtrToIntOp::create(
                      emitter, emitter.getI64Type(), origin)) +
                  (source.getSize(0) - 1).toI64() * begin.toI64();
    onOneLane(emitter, [&] {
      copyMap(emitter, cast(pointer, sourceMap), map);
      ptx::editTensorMap(emitter, place, address, end, (end - begin).toI64());
      // TMA has a cache of its own for maps.
      NVVM::FenceProxyReleaseOp::create(emitter, NVVM::MemScopeKind::GPU);
      NVVM::FenceProxyAcquireOp::create(emitter, NVVM::MemScopeKind::GPU, map,
                                        emitter.i32(chip::kTensorMapBytes));
    });
  });
  return cast(sourceMap.getType(), map);
}
