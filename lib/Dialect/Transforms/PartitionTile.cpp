// Rewrites the consumers from whole tiles to the pieces that each one owns.
//
// Straight-line code is repeated for one piece after another, so that only one
// product is in the registers at a time. Loops are not repeated: they carry all
// of the pieces.

#include "Parts.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PARTITIONTILE
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isTile(Type type, ScheduleAttr schedule) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getResult();
  auto vector = dyn_cast<VectorType>(type);
  return vector && vector.getShape() == ArrayRef({schedule.getMmaRows(),
                                                  schedule.getMmaColumns()});
}

namespace {
struct Piece {
  /// Of its first element, within the tile.
  Value row, column;
  /// From the values of the tile to those of this piece.
  IRMapping mapping;
};

class Partitioner {
public:
  Partitioner(RoleOp role, ScheduleAttr schedule, Partition partition)
      : schedule(schedule), partition(partition), emitter(role) {}

  bool involvesTile(Operation *op) const;
  LogicalResult rewrite(RoleOp role);

private:
  bool isTile(Type type) const { return ::isTile(type, schedule); }
  Type toPiece(Type type) const;
  void placePieces(Int consumer);
  Value getPiece(Value tile, Piece &piece);
  void mapForAll(Value from, Value to);
  SmallVector<Value> expand(ValueRange values);
  void mapExpanded(ValueRange from, ValueRange to);

  LogicalResult emitForPiece(Operation *op, Piece &piece);
  LogicalResult emitStraightLine(ArrayRef<Operation *> ops);
  LogicalResult emitControlFlow(Operation *op);
  LogicalResult emitBlock(Block &from, Block &to);

  ScheduleAttr schedule;
  Partition partition;
  Emitter emitter;
  SmallVector<Piece> pieces;
};
} // namespace

bool Partitioner::involvesTile(Operation *op) const {
  auto isTileType = [&](Type type) { return isTile(type); };
  return llvm::any_of(op->getOperandTypes(), isTileType) ||
         llvm::any_of(op->getResultTypes(), isTileType);
}

Type Partitioner::toPiece(Type type) const {
  if (auto pending = dyn_cast<PendingType>(type))
    return PendingType::get(type.getContext(),
                            cast<VectorType>(toPiece(pending.getResult())));
  return VectorType::get({chip::kMmaRows, partition.pieceColumns},
                         cast<VectorType>(type).getElementType());
}

void Partitioner::placePieces(Int consumer) {
  int64_t consumers = schedule.getConsumers();
  // Two consumers take turns along a row of pieces, unless it has only one.
  bool sideBySide = partition.piecesPerRow % consumers == 0;
  Int zero = emitter.i32(0);
  Int turn = consumers == 1 ? zero : consumer;
  for (int64_t i = 0; i < partition.piecesPerConsumer; ++i) {
    int64_t first = i * consumers;
    Int row = (sideBySide ? zero : turn) + first / partition.piecesPerRow;
    Int column = (sideBySide ? turn : zero) + first % partition.piecesPerRow;
    pieces.push_back(
        {row * chip::kMmaRows, column * partition.pieceColumns, {}});
  }
}

/// Such a tile is made anew where it is used.
static bool isUniform(Operation *op) {
  SplatElementsAttr splat;
  return op && (isa<ub::PoisonOp>(op) || matchPattern(op, m_Constant(&splat)));
}

Value Partitioner::getPiece(Value tile, Piece &piece) {
  if (tile.getDefiningOp<ub::PoisonOp>())
    return ub::PoisonOp::create(emitter, toPiece(tile.getType()));
  SplatElementsAttr splat;
  if (!matchPattern(tile, m_Constant(&splat)))
    return piece.mapping.lookup(tile);
  return arith::ConstantOp::create(
      emitter, splat.resizeSplat(cast<ShapedType>(toPiece(tile.getType()))));
}

void Partitioner::mapForAll(Value from, Value to) {
  for (Piece &piece : pieces)
    piece.mapping.map(from, to);
}

/// The new values, with each tile replaced by all of its pieces.
SmallVector<Value> Partitioner::expand(ValueRange values) {
  SmallVector<Value> expanded;
  for (Value value : values) {
    if (!isTile(value.getType()))
      expanded.push_back(pieces.front().mapping.lookupOrDefault(value));
    else
      for (Piece &piece : pieces)
        expanded.push_back(getPiece(value, piece));
  }
  return expanded;
}

void Partitioner::mapExpanded(ValueRange from, ValueRange to) {
  auto next = to.begin();
  for (Value value : from) {
    if (!isTile(value.getType()))
      mapForAll(value, *next++);
    else
      for (Piece &piece : pieces)
        piece.mapping.map(value, *next++);
  }
}

