// Records what a function of one matmul, or of one quantisation, computes,
// before lowering hides it. docs/artifact.md describes the fields.

#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Support/DebugStringHelper.h"

#include <charconv>

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DESCRIBEPROBLEM
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// A dictionary of what the launch plan can hold.
class Fields {
public:
  explicit Fields(Operation *op) : builder(op->getContext()) {}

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
  Fields &setPosition(StringRef key, Value argument) {
    if (!argument)
      return *this;
    return setInteger(key, cast<BlockArgument>(argument).getArgNumber());
  }
  Fields &setNumber(StringRef key, double value);
  Fields &setBlock(StringRef key, ScalingAttr scaling);

  DictionaryAttr get() const {
    return list.getDictionary(builder.getContext());
  }

private:
  Builder builder;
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

static Attribute describeEpilogue(MatmulOpInterface op) {
  SmallVector<Attribute> inputs, steps;
  for (auto [position, input] : llvm::enumerate(op.getInputs()))
    inputs.push_back(
        Fields(op)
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

static DictionaryAttr describe(MatmulOpInterface op) {
  GroupingAttr grouping = op.getGrouping();
  Fields problem(op);
  problem.setPosition("a", op.getA())
      .setPosition("a_scales", op.getAScales())
      .setPosition("b", op.getB())
      .setPosition("b_scales", op.getBScales())
      .setPosition("groups", op.getGroups())
      .setPosition("d", op.getD())
      .setText("grouping",
               grouping ? stringifyEnum(grouping.getKind()) : "none")
      .setInteger("alignment", grouping ? grouping.getRowAlignment() : 1)
      .setBlock("a_block", op.getAScaling())
      .setBlock("b_block", op.getBScaling())
      .setFlag("accumulate", op.getAccumulate())
      .setFlag("fast_accum", op.getFastAccum())
      .setFlag("zero_padding", op.getZeroPadding());
  if (op.getDScales())
    problem.setPosition("d_scales", op.getDScales())
        .setNumber("min_amax", op.getMinAmax().convertToDouble())
        .setFlag("power_of_two", op.getPowerOfTwo());
  if (!op.getEpilogue().empty())
    problem.set("epilogue", describeEpilogue(op));
  return problem.get();
}

static DictionaryAttr describe(QuantizeOp op) {
  return Fields(op)
      .setPosition("x", op.getX())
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

namespace {
struct DescribeProblem : fp8gemm::impl::DescribeProblemBase<DescribeProblem> {
  LogicalResult runStep() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return success();
    auto body = llvm::make_filter_range(
        function.front().without_terminator(), [](Operation &op) {
          return isa<MatmulOpInterface, MemoryBoundOpInterface>(op) ||
                 !isOpTriviallyDead(&op);
        });
    if (!llvm::hasSingleElement(body))
      return success();
    Operation *only = &*body.begin();
    if (auto op = dyn_cast<MatmulOpInterface>(only)) {
      if (succeeded(nameArguments(function, getNamedOperands(op))))
        function->setAttr(Fp8gemmDialect::kProblemAttrName, describe(op));
    } else if (auto op = dyn_cast<MemoryBoundOpInterface>(only)) {
      if (succeeded(nameArguments(function, getNamedOperands(op))) &&
          isa<QuantizeOp>(only))
        function->setAttr(Fp8gemmDialect::kProblemAttrName,
                          describe(cast<QuantizeOp>(only)));
    }
    return success();
  }
};
} // namespace
