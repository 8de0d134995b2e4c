// The views of global memory through which TMA loads and stores.

#include "TensorMaps.h"

#include "Conversion/NVVMCommon/Memory.h"
#include "GroupMaps.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static nvgpu::TensorMapDescriptorType
getMapType(BufferType buffer, ArrayRef<int64_t> box, bool fetchesAhead) {
  using nvgpu::TensorMapSwizzleKind;
  MLIRContext *context = buffer.getContext();
  TensorMapSwizzleKind swizzle =
      buffer.getSwizzle() == 128  ? TensorMapSwizzleKind::SWIZZLE_128B
      : buffer.getSwizzle() == 64 ? TensorMapSwizzleKind::SWIZZLE_64B
                                  : TensorMapSwizzleKind::SWIZZLE_32B;
  return nvgpu::TensorMapDescriptorType::get(
      context,
      MemRefType::get(box, buffer.getElementType(), AffineMap(),
                      getSharedMemoryType(context).getMemorySpace()),
      swizzle,
      fetchesAhead ? nvgpu::TensorMapL2PromoKind::L2PROMO_256B
                   : nvgpu::TensorMapL2PromoKind::L2PROMO_128B,
      nvgpu::TensorMapOOBKind::OOB_ZERO,
      nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE);
}

TmaBox TmaBox::get(Emitter &emitter, Value memref, ValueRange indices,
                   BufferType buffer, int64_t rows, bool written, Value rowEnd,
                   bool fetchesAhead) {
  if (auto view = memref.getDefiningOp<GroupMatrixOp>()) {
    TmaBox box = get(emitter, view.getSource(), indices, buffer, rows, written,
                     rowEnd, fetchesAhead);
    box.map = cast<decltype(map)>(writeGroupMap(emitter, view, box.map));
    return box;
  }
  Emitter host = getHostEmitter(emitter);
  Int offset = host.i64(0);
  SmallVector<Value> sizes, strides;
  SmallVector<Int> coordinates;
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    sizes.push_back(host.size(memref, static_cast<int64_t>(dimension)));
    strides.push_back(host.stride(memref, static_cast<int64_t>(dimension)));
    coordinates.push_back(emitter.of(index));
  }

  // TMA clips only at the edge of a map, but a group ends on any row. So row r
  // is addressed as `outer + inner - rows`, in two dimensions that both have
  // the rows' stride. The inner one has `rows` entries, and the box starts
  // `live` before its end, so the other rows fall off it. docs/compiler.md
  // draws this.
  if (rowEnd) {
    size_t outer = indices.size() - 2;
    Int row = coordinates[outer];
    Int live = (emitter.of(rowEnd) - row).clamp(0, rows);
    Value stride = strides[outer];
    offset = host.of(stride) * -rows;
    sizes[outer] = host.of(sizes[outer]) + 1;
    coordinates[outer] = row + live;
    sizes.insert(std::prev(sizes.end()), host.i64(rows));
    strides.insert(std::prev(strides.end()), stride);
    coordinates.insert(std::prev(coordinates.end()), emitter.i32(rows) - live);
  }

  SmallVector<int64_t> box(sizes.size() - 2, 1);
  box.append({rows, buffer.getPanelColumns()});
  std::reverse(coordinates.begin(), coordinates.end());
  return {TensorMapOp::create(host, getMapType(buffer, box, fetchesAhead),
                              memref, offset, sizes, strides, written),
          coordinates};
}

Value TmaBox::view(Emitter &emitter, Int offset) const {
  MemRefType box = map.getType().getTensor();
  return viewShared(emitter, offset, box.getShape(), box.getElementType());
}
