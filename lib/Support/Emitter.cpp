// A builder whose integers have operators.

#include "fp8gemm/Support/Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using arith::CmpIPredicate;

constexpr auto kNoOverflow = arith::IntegerOverflowFlags::nsw;

Value Int::materialize(Operand operand) const {
  if (operand.value)
    return operand.value;
  return emitter->constant(value.getType(), operand.literal);
}

template <typename OpT, typename... Flags>
Int Int::apply(Operand rhs, Flags... flags) const {
  return emitter->of(
      emitter->createOrFold<OpT>(value, materialize(rhs), flags...));
}

Int Int::operator+(Operand rhs) const {
  return apply<arith::AddIOp>(rhs, kNoOverflow);
}
Int Int::operator-(Operand rhs) const {
  return apply<arith::SubIOp>(rhs, kNoOverflow);
}
Int Int::operator*(Operand rhs) const {
  return apply<arith::MulIOp>(rhs, kNoOverflow);
}
Int Int::operator/(Operand rhs) const { return apply<arith::DivUIOp>(rhs); }
Int Int::operator%(Operand rhs) const { return apply<arith::RemUIOp>(rhs); }
Int Int::operator&(Operand rhs) const { return apply<arith::AndIOp>(rhs); }
Int Int::operator|(Operand rhs) const { return apply<arith::OrIOp>(rhs); }
Int Int::operator^(Operand rhs) const { return apply<arith::XOrIOp>(rhs); }
Int Int::operator<<(Operand rhs) const { return apply<arith::ShLIOp>(rhs); }
Int Int::operator>>(Operand rhs) const { return apply<arith::ShRUIOp>(rhs); }
Int Int::min(Operand rhs) const { return apply<arith::MinSIOp>(rhs); }
Int Int::max(Operand rhs) const { return apply<arith::MaxSIOp>(rhs); }

Int Int::divideTerms(int64_t rhs) const {
  if (rhs == 1)
    return *this;
  Int quotient = emitter->constant(value.getType(), 0), rest = quotient;
  SmallVector<Value> terms{value};
  while (!terms.empty()) {
    Value term = terms.pop_back_val();
    auto product = term.getDefiningOp<arith::MulIOp>();
    std::optional<int64_t> factor =
        getConstantIntValue(product ? product.getRhs() : term);
    if (auto sum = term.getDefiningOp<arith::AddIOp>())
      terms.append({sum.getRhs(), sum.getLhs()});
    else if (!factor || *factor % rhs != 0)
      rest = rest + emitter->of(term);
    else if (product)
      quotient = quotient + emitter->of(product.getLhs()) * (*factor / rhs);
    else
      quotient = quotient + *factor / rhs;
  }
  return quotient + rest / rhs;
}

Int Int::compare(CmpIPredicate predicate, Operand rhs) const {
  return emitter->of(
      emitter->createOrFold<arith::CmpIOp>(predicate, value, materialize(rhs)));
}

Int Int::operator==(Operand rhs) const {
  return compare(CmpIPredicate::eq, rhs);
}
Int Int::operator!=(Operand rhs) const {
  return compare(CmpIPredicate::ne, rhs);
}
Int Int::operator<(Operand rhs) const {
  return compare(CmpIPredicate::slt, rhs);
}
Int Int::operator<=(Operand rhs) const {
  return compare(CmpIPredicate::sle, rhs);
}
Int Int::operator>=(Operand rhs) const {
  return compare(CmpIPredicate::sge, rhs);
}

Int Int::where(Value condition, Operand otherwise) const {
  return emitter->of(emitter->createOrFold<arith::SelectOp>(
      condition, value, materialize(otherwise)));
}

Int Int::castTo(Type type) const {
  Type from = value.getType();
  if (from == type)
    return *this;
  if (from.isIndex() || type.isIndex())
    return emitter->of(emitter->createOrFold<arith::IndexCastOp>(type, value));
  if (from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return emitter->of(emitter->createOrFold<arith::ExtSIOp>(type, value));
  return emitter->of(emitter->createOrFold<arith::TruncIOp>(type, value));
}

Int Int::toI32() const { return castTo(emitter->getI32Type()); }
Int Int::toI64() const { return castTo(emitter->getI64Type()); }
Int Int::toIndex() const { return castTo(emitter->getIndexType()); }

Int Emitter::constant(Type type, int64_t value) {
  return of(arith::ConstantOp::create(*this, getIntegerAttr(type, value)));
}

Int Emitter::size(Value memref, int64_t dimension) {
  return of(createOrFold<memref::DimOp>(memref, dimension)).toI64();
}

Int Emitter::stride(Value memref, int64_t dimension) {
  int64_t known =
      cast<MemRefType>(memref.getType()).getStridesAndOffset().first[dimension];
  if (ShapedType::isStatic(known))
    return i64(known);
  auto metadata = memref::ExtractStridedMetadataOp::create(*this, memref);
  return of(metadata.getStrides()[dimension]).toI64();
}

void Emitter::ifThen(Value condition, function_ref<void()> thenBody,
                     function_ref<void()> elseBody) {
  auto branch =
      scf::IfOp::create(*this, condition, static_cast<bool>(elseBody));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  thenBody();
  if (elseBody) {
    setInsertionPointToStart(branch.elseBlock());
    elseBody();
  }
}

Int Emitter::choose(Value condition, function_ref<Int()> thenValue,
                    function_ref<Int()> elseValue) {
  auto branch = scf::IfOp::create(*this, getI32Type(), condition,
                                  /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, Value(thenValue()));
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, Value(elseValue()));
  return of(branch.getResult(0));
}

ValueRange Emitter::loop(Value begin, Value end, Value step, ValueRange carried,
                         LoopBody body) {
  // The body is filled afterwards, when it can see the ops around it.
  auto loop =
      scf::ForOp::create(*this, begin, end, step, carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      *this, body(of(loop.getInductionVar()), loop.getRegionIterArgs()));
  return loop.getResults();
}

void mlir::fp8gemm::forbidUnrolling(Operation *loop) {
  MLIRContext *context = loop->getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
      {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}
