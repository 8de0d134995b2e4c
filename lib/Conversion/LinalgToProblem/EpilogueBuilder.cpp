// Evaluates one element of the result symbolically, by inlining the body of
// each op that it comes from.

#include "EpilogueBuilder.h"

#include "DynamicSizes.h"
#include "Padding.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Support/KernelMath.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// A kind of input, and the loops that index it.
struct Indexing {
  InputKind kind;
  SmallVector<unsigned, 3> loops;
};

/// The part of a tensor that is an input.
struct Input {
  Value tensor;
  InputKind kind;
  /// How many of its first dimensions are merged into one.
  unsigned merged = 1;
  /// It is read by `tensor.extract`, so it may be longer than a dynamic loop.
  bool isLookedUp = false;
  /// For each dimension, after that: the offset, and the loop that runs along
  /// it, if any.
  SmallVector<std::pair<int64_t, std::optional<unsigned>>, 3> axes;
};

/// The loops are the result's dimensions, then the group if that is not one.
/// Methods return null on failure.
class EpilogueBuilder {
public:
  EpilogueBuilder(MatmulOpInterface matmul, const DenseSet<Operation *> &tail,
                  ArrayRef<int64_t> shape, std::string &reason);
  FailureOr<Epilogue> build(Value result, Value destination, OpBuilder &outer);

private:
  SmallVector<Indexing> getIndexings();
  Value evaluate(const Element &element);
  Value evaluateProducer(const Element &element);
  Value evaluateMatmul(ArrayRef<AffineExpr> indices);
  Value evaluateScalar(Iteration &iteration, Value scalar, IRMapping &known);
  unsigned countRowDimensions(const Element &element);
  bool spansColumns(const Element &element);
  Value addInput(const Element &element);
  Value materialize(const Input &input, OpBuilder &outer);
  Value takeAccumulation(Value value, Value destination);

  AffineExpr getLoop(unsigned loop) { return builder.getAffineDimExpr(loop); }
  unsigned getGroupLoop() const { return rank == 3 ? 0 : rank; }
  Value toF32(Value value);
  Value fail(const Twine &why) {
    reason = why.str();
    return {};
  }

  MatmulOpInterface matmul;
  const DenseSet<Operation *> &tail;
  std::string &reason;
  unsigned rank;
  Loops loops;
  /// The result has half the matmul's columns.
  bool halves = false;
  Epilogue epilogue;
  unsigned totals = 1;
  SmallVector<Input> inputs;
  /// The values that stand for the matmul's result, as it was.
  SmallVector<Value, 2> elements;
  ImplicitLocOpBuilder builder;
  DenseMap<std::pair<Value, AffineMap>, Value> evaluated;
};
} // namespace

EpilogueBuilder::EpilogueBuilder(MatmulOpInterface matmul,
                                 const DenseSet<Operation *> &tail,
                                 ArrayRef<int64_t> shape, std::string &reason)
    : matmul(matmul), tail(tail), reason(reason), rank(shape.size()),
      loops{SmallVector<int64_t, 4>(shape)},
      builder(matmul.getLoc(), matmul.getContext()) {
  if (std::optional<Extent> groups = getProblemExtents(matmul).groups)
    if (rank == 2)
      loops.sizes.push_back(groups->getSize());
}

SmallVector<Indexing> EpilogueBuilder::getIndexings() {
  auto all = llvm::to_vector<3>(llvm::seq(rank));
  unsigned column = rank - 1;
  SmallVector<Indexing> indexings{
      {InputKind::Scalar, {}},
      {InputKind::Column, {column}},
      {InputKind::Row, {all.begin(), all.end() - 1}},
      {InputKind::Element, all}};
  if (matmul.getGrouping())
    indexings.append({{InputKind::Scalar, {getGroupLoop()}},
                      {InputKind::Column, {getGroupLoop(), column}}});
  return indexings;
}

Value EpilogueBuilder::toF32(Value value) {
  if (value.getType().isF32())
    return value;
  return arith::ExtFOp::create(builder, builder.getF32Type(), value);
}

/// How many of its first indices make up the row together, or 1.
unsigned EpilogueBuilder::countRowDimensions(const Element &element) {
  for (unsigned count = 1; rank == 2 && count <= element.indices.size();
       ++count) {
    if (element.picksOneOf(count - 1))
      break;
    std::optional<AffineExpr> row =
        linearize(ArrayRef(element.indices).take_front(count),
                  element.getShape().take_front(count), builder.getContext());
    if (row && loops.getOffset(*row, getLoop(0)) == 0)
      return count;
  }
  return 1;
}

