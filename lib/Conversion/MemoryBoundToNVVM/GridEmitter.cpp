// A grid of threads, each with vectors of its own.

#include "GridEmitter.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void GridEmitter::grid(Int ctas, int64_t threads,
                       function_ref<void(Int, Int)> body) {
  InsertionGuard guard(*this);
  auto enter = [&](OpFoldResult count, Attribute mapping) {
    auto loop = scf::ForallOp::create(*this, ArrayRef(count), ValueRange(),
                                      getArrayAttr(mapping));
    setInsertionPointToStart(loop.getBody());
    return of(loop.getInductionVar(0));
  };
  constexpr auto kX = gpu::MappingId::DimX;
  Int cta = enter(Value(ctas.toIndex()),
                  gpu::GPUBlockMappingAttr::get(getContext(), kX));
  Int thread = enter(getIndexAttr(threads),
                     gpu::GPUThreadMappingAttr::get(getContext(), kX));
  cta = cta.toI32();
  body(cta, thread.toI32());
}

Value GridEmitter::allocateShared(int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPoint(
      getInsertionBlock()->getParent()->getParentOfType<scf::ForallOp>());
  return memref::AllocOp::create(
      *this,
      MemRefType::get(count, getI32Type(), AffineMap(),
                      getSharedMemoryType(getContext()).getMemorySpace()));
}

Int GridEmitter::isWithin(Value index, Value size) {
  return of(
      createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, index, size));
}

/// The runs as the transfer ops take them. They are prepared first, because
/// only reads with nothing between them are lowered together.
static SmallVector<Run> prepare(GridEmitter &emitter, ArrayRef<Run> runs,
                                int64_t length) {
  SmallVector<Run> prepared(runs);
  for (Run &run : prepared) {
    for (Value &index : run.indices)
      index = emitter.of(index).toIndex();
    if (run.live && !isa<VectorType>(run.live.getType()))
      run.live = emitter.splat(run.live, length);
  }
  return prepared;
}

static AffineMapAttr getPermutation(Value memref, Along along) {
  unsigned rank = cast<MemRefType>(memref.getType()).getRank();
  unsigned dimension = rank - 1 - llvm::to_underlying(along);
  return AffineMapAttr::get(AffineMap::get(
      rank, 0, getAffineDimExpr(dimension, memref.getContext())));
}

SmallVector<Value> GridEmitter::read(Value memref, ArrayRef<Run> runs,
                                     int64_t length, int64_t padding,
                                     Along along) {
  Type type = getElementTypeOrSelf(memref);
  Value fill =
      isa<FloatType>(type)
          ? arith::ConstantOp::create(
                *this, getFloatAttr(type, static_cast<double>(padding)))
          : Value(constant(type, padding));
  SmallVector<Value> vectors;
  for (const Run &run : prepare(*this, runs, length))
    vectors.push_back(vector::TransferReadOp::create(
        *this, VectorType::get(length, type), memref, run.indices,
        getPermutation(memref, along), fill, run.live,
        getBoolArrayAttr(false)));
  return vectors;
}

void GridEmitter::write(ValueRange vectors, Value memref, ArrayRef<Run> runs,
                        Along along) {
  int64_t length = cast<VectorType>(vectors[0].getType()).getNumElements();
  for (auto [value, run] :
       llvm::zip_equal(vectors, prepare(*this, runs, length)))
    vector::TransferWriteOp::create(*this, value, memref, run.indices,
                                    getPermutation(memref, along), run.live,
                                    getBoolArrayAttr(false));
}

Value GridEmitter::splat(Value scalar, int64_t length) {
  return vector::BroadcastOp::create(
      *this, VectorType::get(length, scalar.getType()), scalar);
}

Value GridEmitter::zeros(Type type) {
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Value GridEmitter::pack(ValueRange scalars) {
  auto length = static_cast<int64_t>(scalars.size());
  return vector::FromElementsOp::create(
      *this, VectorType::get(length, scalars[0].getType()), scalars);
}

SmallVector<Value> GridEmitter::unpack(Value vector) {
  return vector::ToElementsOp::create(*this, vector).getElements();
}

Value GridEmitter::convert(Value value, Type elementType) {
  Type from = getElementTypeOrSelf(value);
  if (from == elementType)
    return value;
  Type type = withElements(value.getType(), elementType);
  if (from.getIntOrFloatBitWidth() < elementType.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(*this, type, value);
  return arith::TruncFOp::create(*this, type, value);
}
