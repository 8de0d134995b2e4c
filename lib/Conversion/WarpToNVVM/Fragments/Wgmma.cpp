// Products of pieces, by WGMMA.
//
// `nvgpu.warpgroup.mma` will not do: it steps through an FP8 operand wrongly,
// always accumulates, and includes the wait.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Type mlir::fp8gemm::getAccumulatorType(VectorType piece) {
  return LLVM::LLVMStructType::getLiteral(
      piece.getContext(),
      SmallVector<Type>(countRegisters(piece), piece.getElementType()));
}

/// The address in a matrix descriptor of `row` of `buffer`. It counts 16-byte
/// chunks from the start of this CTA's shared memory.
static Int getStartChunk(Emitter &emitter, TypedValue<BufferType> buffer,
                         Value row) {
  constexpr int64_t kAddressMask = (1 << 18) - 1;
  Int memory = getSharedAddress(emitter, emitter.i32(0)) & kAddressMask;
  Int offset = getSharedOffset(emitter, buffer) +
               emitter.of(row) * buffer.getType().getSwizzle();
  Int firstChunk = memory / chip::kChunkBytes;
  return firstChunk + offset.divideTerms(chip::kChunkBytes);
}

/// The descriptor of a K-major operand with a 128-byte swizzle.
static Value getDescriptor(Emitter &emitter, Int startChunk) {
  Value low = arith::ExtUIOp::create(emitter, emitter.getI64Type(), startChunk);
  return emitter.of(low) | layout::kDescriptorFields;
}

static NVVM::WGMMATypes getMmaType(Type fp8) {
  return isa<Float8E5M2Type>(fp8) ? NVVM::WGMMATypes::e5m2
                                  : NVVM::WGMMATypes::e4m3;
}

static NVVM::WGMMATypes getMmaType(TypedValue<BufferType> buffer) {
  return getMmaType(buffer.getType().getElementType());
}

static Fragment startProduct(Emitter &emitter, MmaStartOp op,
                             FragmentsOf<MmaStartOp> operands) {
  VectorType piece = op.getType().getResult();
  Value accumulator =
      LLVM::PoisonOp::create(emitter, getAccumulatorType(piece));
  for (auto [index, value] : llvm::enumerate(operands.getRegisters()))
    accumulator =
        LLVM::InsertValueOp::create(emitter, accumulator, value, index);

  Int lhs = getStartChunk(emitter, op.getLhs(), op.getLhsRow());
  Int rhs = getStartChunk(emitter, op.getRhs(), op.getRhsRow());
  // If a body goes just once round the ring, every descriptor is invariant.
  // LLVM would keep them all in registers, and spill.
  ScheduleAttr schedule = op->getParentOfType<LaunchOp>().getSchedule();
  if (schedule.getUnroll() % schedule.getStages() == 0) {
    lhs = emitter.of(ptx::pin(emitter, lhs));
    rhs = emitter.of(ptx::pin(emitter, rhs));
  }
  auto shape = NVVM::MMAShapeAttr::get(op.getContext(), chip::kMmaRows,
                                       static_cast<int>(piece.getDimSize(1)),
                                       chip::kMmaDepth);
  // LLVM would clear the registers after the fence, and ptxas add another
  // fence.
  bool hasAddend =
      op.getAccumulate() && !matchPattern(op.getRegisters(), m_AnyZeroFloat());
  NVVM::WgmmaFenceAlignedOp::create(emitter);
  int64_t first = op.getFirst();
  for (int64_t k = first; k < first + op.getDepth(); k += chip::kMmaDepth) {
    // The hardware swizzles the sum, so a step along K is a plain addition.
    Value lhsDescriptor = getDescriptor(emitter, lhs + k / chip::kChunkBytes);
    Value rhsDescriptor = getDescriptor(emitter, rhs + k / chip::kChunkBytes);
    bool adds = k > first || hasAddend;
    accumulator = NVVM::WgmmaMmaAsyncOp::create(
        emitter, accumulator.getType(), accumulator, lhsDescriptor,
        rhsDescriptor, shape, getMmaType(op.getLhs()), getMmaType(op.getRhs()),
        NVVM::WGMMATypes::f32,
        adds ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero,
        NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
        NVVM::MMALayout::col, NVVM::MMAIntOverflowAttr());
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(emitter);
  return {accumulator};
}

static Fragment startPackedProduct(Emitter &emitter, MmaStartPackedOp op,
                                   FragmentsOf<MmaStartPackedOp> operands) {
  Fragment registers(operands.getRegisters());
  if (registers.empty())
    registers.assign(countRegisters(op.getType().getResult()),
                     LLVM::PoisonOp::create(emitter, emitter.getF32Type()));
  Int rhs = getStartChunk(emitter, op.getRhs(), op.getRhsRow());
  SmallVector<ptx::MmaStep> steps;
  int64_t k = op.getFirst();
  for (SmallVector<Value, 4> &weights : unpackWeights(emitter, op)) {
    steps.push_back({std::move(weights),
                     getDescriptor(emitter, rhs + k / chip::kChunkBytes)});
    k += chip::kMmaDepth;
  }
  // The next weights are expanded while these are multiplied. With MXFP4, a
  // wide piece gains more from fewer fences.
  size_t batch =
      op.getExponents() && steps.size() > 1 &&
              op.getType().getResult().getDimSize(1) >= chip::kMmaRows
          ? 2
          : 1;
  Value product;
  for (size_t first = 0; first < steps.size(); first += batch) {
    if (product)
      for (auto [index, value] : llvm::enumerate(registers))
        value = LLVM::ExtractValueOp::create(emitter, product, index);
    product = ptx::multiplyRegisters(
        emitter, registers, ArrayRef(steps).slice(first, batch),
        getMmaType(op.getPacking().getUnpackedType()), getMmaType(op.getRhs()),
        /*adds=*/first > 0, /*commits=*/first + batch == steps.size());
  }
  return {product};
}

/// Those that may stay in flight. Of several waits in a row, the first waits
/// for all.
static int64_t countLaterProducts(MmaWaitOp wait) {
  Operation *start = wait.getPending().getDefiningOp();
  if (!start || start->getBlock() != wait->getBlock() ||
      isa_and_nonnull<MmaWaitOp>(wait->getNextNode()))
    return 0;
  return llvm::count_if(
      llvm::make_range(std::next(start->getIterator()), wait->getIterator()),
      llvm::IsaPred<MmaStartOpInterface>);
}

static Fragment waitForProduct(Emitter &emitter, MmaWaitOp op,
                               FragmentsOf<MmaWaitOp> operands) {
  Value accumulator = operands.getPending().front();
  Fragment registers;
  int64_t count = countRegisters(op.getType());
  for (int64_t index = 0; index < count; ++index)
    registers.push_back(
        LLVM::ExtractValueOp::create(emitter, accumulator, index));
  return ptx::waitForProducts(emitter, registers, countLaterProducts(op));
}

void mlir::fp8gemm::populateMmaPatterns(const TypeConverter &types,
                                        RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<MmaStartOp, startProduct>,
               FragmentPattern<MmaStartPackedOp, startPackedProduct>,
               FragmentPattern<MmaWaitOp, waitForProduct>>(
      types, patterns.getContext());
}