/// Whether several of its indices, as for heads, make up the column together.
bool EpilogueBuilder::spansColumns(const Element &element) {
  std::optional<AffineExpr> column =
      linearize(element.indices, element.getShape(), builder.getContext());
  return column && loops.getOffset(*column, getLoop(rank - 1)) == 0 &&
         ShapedType::isStatic(loops.sizes[rank - 1]) &&
         llvm::count_if(element.indices,
                        [](AffineExpr index) { return index != 0; }) > 1;
}

Value EpilogueBuilder::addInput(const Element &element) {
  Type type = getElementTypeOrSelf(element.value);
  if (!isOutputType(type))
    return fail(llvm::formatv("an input would have elements of {0}", type));

  unsigned merged = countRowDimensions(element);
  SmallVector<AffineExpr, 3> indices = element.indices;
  if (merged > 1) {
    indices.erase(indices.begin() + 1, indices.begin() + merged);
    indices.front() = loops.simplify(getLoop(0));
  }
  if (spansColumns(element)) {
    merged = element.indices.size();
    indices = {getLoop(rank - 1)};
  }
  for (const Indexing &indexing : getIndexings()) {
    Input input{element.value, indexing.kind, merged, element.isLookedUp, {}};
    ArrayRef<unsigned> wanted = indexing.loops;
    for (AffineExpr index : indices) {
      std::optional<int64_t> offset;
      if (!wanted.empty())
        offset = loops.getOffset(index, getLoop(wanted.front()));
      if (offset &&
          (*offset == 0 || ShapedType::isStatic(loops.sizes[wanted.front()])))
        input.axes.emplace_back(*offset, wanted.consume_front());
      else if (auto fixed = dyn_cast<AffineConstantExpr>(index))
        input.axes.emplace_back(fixed.getValue(), std::nullopt);
    }
    if (wanted.empty() && input.axes.size() == indices.size()) {
      inputs.push_back(input);
      return epilogue.block->addArgument(type, element.value.getLoc());
    }
  }
  return fail("an input is not one value for each row, column or element");
}

