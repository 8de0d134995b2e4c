// Records what a function of one matmul, quantisation or expert layer computes,
// before lowering hides it. docs/artifact.md describes the fields.

#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Utils/ExpertChain.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Support/DebugStringHelper.h"

#include <charconv>

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DESCRIBEPROBLEM
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Of the function's arguments, and then of the values between a layer's ops.
using Positions = DenseMap<Value, int64_t>;

namespace {
/// A dictionary of what the launch plan can hold.
class Fields {
public:
  explicit Fields(Operation *op) : builder(op->getContext()) {}
  Fields(Operation *op, const Positions &positions)
      : builder(op->getContext()), positions(&positions) {}

  Fields &set(StringRef key, Attribute value) {
    list.set(key, value);
    return *this;
  }
  Fields &setFlag(StringRef key, bool value) {
    return set(key, builder.getBoolAttr(value));
  }
  Fields &setInteger(StringRef key, int64_t value) {
    return set(key, builder.getI64IntegerAttr(value));
  }
  Fields &setText(StringRef key, StringRef value) {
    return set(key, builder.getStringAttr(value));
  }
  Fields &setList(StringRef key, ArrayRef<Attribute> values) {
    return set(key, builder.getArrayAttr(values));
  }
  Fields &setPosition(StringRef key, Value value) {
    return value ? setInteger(key, positions->at(value)) : *this;
  }
  Fields &setNumber(StringRef key, double value);
  Fields &setBlock(StringRef key, ScalingAttr scaling);

  DictionaryAttr get() const {
    return list.getDictionary(builder.getContext());
  }

private:
  Builder builder;
  const Positions *positions = nullptr;
  NamedAttrList list;
};
} // namespace

/// As text, since JSON's numbers have no infinity.
Fields &Fields::setNumber(StringRef key, double value) {
  std::array<char, 32> text;
  char *end = std::to_chars(text.begin(), text.end(), value).ptr;
  return setText(key, StringRef(text.data(), end - text.data()));
}

Fields &Fields::setBlock(StringRef key, ScalingAttr scaling) {
  // The launch plan spells "all of them" as null.
  auto describe = [&](int64_t size) -> Attribute {
    if (ShapedType::isDynamic(size))
      return builder.getStringAttr("all");
    return builder.getI64IntegerAttr(size);
  };
  return setList(key,
                 {describe(scaling.getRows()), describe(scaling.getColumns())});
}

static Attribute describeStep(OpResult result, ArrayRef<int64_t> operands) {
  Operation *op = result.getOwner();
  std::string name = op->getName().getStringRef().str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    name += (" " + stringifyEnum(compare.getPredicate())).str();

  Fields step(op);
  step.setText("op", name)
      .setText("type", debugString(result.getType()))
      .set("operands", Builder(op).getI64ArrayAttr(operands));
  if (FloatAttr number; matchPattern(result, m_Constant(&number)))
    step.setNumber("value", number.getValueAsDouble());
  else if (APInt integer; matchPattern(result, m_ConstantInt(&integer)))
    step.setNumber("value", integer.roundToDouble(integer.getBitWidth() > 1));
  if (auto flagged = dyn_cast<arith::ArithFastMathInterface>(op))
    if (arith::FastMathFlagsAttr flags = flagged.getFastMathFlagsAttr())
      if (bitEnumContainsAny(flags.getValue(), arith::FastMathFlags::afn |
                                                   arith::FastMathFlags::arcp))
        step.setFlag("approximate", true);
  return step.get();
}

static Attribute describeEpilogue(MatmulOpInterface op,
                                  const Positions &positions) {
  SmallVector<Attribute> inputs, steps;
  for (auto [position, input] : llvm::enumerate(op.getInputs()))
    inputs.push_back(
        Fields(op, positions)
            .setPosition("argument", input)
            .setText("kind", stringifyEnum(op.getInputKind(position)))
            .get());

  Block &block = op.getEpilogue().front();
  DenseMap<Value, int64_t> numbers;
  for (Value argument : block.getArguments())
    numbers.try_emplace(argument, int64_t{numbers.size()});
  for (Operation &step : block.without_terminator()) {
    auto operands = llvm::map_to_vector(
        step.getOperands(), [&](Value operand) { return numbers[operand]; });
    for (OpResult result : step.getResults()) {
      steps.push_back(describeStep(result, operands));
      numbers.try_emplace(result, int64_t{numbers.size()});
    }
  }
  return Fields(op)
      .setFlag("gated", op.getGated())
      .setList("inputs", inputs)
      .setList("steps", steps)
      .setInteger("result", numbers[block.getTerminator()->getOperand(0)])
      .get();
}

