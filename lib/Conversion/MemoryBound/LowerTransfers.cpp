// Implements a thread's accesses to global memory. No layout is refused: what
// is not dense, aligned and whole goes an element at a time.

#include "../InlinePtx.h"
#include "../Memory.h"
#include "GridEmitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTRANSFERS
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Moves one vector, as integers, in pieces of a given number of elements.
class Transfer {
public:
  Transfer(GridEmitter &emitter, VectorTransferOpInterface op);

  /// The elements of the widest piece that this vector could move in.
  int64_t getWidestPiece() const;
  /// Whether this thread's can.
  Int fitsPieces(int64_t piece) const;
  /// A read gives its vector.
  Value emit(int64_t piece);

private:
  Int isLive(int64_t element, int64_t piece) const;
  Value getAddress(int64_t element, int64_t piece) const;

  GridEmitter &emitter;
  VectorTransferOpInterface op;
  int64_t length, elementBytes;
  /// The mask, unless it is absent, is one i1 or one for each element.
  SmallVector<Value> mask;
  /// In bytes, and in elements up to the memref's end.
  Value address, stride, remaining;
};
} // namespace

static VectorType getBitsType(VectorType type) {
  return type.clone(
      IntegerType::get(type.getContext(), type.getElementTypeBitWidth()));
}

Transfer::Transfer(GridEmitter &emitter, VectorTransferOpInterface op)
    : emitter(emitter), op(op), length(op.getVectorType().getNumElements()),
      elementBytes(op.getVectorType().getElementTypeBitWidth() / CHAR_BIT) {
  if (Value given = op.getMask()) {
    auto splat = given.getDefiningOp<vector::BroadcastOp>();
    if (splat && !isa<VectorType>(splat.getSourceType()))
      mask = {splat.getSource()};
    else
      mask = emitter.unpack(given);
  }
  GlobalArray array(emitter, op.getBase(), isa<vector::TransferWriteOp>(*op));
  auto indices = llvm::map_to_vector(op.getIndices(), [&](Value index) {
    return Value(emitter.of(index).toI32());
  });
  unsigned dimension = op.getPermutationMap().getDimPosition(0);
  address = array.getAddress(indices);
  stride = array.getStride(dimension) * elementBytes;
  remaining = array.getSize(dimension) - emitter.of(indices[dimension]);
}

int64_t Transfer::getWidestPiece() const {
  return mask.size() > 1 ? 1 : std::gcd(length, kAccessBytes / elementBytes);
}

Int Transfer::fitsPieces(int64_t piece) const {
  Int left = emitter.of(remaining);
  Int fits = left <= 0;
  fits = fits | (left >= length);
  fits = fits & (emitter.of(stride) == elementBytes);
  Int low = emitter.of(
      LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), address));
  return fits & (low % (piece * elementBytes) == 0);
}

Int Transfer::isLive(int64_t element, int64_t piece) const {
  Int exists = emitter.of(remaining) >= (piece > 1 ? 1 : element + 1);
  return mask.empty() ? exists
                      : exists & emitter.of(mask[element % mask.size()]);
}

Value Transfer::getAddress(int64_t element, int64_t piece) const {
  Int step = piece > 1 ? emitter.i64(elementBytes) : emitter.of(stride);
  return LLVM::GEPOp::create(emitter, address.getType(), emitter.getI8Type(),
                             address, Value(step * element));
}

static Value castBits(Emitter &emitter, Value value, Type type) {
  return emitter.createOrFold<arith::BitcastOp>(type, value);
}

Value Transfer::emit(int64_t piece) {
  VectorType bits = getBitsType(op.getVectorType());
  SmallVector<Value> elements;
  if (auto read = dyn_cast<vector::TransferReadOp>(*op))
    elements.assign(
        length, castBits(emitter, read.getPadding(), bits.getElementType()));
  else
    elements = emitter.unpack(castBits(emitter, op.getVector(), bits));

  for (int64_t first = 0; first < length; first += piece) {
    auto part = MutableArrayRef(elements).slice(first, piece);
    Value value = piece == 1 ? part.front() : emitter.pack(part);
    Value live = isLive(first, piece), at = getAddress(first, piece);
    if (isa<vector::TransferWriteOp>(*op))
      ptx::storeIf(emitter, live, at, value);
    else if (Value loaded = ptx::loadIf(emitter, live, at, value); piece == 1)
      part.front() = loaded;
    else
      llvm::copy(emitter.unpack(loaded), part.begin());
  }
  if (isa<vector::TransferWriteOp>(*op))
    return nullptr;
  return castBits(emitter, emitter.pack(elements), op.getVectorType());
}

/// One branch for all of them, so that nothing comes between their accesses.
static void lowerTogether(ArrayRef<VectorTransferOpInterface> ops) {
  GridEmitter emitter(ops.front());
  SmallVector<Transfer> transfers;
  SmallVector<Value> results;
  Value fits;
  for (VectorTransferOpInterface op : ops) {
    Transfer &transfer = transfers.emplace_back(emitter, op);
    llvm::append_range(results, op->getResults());
    if (int64_t piece = transfer.getWidestPiece(); piece > 1)
      fits = fits ? transfer.fitsPieces(piece) & emitter.of(fits)
                  : transfer.fitsPieces(piece);
  }
  auto emitAll = [&](bool isWide) {
    SmallVector<Value> vectors;
    for (Transfer &transfer : transfers)
      if (Value read = transfer.emit(isWide ? transfer.getWidestPiece() : 1))
        vectors.push_back(read);
    return vectors;
  };

  SmallVector<Value> vectors;
  if (fits) {
    auto branch = scf::IfOp::create(emitter, ValueRange(results).getTypes(),
                                    fits, /*addThenBlock=*/true,
                                    /*addElseBlock=*/true);
    for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
      emitter.setInsertionPointToStart(block);
      scf::YieldOp::create(emitter, emitAll(block == branch.thenBlock()));
    }
    vectors = branch.getResults();
  } else {
    vectors = emitAll(/*isWide=*/false);
  }
  for (auto [result, vector] : llvm::zip_equal(results, vectors))
    result.replaceAllUsesWith(vector);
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
         llvm::is_contained({8U, 16U, 32U, 64U},
                            type.getElementTypeBitWidth()) &&
         (isa<vector::TransferWriteOp>(*op) ||
          type.getElementTypeBitWidth() > CHAR_BIT);
}

/// The bits of floats are ordered as integers are, but in reverse below zero.
static LogicalResult lowerAtomic(memref::AtomicRMWOp op) {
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

static LogicalResult lowerTransfers(LaunchThreadsOp launch) {
  SmallVector<SmallVector<VectorTransferOpInterface>> batches;
  WalkResult result =
      launch.walk([&](VectorTransferOpInterface op) -> WalkResult {
        if (!isSupported(op))
          return op->emitOpError(
              "must move a 1-D vector of an argument's elements, of 16 to 64 "
              "bits, or of 8 if it writes");
        Operation *previous = op->getPrevNode();
        if (!previous || previous->getName() != op->getName())
          batches.emplace_back();
        batches.back().push_back(op);
        return success();
      });
  if (result.wasInterrupted())
    return failure();
  llvm::for_each(batches, lowerTogether);
  return rewriteEach<memref::AtomicRMWOp>(launch, lowerAtomic);
}

namespace {
struct LowerTransfers : fp8gemm::impl::LowerTransfersBase<LowerTransfers> {
  void runOnOperation() override {
    if (failed(rewriteEach<LaunchThreadsOp>(getOperation(), lowerTransfers)))
      signalPassFailure();
  }
};
} // namespace
