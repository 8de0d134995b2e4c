// How each op that uses a buffer takes part in the protocol of its ring.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool SlotAccessOpInterface::fillsSlot() {
  SmallVector<MemoryEffects::EffectInstance> effects;
  cast<MemoryEffectOpInterface>(getOperation())
      .getEffectsOnResource(SharedResource::get(), effects);
  return isa<MemoryEffects::Write>(effects.front().getEffect());
}

bool mlir::fp8gemm::writesOtherCtas(Operation *op) {
  auto access = dyn_cast<SlotAccessOpInterface>(op);
  return access && access.writesOtherCtas();
}

LogicalResult mlir::fp8gemm::verifySlotAccess(Operation *op) {
  auto role = op->getParentOfType<RoleOp>();
  std::optional<RoleKind> kind = cast<SlotAccessOpInterface>(op).getRoleKind();
  // Any role of one warp can do another's work.
  if (!role || !kind || role.isConsumer() == (kind == RoleKind::Consumer))
    return success();
  return op->emitOpError(role.isConsumer() ? "must not be in a consumer"
                                           : "must be in a consumer");
}

std::optional<RoleKind> CopyInOp::getRoleKind() {
  return getLate() ? RoleKind::ScaleLoader : RoleKind::TileLoader;
}
Arrival CopyInOp::getArrival() { return Arrival::ByBytes; }
bool CopyInOp::writesOtherCtas() { return getMulticast(); }

/// A CTA receives all of a multicast tile, whoever loads the parts.
Value CopyInOp::countBytes(Emitter &emitter) {
  BufferType buffer = getBuffer().getType();
  if (!getRowEnd())
    return emitter.i32(buffer.getBytes());
  Int rows = (emitter.of(getRowEnd()) - emitter.of(getRow()))
                 .clamp(0, buffer.getRows());
  return rows.ceilDiv(chip::kMmaRows) * (chip::kMmaRows * buffer.getSwizzle());
}

/// A warp has registers for the addresses of only 64 rows.
std::optional<RoleKind> CopyRowsOp::getRoleKind() {
  return getFirst() == 0 ? RoleKind::TileLoader : RoleKind::ScaleLoader;
}
Arrival CopyRowsOp::getArrival() { return Arrival::ByLanes; }

std::optional<RoleKind> CopyScalesOp::getRoleKind() {
  return RoleKind::ScaleLoader;
}

/// `cp.async` cannot widen, and moves at least four bytes. So narrow values
/// pass through a register, unless they stay narrow and lie side by side. A
/// bulk copy of scales announces its own bytes before the lanes arrive.
Arrival CopyScalesOp::getArrival() {
  MemRefType source = getSource().getType();
  if (source.getElementTypeBitWidth() == 32)
    return Arrival::ByLanes;
  return getBuffer().getType().getElementType().isF32()
             ? Arrival::ByWarps
             : Arrival::ByLanesAndWarps;
}

std::optional<RoleKind> CopyOutOp::getRoleKind() { return RoleKind::Storer; }
std::optional<RoleKind> WriteNumberOp::getRoleKind() { return std::nullopt; }
std::optional<RoleKind> ReadNumberOp::getRoleKind() { return std::nullopt; }

/// A product reads its buffers until it is waited for.
static Operation *getWait(Operation *start) {
  return start->hasOneUse() ? *start->user_begin() : start;
}
Operation *MmaStartOp::getEndOfUse(Block *) { return getWait(*this); }
Operation *MmaStartPackedOp::getEndOfUse(Block *) { return getWait(*this); }

/// Scales may stay for a whole loop.
Operation *ReadScalesOp::getEndOfUse(Block *block) {
  Operation *outer = block->findAncestorOpInBlock(**this);
  return outer ? outer : getOperation();
}

Arrival ScatterOp::getArrival() { return Arrival::ByBytes; }
bool ScatterOp::writesOtherCtas() { return true; }

/// A CTA that owns a slice receives the other CTAs' layers. Each thread writes
/// its own part of the remaining layer, and is the only one to read it.
Value ScatterOp::countBytes(Emitter &emitter) {
  BufferType buffer = getBuffer().getType();
  int64_t layers = buffer.getShape().front();
  int64_t bytes = buffer.getBytes() / layers * (layers - 1);
  Int owns = emitter.of(ClusterRankOp::create(emitter)) < getShareCount();
  return emitter.i32(bytes / chip::kWarpsPerWarpgroup).where(owns, 0);
}

/// An arrival orders earlier loads only for this CTA. It can reach another, and
/// that one can overwrite the slot, while the loads still wait behind WGMMAs.
bool GatherOp::needsReleaseFence() { return true; }
