// Implements a thread's accesses to global memory. No layout is refused: what
// is not dense, aligned and whole goes an element at a time.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "ScalarBody.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTRANSFERS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Moves the elements of one vector, as integers.
class Transfer {
public:
  Transfer(GridEmitter &emitter, VectorTransferOpInterface op);

  bool masksEachElement() const { return mask.size() > 1; }
  /// Whether this thread's vector can move in pieces of so many elements.
  Int fitsPieces(int64_t piece) const;
  /// What a write stores, or what a read gives where it loads nothing.
  Value getBits() const { return bits; }

  // Each gives the bits that the vector then has.
  Value moveInPieces(int64_t piece) const;
  /// Moves the first of `current` as element `index`, and rotates it to the
  /// end.
  Value moveNext(Value current, Int index) const;

private:
  Value move(Value value, Int live, Int offset, size_t element = 0) const;

  GridEmitter &emitter;
  bool isWrite;
  int64_t length, elementBytes;
  /// Empty, one i1, or one for each element.
  SmallVector<Value> mask;
  Value bits, address;
  /// In bytes, and in elements up to the memref's end.
  Value stride, remaining;
};
} // namespace

static Value castBits(Emitter &emitter, Value value, Type type) {
  return emitter.createOrFold<arith::BitcastOp>(type, value);
}

Transfer::Transfer(GridEmitter &emitter, VectorTransferOpInterface op)
    : emitter(emitter), isWrite(isa<vector::TransferWriteOp>(*op)),
      length(op.getVectorType().getNumElements()),
      elementBytes(op.getVectorType().getElementTypeBitWidth() / CHAR_BIT) {
  if (Value given = op.getMask()) {
    auto splat = given.getDefiningOp<vector::BroadcastOp>();
    if (splat && !isa<VectorType>(splat.getSourceType()))
      mask = {splat.getSource()};
    else
      mask = emitter.unpack(given);
  }
  Type integer = emitter.getIntegerType(elementBytes * CHAR_BIT);
  if (auto read = dyn_cast<vector::TransferReadOp>(*op))
    bits = emitter.splat(castBits(emitter, read.getPadding(), integer), length);
  else
    bits = castBits(emitter, op.getVector(), op.getVectorType().clone(integer));

  GlobalArray array(emitter, op.getBase(), isWrite);
  auto indices = llvm::map_to_vector(op.getIndices(), [&](Value index) {
    return Value(emitter.of(index).toI32());
  });
  unsigned dimension = op.getPermutationMap().getDimPosition(0);
  address = array.getAddress(indices);
  stride = array.getStride(dimension) * elementBytes;
  remaining = array.getSize(dimension) - emitter.of(indices[dimension]);
}

Int Transfer::fitsPieces(int64_t piece) const {
  Int left = emitter.of(remaining);
  Int fits = left <= 0;
  fits = fits | (left >= length);
  fits = fits & (emitter.of(stride) == elementBytes);
  Int low = emitter.of(
      LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), address));
  return fits & ((low & (piece * elementBytes - 1)) == 0);
}

Value Transfer::move(Value value, Int live, Int offset, size_t element) const {
  if (!mask.empty())
    live = live & emitter.of(mask[element % mask.size()]);
  Value at = LLVM::GEPOp::create(emitter, address.getType(),
                                 emitter.getI8Type(), address, Value(offset));
  if (!isWrite)
    return ptx::loadIf(emitter, live, at, value);
  ptx::storeIf(emitter, live, at, value);
  return value;
}

Value Transfer::moveInPieces(int64_t piece) const {
  SmallVector<Value> elements = emitter.unpack(bits);
  for (int64_t first = 0; first < length; first += piece) {
    auto part = MutableArrayRef(elements).slice(first, piece);
    // Wider pieces are dense, and exist all together or not at all.
    Int live = emitter.of(remaining) >= (piece == 1 ? first + 1 : 1);
    Int offset = piece == 1 ? emitter.of(stride) * first
                            : emitter.i64(first * elementBytes);
    llvm::copy(emitter.unpack(move(emitter.pack(part), live, offset, first)),
               part.begin());
  }
  return emitter.pack(elements);
}