LogicalResult Partitioner::emitForPiece(Operation *op, Piece &piece) {
  if (isUniform(op))
    return success();
  if (!canComputeInParts(op))
    return op->emitOpError("cannot be computed piece by piece");

  for (Value operand : op->getOperands())
    if (isTile(operand.getType()))
      piece.mapping.map(operand, getPiece(operand, piece));
  Operation *clone = emitter.clone(*op, piece.mapping);
  for (Value result : clone->getResults())
    result.setType(toPiece(result.getType()));

  shiftToPart(clone, piece.row, piece.column);
  return success();
}

LogicalResult Partitioner::emitStraightLine(ArrayRef<Operation *> ops) {
  for (Piece &piece : pieces) {
    for (Operation *op : ops) {
      if (involvesTile(op)) {
        if (failed(emitForPiece(op, piece)))
          return failure();
        continue;
      }
      // The rest happens once: in time for the first piece, or for a release,
      // when the last piece is done with the slot.
      if (&piece == (isa<ReleaseOp>(op) ? &pieces.back() : &pieces.front()))
        mapExpanded(op->getResults(),
                    emitter.clone(*op, piece.mapping)->getResults());
    }
  }
  return success();
}

LogicalResult Partitioner::emitControlFlow(Operation *op) {
  auto expandTypes = [&](TypeRange types) {
    SmallVector<Type> expanded;
    for (Type type : types)
      if (isTile(type))
        expanded.append(pieces.size(), toPiece(type));
      else
        expanded.push_back(type);
    return expanded;
  };
  Operation *clone = emitter.insert(Operation::create(
      op->getLoc(), op->getName(), expandTypes(op->getResultTypes()),
      expand(op->getOperands()), op->getRawDictionaryAttrs(),
      op->getPropertiesStorage(), {}, op->getNumRegions()));
  mapExpanded(op->getResults(), clone->getResults());

  for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions())) {
    if (from.empty())
      continue;
    Block &block = to.emplaceBlock();
    for (Type type : expandTypes(from.getArgumentTypes()))
      block.addArgument(type, op->getLoc());
    mapExpanded(from.getArguments(), block.getArguments());
    if (failed(emitBlock(from.front(), block)))
      return failure();
  }
  return success();
}

LogicalResult Partitioner::emitBlock(Block &from, Block &to) {
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToEnd(&to);
  SmallVector<Operation *> straightLine;
  for (Operation &op : from) {
    for (Value operand : op.getOperands())
      if (isTile(operand.getType()) && !isUniform(operand.getDefiningOp()) &&
          !operand.getParentRegion()->getParentOfType<RoleOp>())
        return op.emitOpError("uses a tile from outside its role");
    if (op.getNumRegions() == 0 && !isa<scf::YieldOp>(op)) {
      straightLine.push_back(&op);
      continue;
    }
    if (failed(emitStraightLine(straightLine)) || failed(emitControlFlow(&op)))
      return failure();
    straightLine.clear();
  }
  return emitStraightLine(straightLine);
}

LogicalResult Partitioner::rewrite(RoleOp role) {
  auto result = RoleOp::create(emitter, role.getKind(), role.getReplicas());
  emitter.setInsertionPointToEnd(result.getBody());
  placePieces(emitter.of(result.getReplica()));
  mapForAll(role.getReplica(), result.getReplica());
  LogicalResult status = emitBlock(*role.getBody(), *result.getBody());
  (succeeded(status) ? role : result).erase();
  return status;
}

/// The most tiles that one loop carries.
static int64_t countTotals(RoleOp role, ScheduleAttr schedule) {
  int64_t totals = 1;
  role.walk([&](scf::ForOp loop) {
    totals = std::max<int64_t>(
        totals, llvm::count_if(loop.getResultTypes(), [&](Type type) {
          return isTile(type, schedule);
        }));
  });
  return totals;
}

static llvm::Expected<Partition> choosePartition(RoleOp role,
                                                 ScheduleAttr schedule) {
  llvm::Expected<Partition> partition =
      Partition::get(schedule, countTotals(role, schedule));
  SetVector<Axis> axes;
  role.walk([&](BlockMaxOp op) { axes.insert(op.getAxis()); });
  if (partition)
    for (Axis axis : axes)
      if (llvm::Error error = partition->checkBlocks(schedule, axis))
        return error;
  return partition;
}

static LogicalResult partitionTile(RoleOp role) {
  if (!role.isConsumer())
    return success();
  ScheduleAttr schedule = role->getParentOfType<LaunchOp>().getSchedule();
  llvm::Expected<Partition> partition = choosePartition(role, schedule);
  if (!partition)
    return role.emitError("impossible schedule: ")
           << llvm::toString(partition.takeError());

  Partitioner partitioner(role, schedule, *partition);
  bool isOnePiece = partition->piecesPerConsumer * role.getReplicas() == 1;
  bool hasTiles = false;
  role.walk([&](Operation *op) { hasTiles |= partitioner.involvesTile(op); });
  return hasTiles && !isOnePiece ? partitioner.rewrite(role) : success();
}

namespace {
struct PartitionTile : fp8gemm::impl::PartitionTileBase<PartitionTile> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), partitionTile)))
      signalPassFailure();
  }
};
} // namespace
