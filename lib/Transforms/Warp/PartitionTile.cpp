// Rewrites the consumers from whole tiles to the pieces that each one owns.
//
// Straight-line code is repeated for one piece after another, so that only one
// product is in the registers at a time. Loops are not repeated: they carry all
// of the pieces.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PARTITIONTILE
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct Piece {
  /// Of its first element, within the tile.
  Value row, column;
  /// From the values of the tile to those of this piece.
  IRMapping mapping;
};

class Partitioner {
public:
  Partitioner(RoleOp role, Partition partition)
      : role(role), partition(partition), emitter(role) {}

  LogicalResult rewrite();

private:
  bool isTile(Type type) { return role.isWholeTile(type); }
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

  RoleOp role;
  Partition partition;
  Emitter emitter;
  SmallVector<Piece> pieces;
};
} // namespace

Type Partitioner::toPiece(Type type) const {
  if (auto pending = dyn_cast<PendingType>(type))
    return PendingType::get(type.getContext(),
                            cast<VectorType>(toPiece(pending.getResult())));
  return VectorType::get({chip::kMmaRows, partition.pieceColumns},
                         cast<VectorType>(type).getElementType());
}

void Partitioner::placePieces(Int consumer) {
  int64_t consumers = role.getReplicas();
  int64_t perRow = partition.piecesPerRow;
  Int zero = emitter.i32(0);
  Int turn = consumers == 1 ? zero : consumer;
  for (int64_t i = 0; i < partition.piecesPerConsumer; ++i) {
    // If each turn lies within one row of pieces, that row is a constant.
    int64_t first = i * consumers;
    bool inOneRow = perRow % consumers == 0;
    Int row = inOneRow ? zero + first / perRow : (turn + first) / perRow;
    Int column = inOneRow ? turn + first % perRow : (turn + first) % perRow;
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
  if (!isPiecewise(op))
    return op->emitOpError("cannot work on a tile, since it does not treat "
                           "each element by itself");

  for (Value operand : op->getOperands())
    if (isTile(operand.getType()))
      piece.mapping.map(operand, getPiece(operand, piece));
  Operation *clone = emitter.clone(*op, piece.mapping);
  for (Value result : clone->getResults())
    result.setType(toPiece(result.getType()));

  if (auto piecewise = dyn_cast<PiecewiseOpInterface>(clone))
    piecewise.shiftToPiece(piece.row, piece.column);
  return success();
}

LogicalResult Partitioner::emitStraightLine(ArrayRef<Operation *> ops) {
  for (Piece &piece : pieces) {
    for (Operation *op : ops) {
      if (involvesWholeTile(role, op)) {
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

LogicalResult Partitioner::rewrite() {
  auto result = RoleOp::create(emitter, role.getKind(), role.getReplicas());
  result.setGranularity(Granularity::Pieces);
  emitter.setInsertionPointToEnd(result.getBody());
  placePieces(emitter.of(result.getReplica()));
  mapForAll(role.getReplica(), result.getReplica());
  LogicalResult status = emitBlock(*role.getBody(), *result.getBody());
  (succeeded(status) ? role : result).erase();
  return status;
}

static llvm::Expected<Partition> choosePartition(RoleOp role,
                                                 ScheduleAttr schedule) {
  llvm::Expected<Partition> partition =
      Partition::get(schedule, countAccumulators(role));
  SetVector<Axis> axes;
  role.walk([&](BlockMaxOp op) { axes.insert(op.getAxis()); });
  if (partition)
    for (Axis axis : axes)
      if (llvm::Error error = partition->checkBlocks(schedule, axis))
        return error;
  return partition;
}

static LogicalResult partitionTile(RoleOp role) {
  ScheduleAttr schedule = role->getParentOfType<LaunchOp>().getSchedule();
  llvm::Expected<Partition> partition = choosePartition(role, schedule);
  if (!partition)
    return role.emitError("impossible schedule: ")
           << llvm::toString(partition.takeError());

  if (partition->piecesPerConsumer * role.getReplicas() > 1)
    return Partitioner(role, *partition).rewrite();
  role.setGranularity(Granularity::Pieces);
  return success();
}

namespace {
struct PartitionTile : fp8gemm::impl::PartitionTileBase<PartitionTile> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(partitionTile); }
};
} // namespace