Value EpilogueBuilder::materialize(const Input &input, OpBuilder &outer) {
  Location loc = input.tensor.getLoc();
  auto type = dyn_cast<RankedTensorType>(input.tensor.getType());
  if (!type)
    return tensor::FromElementsOp::create(
        outer, loc, RankedTensorType::get({}, input.tensor.getType()),
        input.tensor);

  Value whole = input.tensor;
  if (input.merged > 1) {
    SmallVector<ReassociationIndices> groups{
        llvm::to_vector<2>(llvm::seq<int64_t>(input.merged))};
    for (int64_t axis : llvm::seq<int64_t>(input.merged, type.getRank()))
      groups.push_back({axis});
    whole = tensor::CollapseShapeOp::create(outer, loc, whole, groups);
    type = cast<RankedTensorType>(whole.getType());
  }
  SmallVector<OpFoldResult> offsets, sizes;
  SmallVector<int64_t> shape;
  bool isWhole = true;
  for (auto [axis, part] : llvm::enumerate(input.axes)) {
    auto [offset, loop] = part;
    int64_t size = loop ? loops.sizes[*loop] : 1;
    offsets.push_back(outer.getIndexAttr(offset));
    isWhole &= offset == 0;
    if (ShapedType::isStatic(size)) {
      sizes.push_back(outer.getIndexAttr(size));
    } else if (input.isLookedUp && *loop < rank) {
      sizes.push_back(tensor::getMixedSize(outer, loc, matmul.getD(), *loop));
      isWhole = false;
    } else {
      sizes.push_back(tensor::getMixedSize(outer, loc, whole, axis));
      size = type.getDimSize(axis);
    }
    if (loop)
      shape.push_back(size);
  }
  if (isWhole && llvm::equal(shape, type.getShape()))
    return whole;
  SmallVector<OpFoldResult> strides(sizes.size(), outer.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(outer, loc, type.clone(shape), whole,
                                        offsets, sizes, strides);
}

Value EpilogueBuilder::evaluateMatmul(ArrayRef<AffineExpr> indices) {
  bool isUp = false;
  for (unsigned axis = 0; axis < rank; ++axis) {
    std::optional<int64_t> offset =
        loops.getOffset(indices[axis], getLoop(axis));
    isUp = halves && axis == rank - 1 && offset == loops.sizes[axis];
    if (offset != 0 && !isUp)
      return fail("it reads the matmul's result at other positions than its "
                  "own, or its own in each half");
  }

  Value value = epilogue.block->getArgument(isUp ? 1 : 0);
  if (!matmul.getEpilogue().empty()) {
    Block &before = matmul.getEpilogue().front();
    SmallVector<Value> arguments{value};
    if (matmul.getGated())
      arguments.push_back(epilogue.block->getArgument(1));
    for (auto [position, input] : llvm::enumerate(matmul.getInputs())) {
      Element element{input, {}};
      for (const Indexing &indexing : getIndexings())
        if (indexing.kind == matmul.getInputKind(position) &&
            indexing.loops.size() == element.getShape().size())
          for (unsigned loop : indexing.loops)
            element.indices.push_back(loop < rank ? indices[loop]
                                                  : getLoop(loop));
      if (!arguments.emplace_back(evaluate(element)))
        return {};
    }
    IRMapping mapping;
    mapping.map(before.getArguments(), arguments);
    for (Operation &op : before.without_terminator())
      builder.clone(op, mapping);
    value = mapping.lookup(before.getTerminator()->getOperand(0));
  }
  if (matmul.getAccumulate()) {
    Value old = evaluate({matmul.getD(), SmallVector<AffineExpr, 3>(indices)});
    if (!old)
      return {};
    value = arith::AddFOp::create(builder, value, toF32(old));
  }
  Type type = getElementTypeOrSelf(matmul.getD());
  return elements.emplace_back(
      type.isF32() ? value : arith::TruncFOp::create(builder, type, value));
}

Value EpilogueBuilder::evaluateScalar(Iteration &iteration, Value scalar,
                                      IRMapping &known) {
  if (known.contains(scalar))
    return known.lookup(scalar);
  if (std::optional<Element> source = iteration.getSource(scalar)) {
    Value value = evaluate(*source);
    if (value)
      known.map(scalar, value);
    return value;
  }
  Operation *op = scalar.getDefiningOp();
  if (!canComputeInEpilogue(op))
    return fail("a kernel cannot compute '" + op->getName().getStringRef() +
                "' on these types");
  for (Value operand : op->getOperands())
    if (!evaluateScalar(iteration, operand, known))
      return {};
  builder.clone(*op, known);
  return known.lookup(scalar);
}

/// Whether repeating its work in the epilogue costs next to nothing.
static bool onlyCopies(linalg::LinalgOp op) {
  return llvm::all_of(op.getBlock()->without_terminator(),
                      llvm::IsaPred<arith::ExtFOp, arith::TruncFOp>);
}

/// Whether it rounds what only it takes from a matmul. That matmul can then
/// store the narrower result itself.
static bool narrowsMatmul(Iteration &iteration) {
  Value result = iteration.op->getResult(0);
  if (!iteration.getYielded().getDefiningOp<arith::TruncFOp>() ||
      !isOutputType(getElementTypeOrSelf(result)))
    return false;
  Operation *op = iteration.op;
  while (isView(op) || isPointwise(op)) {
    auto source = llvm::find_if(op->getOperands(), [](Value operand) {
      return isa<ShapedType>(operand.getType()) && operand.hasOneUse();
    });
    op = source == op->operand_end() ? nullptr : (*source).getDefiningOp();
  }
  return isa_and_present<MatmulOp, BatchMatmulOp>(op);
}

Value EpilogueBuilder::evaluateProducer(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  bool inTail = tail.contains(op);
  if (op == matmul)
    return evaluateMatmul(element.indices);
  if (isa<arith::ConstantOp>(op) && element.value.getType().isIntOrFloat())
    return builder.clone(*op)->getResult(0);
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)) &&
                               splat.getElementType().isIntOrFloat())
    return arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());

  if (std::optional<Iteration> iteration = getIteration(element)) {
    if (!inTail && ((!op->hasOneUse() && !onlyCopies(iteration->op)) ||
                    narrowsMatmul(*iteration)))
      return {};
    if (!keepsDynamicSizes(*iteration, tail, loops))
      return fail("it may read only a part of a dynamic size");
    IRMapping known;
    return evaluateScalar(*iteration, iteration->getYielded(), known);
  }
  std::optional<Element> source = lookThroughView(element);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (source &&
      (!slice || (inTail && keepsDynamicSizes(slice, *source, matmul, loops))))
    return evaluate(*source);
  return fail("a slice or a reshape on the way depends on dynamic values");
}

Value EpilogueBuilder::evaluate(const Element &element) {
  Element plain{element.value, {}, element.isLookedUp};
  for (AffineExpr index : element.indices)
    plain.indices.push_back(loops.simplify(index));
  std::pair key(plain.value,
                AffineMap::get(loops.sizes.size(), kRowSymbols, plain.indices,
                               builder.getContext()));
  if (auto found = evaluated.find(key); found != evaluated.end())
    return found->second;

  Operation *op = plain.value.getDefiningOp();
  Value value = op ? evaluateProducer(plain) : Value();
  if (!value && !tail.contains(op))
    value = addInput(plain);
  return evaluated[key] = value;
}