/// What all kinds of matmul have.
static Fields describeProduct(MatmulOpInterface op,
                              const Positions &positions) {
  Fields problem(op, positions);
  problem.setPosition("a", op.getA())
      .setPosition("a_scales", op.getAScales())
      .setPosition("b", op.getB())
      .setPosition("b_scales", op.getBScales())
      .setPosition("d", op.getD())
      .setBlock("a_block", op.getAScaling())
      .setBlock("b_block", op.getBScaling())
      .setFlag("fast_accum", op.getFastAccum());
  if (PackingAttr packing = op.getPacking())
    problem.setText("b_packing", stringifyEnum(packing.getFormat()));
  if (op.getDScales())
    problem.setPosition("d_scales", op.getDScales())
        .setNumber("min_amax", op.getMinAmax().convertToDouble())
        .setFlag("power_of_two", op.getPowerOfTwo());
  if (!op.getEpilogue().empty())
    problem.set("epilogue", describeEpilogue(op, positions));
  return problem;
}

static DictionaryAttr describe(MatmulOpInterface op,
                               const Positions &positions) {
  GroupingAttr grouping = op.getGrouping();
  Fields problem = describeProduct(op, positions);
  if (auto grouped = dyn_cast<GroupedMatmulOp>(*op);
      grouped && grouped.getKeepTail())
    problem.setFlag("keep_tail", true);
  return problem.setPosition("groups", op.getGroups())
      .setText("grouping",
               grouping ? stringifyEnum(grouping.getKind()) : "none")
      .setInteger("alignment", grouping ? grouping.getRowAlignment() : 1)
      .setFlag("accumulate", op.getAccumulate())
      .setFlag("zero_padding", op.getZeroPadding())
      .get();
}

static DictionaryAttr describe(QuantizeOp op, const Positions &positions) {
  Fields problem(op, positions);
  if (op.getGivenScales())
    problem.setFlag("given_scales", true);
  return problem.setPosition("x", op.getX())
      .setPosition("gather", op.getGather())
      .setPosition("scatter", op.getScatter())
      .setPosition("data", op.getData())
      .setPosition("scales", op.getScales())
      .setBlock("block", op.getScaling())
      .setNumber("min_amax", op.getMinAmax().convertToDouble())
      .setFlag("power_of_two", op.getPowerOfTwo())
      .setFlag("transpose", op.getTranspose())
      .get();
}

static Positions numberArguments(func::FuncOp function) {
  Positions positions;
  for (BlockArgument argument : function.getArguments())
    positions[argument] = argument.getArgNumber();
  return positions;
}

/// Fails, and names none, unless all the operands are arguments.
static LogicalResult nameArguments(func::FuncOp function,
                                   ArrayRef<NamedOperand> operands) {
  if (!llvm::all_of(operands, [&](NamedOperand operand) {
        return llvm::is_contained(function.getArguments(), operand.value);
      }))
    return failure();
  for (auto [value, name] : operands) {
    unsigned position = cast<BlockArgument>(value).getArgNumber();
    if (!function.getArgAttr(position, Fp8gemmDialect::kNameAttrName))
      function.setArgAttr(position, Fp8gemmDialect::kNameAttrName,
                          StringAttr::get(function.getContext(), name));
  }
  return success();
}

/// Null if there is nothing to record but the arguments' names.
static DictionaryAttr describeOnlyOp(func::FuncOp function, Operation *only) {
  if (auto op = dyn_cast<MatmulOpInterface>(only)) {
    if (succeeded(nameArguments(function, getNamedOperands(op))))
      return describe(op, numberArguments(function));
  } else if (auto op = dyn_cast<MemoryBoundOpInterface>(only)) {
    if (succeeded(nameArguments(function, getNamedOperands(op))) &&
        isa<QuantizeOp>(only))
      return describe(cast<QuantizeOp>(only), numberArguments(function));
  }
  return {};
}

