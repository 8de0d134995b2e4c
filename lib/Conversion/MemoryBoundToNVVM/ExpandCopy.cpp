// Spells out a copy of gathered scales as the work of each thread, which reads
// a sector of one row. A warp thus writes consecutive rows of each column.

#include "ScalarBody.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDCOPY
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kCopyThreads = 256;
constexpr int64_t kColumns = 8;

static LogicalResult expandCopy(memref::CopyOp op) {
  auto type = cast<MemRefType>(op.getSource().getType());
  if (type.getRank() != 2 ||
      !isa<Float32Type, Float8E8M0FNUType>(type.getElementType()))
    return op.emitOpError(
        "can copy gathered rows only of a matrix of f32 or f8E8M0FNU");
  // E8M0 has no zero to pad with.
  bool isExponents = !type.getElementType().isF32();
  GridEmitter emitter(op);
  Int rows = emitter.size(op.getTarget(), 0).toI32();
  Int across = emitter.size(op.getTarget(), 1).toI32().ceilDiv(kColumns);
  Int ctas = rows.ceilDiv(kCopyThreads).toI64() * across.toI64();
  emitter.grid(ctas, kCopyThreads, [&](Int cta, Int thread) {
    Int row = cta / across * kCopyThreads + thread,
        first = cta % across * kColumns;
    Value exists = row < rows;
    Value scales = emitter.read(op.getSource(), Run{{row, first}, exists},
                                kColumns, /*padding=*/isExponents ? 1 : 0)[0];
    for (auto [column, scale] :
         llvm::enumerate(emitter.unpack(toBytes(emitter, scales))))
      emitter.write(
          fromBytes(emitter, emitter.pack(scale), type.getElementType()),
          op.getTarget(),
          Run{{row, first + static_cast<int64_t>(column)}, exists});
  });
  op.erase();
  return success();
}

namespace {
struct ExpandCopy : fp8gemm::impl::ExpandCopyBase<ExpandCopy> {
  LogicalResult runStep() override {
    return lowerEach<memref::CopyOp>(expandCopy);
  }
};
} // namespace
