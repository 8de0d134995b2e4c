// Addresses in global and in shared memory.

#include "Memory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::fp8gemm {

Emitter getHostEmitter(Emitter &emitter) {
  Region *region = emitter.getInsertionBlock()->getParent();
  if (auto launch = region->getParentOfType<LaunchThreadsOp>())
    return Emitter(launch);
  return Emitter(region->getParentOfType<LaunchOp>());
}

GlobalArray::GlobalArray(Emitter &emitter, Value memref, bool written)
    : emitter(emitter), view(memref.getDefiningOp<GatherRowsOp>()) {
  if (view)
    memref = view.getSource();
  auto type = cast<MemRefType>(memref.getType());
  elementType = type.getElementType();
  // LLVM has no FP8.
  if (elementType.isFloat(8))
    elementType = emitter.getI8Type();
  Emitter host = getHostEmitter(emitter);
  base = AddressOp::create(host, memref, written);
  for (int64_t dimension = 0; dimension < type.getRank(); ++dimension) {
    sizes.push_back(host.size(memref, dimension).toI32());
    strides.push_back(host.stride(memref, dimension));
  }
  if (view) {
    sizes.erase(sizes.begin(), sizes.end() - view.getType().getRank());
    sizes.front() = host.size(view.getOrder(), 0).toI32();
  }
}

Int GlobalArray::getStride(int64_t dimension) const {
  if (view && dimension == 0)
    return emitter.i64(0);
  return emitter.of(strides.end()[dimension - getRank()]);
}

Int GlobalArray::hasAlignedLines(int64_t dimension, int64_t bytes) const {
  Int holds = getStride(dimension) == 1;
  int64_t unit = bytes / getElementBytes();
  // A view's source may have more dimensions, which come first.
  for (auto [other, stride] : llvm::enumerate(strides))
    if (other + getRank() != dimension + strides.size())
      holds = holds & (emitter.of(stride) % unit == 0);
  Int start =
      emitter.of(LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), base));
  return holds & (start % bytes == 0);
}

SmallVector<Value, 3> GlobalArray::toSourceIndices(ValueRange indices) const {
  GatherRowsOp gather = view;
  if (!gather)
    return indices;
  // Nothing may have written the entries past the last group.
  auto limit = [&](Value index, Int size) {
    return emitter.of(arith::MinUIOp::create(emitter, index, size - 1));
  };
  int64_t choices = gather.getChoices();
  Value tokens = getHostEmitter(emitter).size(gather.getSource(), 0).toI32();
  Value row = limit(indices.front(), getSize(0));
  Int entry = limit(GlobalArray(emitter, gather.getOrder()).load(row),
                    emitter.of(tokens) * choices);
  SmallVector<Value, 3> inSource{entry / choices};
  if (gather.isByChoice())
    inSource.push_back(entry % choices);
  llvm::append_range(inSource, indices.drop_front());
  return inSource;
}

Int GlobalArray::getOffset(ValueRange indices) const {
  Int offset = emitter.i64(0);
  for (auto [index, stride] :
       llvm::zip_equal(toSourceIndices(indices), strides))
    offset = offset + emitter.of(index).toI64() * emitter.of(stride);
  return offset;
}

Value GlobalArray::getAddress(ValueRange indices) const {
  // One step for each dimension lets LLVM hoist those that do not change.
  Value address = base;
  for (auto [index, stride] :
       llvm::zip_equal(toSourceIndices(indices), strides)) {
    Value offset = emitter.of(index).toI64() * emitter.of(stride);
    address = LLVM::GEPOp::create(emitter, base.getType(), elementType, address,
                                  offset);
  }
  return address;
}

Value GlobalArray::load(ValueRange indices) const {
  return LLVM::LoadOp::create(emitter, elementType, getAddress(indices));
}

bool hasPlacedBuffers(Operation *op) {
  return llvm::all_of(op->getOperands(), [](Value operand) {
    return !isa<BufferType, SlotType>(operand.getType()) ||
           isa_and_nonnull<BufferAtOp, SlotAtOp>(operand.getDefiningOp());
  });
}

Int getSharedOffset(Emitter &emitter, Value buffer) {
  return emitter.of(buffer.getDefiningOp<BufferAtOp>().getOffset());
}

Value viewShared(Emitter &emitter, Int offset, ArrayRef<int64_t> shape,
                 Type elementType) {
  auto memory = SharedMemoryOp::create(emitter);
  auto type = MemRefType::get(
      shape, elementType, AffineMap(),
      getSharedMemoryType(emitter.getContext()).getMemorySpace());
  return memref::ViewOp::create(emitter, type, memory, offset.toIndex(),
                                ValueRange());
}

Int getSharedAddress(Emitter &emitter, Int offset) {
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(
      emitter, SharedMemoryOp::create(emitter));
  return emitter.of(start).toI32() + offset;
}

Value toSharedPointer(Emitter &emitter, Value address) {
  auto type = LLVM::LLVMPointerType::get(
      emitter.getContext(), nvgpu::NVGPUDialect::kSharedMemoryAddressSpace);
  return LLVM::IntToPtrOp::create(emitter, type, address);
}

Type getClusterPointerType(MLIRContext *context) {
  return LLVM::LLVMPointerType::get(
      context, static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
}

Value toClusterPointer(Emitter &emitter, Value address) {
  return LLVM::AddrSpaceCastOp::create(
      emitter, getClusterPointerType(emitter.getContext()),
      toSharedPointer(emitter, address));
}

void fenceAsyncProxy(Emitter &emitter) {
  NVVM::FenceProxyOp::create(
      emitter, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(emitter.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

} // namespace mlir::fp8gemm
