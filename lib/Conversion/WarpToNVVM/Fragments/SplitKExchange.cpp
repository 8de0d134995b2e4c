// Split-K's exchange of partial sums between the CTAs of a cluster. What thread
// t of one CTA sends, thread t of another reads, so the sums need no layout of
// rows and columns. They lie in the order of the registers, 16 bytes of each
// thread in turn, which has no bank conflicts. docs/compiler.md draws it.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kChunkRegisters = chip::kChunkBytes / sizeof(float);
/// From one chunk of a thread to its next.
constexpr int64_t kChunkStride = chip::kWarpgroupSize * chip::kChunkBytes;

static int64_t countChunksPerLayer(BufferType buffer) {
  return chip::getRegisterCount(buffer.getColumns()) / kChunkRegisters;
}

/// Of this thread's first chunk in the first layer.
static Int getOwnAddress(Emitter &emitter, Value buffer) {
  Int start = getSharedAddress(emitter, getSharedOffset(emitter, buffer));
  return start + getThreadInWarpgroup(emitter) * chip::kChunkBytes;
}

static Int mapToCta(Emitter &emitter, Value address, int64_t rank) {
  Type type = getClusterPointerType(emitter.getContext());
  Value local = toSharedPointer(emitter, address);
  Value remote = NVVM::MapaOp::create(emitter, type, local, emitter.i32(rank));
  return emitter.of(
      LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), remote));
}

static void scatter(Emitter &emitter, ScatterOp op,
                    FragmentsOf<ScatterOp> operands) {
  BufferType buffer = op.getBuffer().getType();
  int64_t chunks = countChunksPerLayer(buffer);
  Int rank = getRankInCluster(emitter, buffer.getShape().front());
  Int layer =
      getOwnAddress(emitter, op.getBuffer()) + rank * (chunks * kChunkStride);
  auto slot = op.getSlot().getDefiningOp<SlotAtOp>();
  Value barrier = nvgpu::MBarrierGetOp::create(
      emitter, emitter.getI32Type(), slot.getBarriers(), slot.getIndex());

  SmallVector<Int> layers, barriers;
  for (int64_t slice = 0; slice < op.getShareCount(); ++slice) {
    layers.push_back(mapToCta(emitter, layer, slice));
    barriers.push_back(mapToCta(emitter, barrier, slice));
  }
  // Every CTA sends in this order, so going round the owners keeps all busy.
  // The network between SMs is slow, and a CTA's own slice stays off it.
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    Value local = layer + chunk * kChunkStride;
    for (int64_t slice = 0; slice < op.getShareCount(); ++slice) {
      ValueRange floats = operands.getValue().slice(
          (slice * chunks + chunk) * kChunkRegisters, kChunkRegisters);
      Value isOwn = rank == slice;
      ptx::sendFloats(emitter, floats, isOwn, local,
                      layers[slice] + chunk * kChunkStride, barriers[slice]);
    }
  }
}

static Fragment addLayers(Emitter &emitter, TypedValue<BufferType> buffer) {
  int64_t chunks = countChunksPerLayer(buffer.getType());
  Int start = getOwnAddress(emitter, buffer);
  auto chunkType = VectorType::get({kChunkRegisters}, emitter.getF32Type());
  Fragment sums(chunks * kChunkRegisters);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    for (int64_t layer = 0; layer < buffer.getType().getShape().front();
         ++layer) {
      Value pointer = toSharedPointer(
          emitter, start + (layer * chunks + chunk) * kChunkStride);
      Value floats =
          LLVM::LoadOp::create(emitter, chunkType, pointer, chip::kChunkBytes);
      for (int64_t i = 0; i < kChunkRegisters; ++i) {
        Value term =
            LLVM::ExtractElementOp::create(emitter, floats, emitter.i32(i));
        Value &sum = sums[chunk * kChunkRegisters + i];
        sum = layer == 0 ? term : arith::AddFOp::create(emitter, sum, term);
      }
    }
  }
  return sums;
}

static Fragment gather(Emitter &emitter, GatherOp op, FragmentsOf<GatherOp>) {
  Value zero = arith::ConstantOp::create(emitter, emitter.getF32FloatAttr(0));
  Fragment zeros(countRegisters(op.getType()), zero);
  auto branch = scf::IfOp::create(emitter, ValueRange(zeros).getTypes(),
                                  op.getCondition(), /*withElseRegion=*/true);
  emitter.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(emitter, addLayers(emitter, op.getBuffer()));
  emitter.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(emitter, zeros);
  return branch.getResults();
}

void mlir::fp8gemm::populateClusterPatterns(const TypeConverter &types,
                                            RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<ScatterOp, scatter>,
               FragmentPattern<GatherOp, gather>>(types, patterns.getContext());
}