/// If `value` is a sum with the destination's old value, leaves that to
/// `accumulate`. As an input it would have to be copied.
Value EpilogueBuilder::takeAccumulation(Value value, Value destination) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  for (unsigned side = 0; sum && side < 2; ++side) {
    Value term = sum.getOperand(side);
    if (auto extension = term.getDefiningOp<arith::ExtFOp>())
      term = extension.getIn();
    auto argument = dyn_cast<BlockArgument>(term);
    if (!argument || argument.getArgNumber() < totals)
      continue;
    const Input &input = inputs[argument.getArgNumber() - totals];
    auto merged = destination.getDefiningOp<tensor::CollapseShapeOp>();
    if (input.kind == InputKind::Element &&
        (input.tensor == destination ||
         (merged && input.tensor == merged.getSrc()))) {
      epilogue.accumulate = true;
      return sum.getOperand(1 - side);
    }
  }
  return value;
}

FailureOr<Epilogue> EpilogueBuilder::build(Value result, Value destination,
                                           OpBuilder &outer) {
  ArrayRef<int64_t> before =
      cast<ShapedType>(matmul.getD().getType()).getShape();
  ArrayRef<int64_t> after = ArrayRef(loops.sizes).take_front(rank);
  std::optional<SmallVector<AffineExpr, 3>> indices(
      builder.getMultiDimIdentityMap(rank).getResults());
  if (mergeRows(matmul, result)) {
    indices = delinearize(
        getLoop(0), cast<ShapedType>(result.getType()).getShape().drop_back());
    if (indices)
      indices->push_back(getLoop(1));
  }
  bool keepsRows =
      before.size() == after.size() && before.drop_back() == after.drop_back();
  halves = keepsRows && !matmul.getGated() && after.back() > 0 &&
           after.back() * 2 == before.back();
  if (!indices || (before != after && !halves)) {
    fail("its shape is neither the matmul's, nor that with half the columns");
    return failure();
  }
  epilogue.gated = halves || matmul.getGated();
  totals = epilogue.gated ? 2 : 1;
  epilogue.block = std::make_unique<Block>();
  Block &block = *epilogue.block;
  for (unsigned total = 0; total < totals; ++total)
    block.addArgument(builder.getF32Type(), builder.getLoc());
  builder.setInsertionPointToEnd(&block);

  Value value = evaluate({result, *indices});
  if (value && elements.empty())
    value = fail("it does not read the matmul's result");
  if (value && !agreesOnPadding(matmul, elements, value,
                                isFp8(getElementTypeOrSelf(destination))))
    value = fail("it would change the rows that belong to no group");
  if (!value)
    return failure();
  // The store does the last rounding.
  auto rounding = value.getDefiningOp<arith::TruncFOp>();
  if (rounding && rounding.getIn().getType().isF32() &&
      !rounding.getRoundingmode() &&
      value.getType() == getElementTypeOrSelf(destination))
    value = rounding.getIn();
  YieldOp::create(builder, toF32(takeAccumulation(value, destination)));

  // Attempts that failed have left ops and arguments behind.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (block.getArgument(totals + position).use_empty())
      continue;
    epilogue.inputs.push_back(materialize(input, outer));
    epilogue.kinds.push_back(input.kind);
  }
  llvm::BitVector unused(block.getNumArguments());
  for (BlockArgument argument : block.getArguments().drop_front(totals))
    unused[argument.getArgNumber()] = argument.use_empty();
  block.eraseArguments(unused);
  if (block.getNumArguments() == 1 && llvm::hasSingleElement(block))
    epilogue.block.reset();
  return std::move(epilogue);
}

std::optional<Matrix> mlir::fp8gemm::mergeRows(MatmulOpInterface matmul,
                                               Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  if (rank <= 2 || cast<ShapedType>(matmul.getD().getType()).getRank() != 2)
    return std::nullopt;
  return Matrix{tensor, rank - 1};
}

RankedTensorType mlir::fp8gemm::getMergedType(MatmulOpInterface matmul,
                                              Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  std::optional<Matrix> matrix = mergeRows(matmul, tensor);
  return matrix ? type.clone(matrix->getShape()) : type;
}

FailureOr<Epilogue> mlir::fp8gemm::buildEpilogue(
    MatmulOpInterface matmul, const DenseSet<Operation *> &tail, Value result,
    Value destination, OpBuilder &builder, std::string &reason) {
  return EpilogueBuilder(matmul, tail, getMergedType(matmul, result).getShape(),
                         reason)
      .build(result, destination, builder);
}
