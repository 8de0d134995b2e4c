// The direct path of an expert layer. Nothing is sorted: a tile serves one
// token, in its first row, and looks up the expert itself. Its other rows hold
// whatever follows in A, and are not stored.

#include "TileBody.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Value mlir::fp8gemm::countDirectRows(Emitter &host,
                                     ExpertMatmulOpInterface op) {
  int64_t perToken = op.getScheduleAttr().getTileM() *
                     (isa<DispatchMatmulOp>(*op) ? op.getChoices() : 1);
  Int tokens = host.size(op.getIds(), 0);
  int64_t most = kMaxSize / perToken;
  if (Value fits = tokens <= most; !matchPattern(fits, m_One()))
    cf::AssertOp::create(host, fits,
                         "the direct path takes at most " +
                             std::to_string(most) + " tokens");
  return (tokens * perToken).toI32();
}

Value TileBody::chooseExpert(Value token, Value choice) {
  auto expert = cast<ExpertMatmulOpInterface>(*op);
  Emitter host(tile->getParentOfType<LaunchOp>());
  Value count = host.size(op.getB(), 0).toI32();

  Int id = emitter.of(LoadNumberOp::create(emitter, expert.getIds(),
                                           ValueRange{token, choice}));
  Type type = Value(id).getType();
  // What lies below the first wraps round to far above the last.
  Int local = emitter.of(emitter.createOrFold<arith::SubIOp>(
      id,
      emitter.constant(type, static_cast<int64_t>(expert.getFirstExpert()))));
  group = local.toI32();
  return arith::CmpIOp::create(emitter, arith::CmpIPredicate::ult, local,
                               type.isInteger(64) ? emitter.of(count).toI64()
                                                  : count);
}

void TileBody::emitDispatch() {
  int64_t choices = cast<ExpertMatmulOpInterface>(*op).getChoices();
  Int number = emitter.of(tile.getRow()) / schedule.getTileM();
  Int token = number / choices, choice = number % choices;
  rowOfA = {token};
  rowOfD = rowOfInputs = {token, choice};
  rowEnd = choice + 1;
  emitter.ifThen(chooseExpert(token, choice), [&] { emitProduct(); });
}

void TileBody::emitCombine() {
  auto combine = cast<CombineMatmulOp>(*op);
  Int token = emitter.of(tile.getRow()) / schedule.getTileM();
  rowOfD = {token};
  rowEnd = token + 1;
  VectorType type = getTileType(emitter.getF32Type());

  // This is the arithmetic of the sorted path, so that both give the same bits.
  auto addTerm = [&](Value sum) -> Value {
    SmallVector<Value> totals = sumOverK();
    Value weights = combine.getWeights()
                        ? loadInput(combine.getWeights(), InputKind::Row)
                        : Value();
    Value term = finish(totals);
    if (combine.getRoundTerms()) {
      term = arith::TruncFOp::create(emitter,
                                     getTileType(emitter.getBF16Type()), term);
      term = arith::ExtFOp::create(emitter, type, term);
    }
    if (!weights)
      return arith::AddFOp::create(emitter, sum, term);
    return math::FmaOp::create(
        emitter, SpreadOp::create(emitter, type, weights, Axis::Rows), term,
        sum);
  };
  auto addChoice = [&](Int choice, ValueRange sum) -> SmallVector<Value> {
    rowOfA = rowOfInputs = {token, choice};
    auto ifLocal = scf::IfOp::create(emitter, type, chooseExpert(token, choice),
                                     /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(emitter);
    emitter.setInsertionPointToStart(ifLocal.thenBlock());
    scf::YieldOp::create(emitter, addTerm(sum.front()));
    emitter.setInsertionPointToStart(ifLocal.elseBlock());
    scf::YieldOp::create(emitter, sum);
    return ifLocal.getResults();
  };
  Value first = emitter.i32(0),
        end = emitter.i32(cast<ExpertMatmulOpInterface>(*op).getChoices());
  Value step = emitter.i32(1);
  Value sum =
      emitter.loop(first, end, step, getZeros(emitter.getF32Type()), addChoice)
          .front();

  if (combine.getAddend()) {
    Value addend = loadTile(combine.getAddend());
    if (addend.getType() != type)
      addend = arith::ExtFOp::create(emitter, type, addend);
    sum = arith::AddFOp::create(emitter, sum, addend);
  }
  storeRounded(sum);
}
