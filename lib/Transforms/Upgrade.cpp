// Infers the attributes that IR may leave out, as 0.1's always does. This is
// the only code that guesses from shapes and types; passes read the answers.

#include "Warp/Roles.h"
#include "fp8gemm/Transforms/Step.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// FP8 is an operand, and B is the one whose rows are not the tile's.
static TilePart inferPart(LoadOp load) {
  if (!isFp8(load.getType().getElementType()))
    return TilePart::Accumulator;
  auto tile = load->getParentOfType<ForEachTileOp>();
  return tile && !llvm::is_contained(load.getIndices(), tile.getRow())
             ? TilePart::B
             : TilePart::A;
}

static bool inferSwapped(ForEachTileOp tile) {
  return !tile.walk([](StoreOp store) -> WalkResult {
                return success(store.getTransposed());
              })
              .wasInterrupted();
}

/// Roles are made after the split.
static bool inferSplit(ForEachTileOp tile) {
  return isa<RoleOp>(tile->getParentOp()) || contains<SumSplitsOp>(tile);
}

static Granularity inferGranularity(RoleOp role, ScheduleAttr schedule) {
  bool hasTiles = false;
  role.walk([&](Operation *op) { hasTiles |= involvesWholeTile(role, op); });
  std::optional<Partition> partition = llvm::expectedToOptional(
      Partition::get(schedule, countAccumulators(role)));
  bool isOnePiece =
      partition && partition->piecesPerConsumer * role.getReplicas() == 1;
  return hasTiles && !isOnePiece ? Granularity::Tiles : Granularity::Pieces;
}

/// The only inline PTX that takes floats and gives as many back is the wait for
/// a WGMMA.
static bool waitsForProduct(LLVM::InlineAsmOp code) {
  auto results = code.getRes()
                     ? dyn_cast<LLVM::LLVMStructType>(code.getRes().getType())
                     : nullptr;
  return results && llvm::equal(results.getBody(), code.getOperandTypes()) &&
         llvm::all_of(results.getBody(), llvm::IsaPred<Float32Type>);
}

static void inferInLaunch(Operation *op, ScheduleAttr schedule) {
  if (auto load = dyn_cast<LoadOp>(op); load && !load.getPart())
    load.setPart(inferPart(load));
  if (auto tile = dyn_cast<ForEachTileOp>(op)) {
    if (schedule.getSwap() && !tile.getSwappedAttr())
      tile.setSwapped(inferSwapped(tile));
    if (schedule.getSplitK() > 1 && !tile.getSplitAttr())
      tile.setSplit(inferSplit(tile));
  }
  if (auto role = dyn_cast<RoleOp>(op);
      role && role.isConsumer() && !role.getGranularity())
    role.setGranularity(inferGranularity(role, schedule));
  if (auto code = dyn_cast<LLVM::InlineAsmOp>(op);
      code && waitsForProduct(code))
    code->setAttr(Fp8gemmDialect::kProductAttrName,
                  UnitAttr::get(op->getContext()));
}

void mlir::fp8gemm::inferAttributes(Operation *root) {
  root->walk<WalkOrder::PreOrder>([](LaunchOp launch) {
    launch.walk(
        [&](Operation *op) { inferInLaunch(op, launch.getSchedule()); });
    return WalkResult::skip();
  });
}