/// The operands of a layer's ops, but for those that link one to the next.
static SmallVector<NamedOperand> getOuterOperands(ExpertChain layer) {
  SmallVector<NamedOperand> operands;
  if (layer.mapIds)
    operands.append(
        {{layer.mapIds.getIds(), "ids"}, {layer.mapIds.getMap(), "map"}});
  if (layer.quantize)
    operands.push_back({layer.quantize.getX(), "x"});
  SmallVector<ExpertMatmulOpInterface, 2> matmuls = layer.getMatmuls();
  for (ExpertMatmulOpInterface op : matmuls) {
    bool isDispatch = isa<DispatchMatmulOp>(*op);
    for (NamedOperand operand : getNamedOperands(op)) {
      StringRef stem = operand.name.split('_').first;
      if ((stem == "ids" && layer.mapIds) ||
          (stem == "a" && (layer.quantize || op != matmuls.front())) ||
          (stem == "d" && op != matmuls.back()))
        continue;
      if (matmuls.size() == 2 && (stem == "b" || stem == "input"))
        operand.name = StringAttr::get(op.getContext(),
                                       (isDispatch ? "dispatch_" : "combine_") +
                                           operand.name);
      operands.push_back(operand);
    }
  }
  return operands;
}

/// Null unless all but what passes between the ops is the function's arguments.
static DictionaryAttr describe(func::FuncOp function, ExpertChain layer) {
  if (failed(nameArguments(function, getOuterOperands(layer))))
    return {};

  // Two tensors may start as one `tensor.empty`, so each op has its own map.
  Positions arguments = numberArguments(function);
  DenseMap<Operation *, Positions> positions;
  for (Operation *op : layer.getOps())
    positions[op] = arguments;
  SmallVector<Attribute> values;
  for (auto [destination, use] : layer.getLinks()) {
    if (destination->getOwner() == layer.mapIds)
      continue;
    for (OpOperand *operand : {destination, use})
      positions[operand->getOwner()][operand->get()] =
          arguments.size() + values.size();
    auto type = cast<ShapedType>(use->get().getType());
    values.push_back(Fields(function)
                         .setText("type", debugString(type.getElementType()))
                         .setInteger("rank", type.getRank())
                         .get());
  }

  ExpertMatmulOpInterface first = layer.getMatmuls().front();
  Fields problem(function, arguments);
  problem.setList("values", values)
      .setPosition("ids", layer.mapIds ? layer.mapIds.getIds() : first.getIds())
      .setPosition("map", layer.mapIds ? layer.mapIds.getMap() : Value())
      .setInteger("first_expert", first.getFirstExpert());
  if (std::optional<uint64_t> total = first.getTotalExperts())
    problem.setInteger("total_experts", *total);
  if (QuantizeOp op = layer.quantize)
    problem.set("quantize", describe(op, positions[op]));
  if (DispatchMatmulOp op = layer.dispatch)
    problem.set("dispatch", describeProduct(op, positions[op]).get());
  if (CombineMatmulOp op = layer.combine)
    problem.set("combine", describeProduct(op, positions[op])
                               .setPosition("weights", op.getWeights())
                               .setPosition("addend", op.getAddend())
                               .setFlag("round_terms", op.getRoundTerms())
                               .get());
  return problem.get();
}

/// Whether `op` makes or frees a tensor of no contents, or computes a size.
static bool onlyManagesMemory(Operation *op) {
  return isa<tensor::EmptyOp, memref::AllocOp, memref::DeallocOp>(op) ||
         (isMemoryEffectFree(op) &&
          llvm::all_of(op->getResultTypes(),
                       [](Type type) { return type.isIntOrIndex(); }));
}

static DictionaryAttr describe(func::FuncOp function) {
  SmallVector<Operation *> work;
  for (Operation &op : function.front().without_terminator())
    if (isLevel0(&op) || !(isOpTriviallyDead(&op) || onlyManagesMemory(&op)))
      work.push_back(&op);
  if (work.empty())
    return {};
  if (auto last = dyn_cast<ExpertMatmulOpInterface>(work.back())) {
    ExpertChain layer = ExpertChain::endingIn(last);
    return layer.getOps().size() == work.size() ? describe(function, layer)
                                                : DictionaryAttr();
  }
  return work.size() == 1 ? describeOnlyOp(function, work.front())
                          : DictionaryAttr();
}

namespace {
struct DescribeProblem : fp8gemm::impl::DescribeProblemBase<DescribeProblem> {
  LogicalResult runStep() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return success();
    if (DictionaryAttr problem = describe(function))
      function->setAttr(Fp8gemmDialect::kProblemAttrName, problem);
    return success();
  }
};
} // namespace