Value Transfer::moveNext(Value current, Int index) const {
  SmallVector<Value> elements = emitter.unpack(current);
  Int live = index < emitter.of(remaining);
  elements.push_back(
      move(elements.front(), live, index.toI64() * emitter.of(stride)));
  return emitter.pack(ArrayRef(elements).drop_front());
}

/// A loop, since unrolled it would take registers from the usual case.
static ValueRange moveOneByOne(GridEmitter &emitter,
                               ArrayRef<Transfer> transfers, int64_t length) {
  auto step = [&](Int index, ValueRange vectors) {
    SmallVector<Value> next;
    for (auto [transfer, current] : llvm::zip_equal(transfers, vectors))
      next.push_back(transfer.moveNext(current, index));
    return next;
  };
  Value begin = emitter.i32(0), end = emitter.i32(length);
  ValueRange results = emitter.loop(
      begin, end, emitter.i32(1),
      llvm::map_to_vector(transfers, std::mem_fn(&Transfer::getBits)), step);
  forbidUnrolling(results.front().getDefiningOp());
  return results;
}

/// One branch for all of them, so that nothing comes between their accesses.
static SmallVector<Value> moveAll(GridEmitter &emitter,
                                  ArrayRef<Transfer> transfers) {
  auto type = cast<VectorType>(transfers.front().getBits().getType());
  int64_t length = type.getNumElements();
  int64_t piece = std::gcd(length, getAccessLength(type));
  if (llvm::any_of(transfers, std::mem_fn(&Transfer::masksEachElement)))
    piece = 1;
  auto moveInPieces = [&] {
    return llvm::map_to_vector(transfers, [&](const Transfer &transfer) {
      return transfer.moveInPieces(piece);
    });
  };
  if (piece == 1)
    return moveInPieces();

  Int fits = transfers.front().fitsPieces(piece);
  for (const Transfer &transfer : transfers.drop_front())
    fits = fits & transfer.fitsPieces(piece);
  auto branch = scf::IfOp::create(
      emitter, SmallVector<Type>(transfers.size(), type), fits,
      /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(emitter, moveInPieces());
  emitter.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(emitter, moveOneByOne(emitter, transfers, length));
  return branch.getResults();
}

static void lowerTogether(ArrayRef<VectorTransferOpInterface> ops) {
  GridEmitter emitter(ops.front());
  SmallVector<Transfer> transfers;
  for (VectorTransferOpInterface op : ops)
    transfers.emplace_back(emitter, op);
  for (auto [op, bits] : llvm::zip_equal(ops, moveAll(emitter, transfers)))
    for (Value result : op->getResults())
      result.replaceAllUsesWith(castBits(emitter, bits, result.getType()));
  for (VectorTransferOpInterface op : ops)
    op->erase();
}

static bool isOfHost(Value memref) {
  return isa<MemRefType>(memref.getType()) &&
         cast<MemRefType>(memref.getType()).isStrided() &&
         !memref.getParentRegion()->getParentOfType<LaunchThreadsOp>();
}

static bool isSupported(VectorTransferOpInterface op) {
  VectorType type = op.getVectorType();
  return isOfHost(op.getBase()) && type.getRank() == 1 && !type.isScalable() &&
         !op.hasBroadcastDim() && type.getElementType().isIntOrFloat() &&
         type.getElementType() == getElementTypeOrSelf(op.getBase()) &&
         llvm::is_contained({8U, 16U, 32U, 64U}, type.getElementTypeBitWidth());
}

/// Upstream's lowering would order it against all of the thread's accesses.
static LogicalResult lowerCount(memref::AtomicRMWOp op, memref::ViewOp array) {
  if (!op.getType().isInteger(32) || op.getIndices().size() != 1 ||
      !op->use_empty() || op.getKind() != arith::AtomicRMWKind::addi)
    return op.emitOpError("must be an addi on a shared array of i32, whose "
                          "result is not used");
  Emitter emitter(op);
  Int offset = emitter.of(array.getByteShift()) +
               emitter.of(op.getIndices().front()) * sizeof(int32_t);
  LLVM::AtomicRMWOp::create(
      emitter, LLVM::AtomicBinOp::add,
      toSharedPointer(emitter, getSharedAddress(emitter, offset.toI32())),
      op.getValue(), LLVM::AtomicOrdering::monotonic);
  op.erase();
  return success();
}

/// The bits of floats are ordered as integers are, but in reverse below zero.
static LogicalResult lowerAtomic(memref::AtomicRMWOp op) {
  if (auto array = op.getMemref().getDefiningOp<memref::ViewOp>();
      array && array.getSource().getDefiningOp<SharedMemoryOp>())
    return lowerCount(op, array);
  if (!isOfHost(op.getMemref()) || !op.getType().isF32() || !op->use_empty() ||
      op.getKind() != arith::AtomicRMWKind::maxnumf)
    return op.emitOpError("must be a maxnumf on an argument of f32, whose "
                          "result is not used");
  Emitter emitter(op);
  Value address = GlobalArray(emitter, op.getMemref(), /*written=*/true)
                      .getAddress(op.getIndices());
  Int bits = emitter.of(castBits(emitter, op.getValue(), emitter.getI32Type()));
  auto update = [&](LLVM::AtomicBinOp operation) {
    LLVM::AtomicRMWOp::create(emitter, operation, address, bits,
                              LLVM::AtomicOrdering::monotonic);
  };
  Value isNumber = arith::CmpFOp::create(emitter, arith::CmpFPredicate::ORD,
                                         op.getValue(), op.getValue());
  emitter.ifThen(isNumber, [&] {
    emitter.ifThen(
        bits >= 0, [&] { update(LLVM::AtomicBinOp::max); },
        [&] { update(LLVM::AtomicBinOp::umin); });
  });
  op.erase();
  return success();
}

/// An index that was read from a tensor may be anything, so it is clamped.
static void lowerLoad(memref::LoadOp op) {
  if (!isOfHost(op.getMemref()))
    return;
  Emitter emitter(op);
  GlobalArray array(emitter, op.getMemref());
  SmallVector<Value> indices;
  for (Value index : op.getIndices()) {
    Int last = array.getSize(static_cast<int64_t>(indices.size())) - 1;
    indices.push_back(emitter.of(index).toI64().clamp(0, last.toI64()).toI32());
  }
  op.replaceAllUsesWith(castBits(emitter, array.load(indices), op.getType()));
  op.erase();
}

static void lowerStore(memref::StoreOp op) {
  if (!isOfHost(op.getMemref()))
    return;
  Emitter emitter(op);
  LLVM::StoreOp::create(emitter, toBytes(emitter, op.getValue()),
                        GlobalArray(emitter, op.getMemref(), /*written=*/true)
                            .getAddress(op.getIndices()));
  op.erase();
}

static LogicalResult lowerTransfers(LaunchThreadsOp launch) {
  SmallVector<SmallVector<VectorTransferOpInterface>> batches;
  WalkResult result =
      launch.walk([&](VectorTransferOpInterface op) -> WalkResult {
        if (!isSupported(op))
          return op->emitOpError(
              "must move a 1-D vector of an argument's elements, of 8 to 64 "
              "bits");
        // Nothing waits for a write, so each can have its own branch.
        auto previous =
            dyn_cast_or_null<vector::TransferReadOp>(op->getPrevNode());
        if (!previous || !isa<vector::TransferReadOp>(*op) ||
            previous.getVectorType() != op.getVectorType())
          batches.emplace_back();
        batches.back().push_back(op);
        return success();
      });
  if (result.wasInterrupted())
    return failure();
  llvm::for_each(batches, lowerTogether);
  launch.walk(lowerLoad);
  launch.walk(lowerStore);
  return rewriteEach<memref::AtomicRMWOp>(launch, lowerAtomic);
}

namespace {
struct LowerTransfers : fp8gemm::impl::LowerTransfersBase<LowerTransfers> {
  LogicalResult runStep() override {
    return lowerEach<LaunchThreadsOp>(lowerTransfers);
  }
};
} // namespace
