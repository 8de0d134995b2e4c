// From the host's function to the launch plan. An assertion becomes a
// requirement, and the conditions around a launch become its guard.

#include "Expressions.h"
#include "Translation.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

constexpr int64_t kCounterBytes = sizeof(int32_t);

namespace {
class PlanWriter : ExpressionWriter {
public:
  explicit PlanWriter(func::FuncOp host) : ExpressionWriter(host), host(host) {}
  FailureOr<json::Object> write(bool hasConstantData);
  FailureOr<json::Object> writeSignature();

private:
  json::Value noteAccess(Value memref, bool isWritten);
  json::Object describeParameter(Value parameter);
  json::Array describeSizes(Value memref);
  json::Object describeArgument(int64_t position);
  json::Array describeResults();
  json::Object describeIntermediate(Value memref, size_t number);
  std::string encode(memref::GetGlobalOp constant);
  void visit(Region &region, const json::Value &guard);
  void visit(Operation *op, const json::Value &guard);
  void visitView(Operation *op, const json::Value &guard);
  void checkCount(Operation *op, size_t count, size_t most, StringRef what);
  void noteMerge(memref::CollapseShapeOp op);
  void require(json::Value check, json::Value message,
               const json::Value &guard = 1);
  void requireStride(int64_t position, int64_t dimension, Expression stride,
                     json::Value message);

  func::FuncOp host;
  json::Array requirements, launches;
  llvm::StringSet<> required;
  DenseSet<int64_t> written;
  /// The arguments whose rows a view merges.
  DenseSet<Value> merged;
  /// The offset of each counter of the launch that is being described.
  DenseMap<Value, int64_t> counters;
  int64_t workspaceBytes = 0;
  /// Whether it uses what runtimes of version 1 do not know.
  bool needsVersion2 = false;
};
} // namespace

static json::Value toJson(Attribute attribute) {
  return TypeSwitch<Attribute, json::Value>(attribute)
      .Case([](BoolAttr flag) { return flag.getValue(); })
      .Case([](IntegerAttr number) { return number.getValue().trySExtValue(); })
      .Case([](StringAttr text) {
        return text == "all" ? json::Value(nullptr)
                             : json::Value(json::fixUTF8(text));
      })
      .Case([](ArrayAttr list) {
        return json::Array(llvm::map_range(list, toJson));
      })
      .Case([](DictionaryAttr dictionary) {
        json::Object object;
        for (NamedAttribute entry : dictionary)
          object[json::fixUTF8(entry.getName())] = toJson(entry.getValue());
        return object;
      })
      .Default(json::Value(nullptr));
}

/// IR that resumes the pipeline has its shapes asserted twice.
void PlanWriter::require(json::Value check, json::Value message,
                         const json::Value &guard) {
  if (guard != 1)
    check = json::Array{"select", guard, std::move(check), 1};
  json::Value requirement = json::Object{{"check", std::move(check)},
                                         {"message", std::move(message)}};
  if (required.insert(llvm::formatv("{0}", requirement).str()).second)
    requirements.push_back(std::move(requirement));
}

void PlanWriter::requireStride(int64_t position, int64_t dimension,
                               Expression stride, json::Value message) {
  json::Array unused{"le", json::Array{"size", position, dimension}, 1};
  json::Array matches{"eq", json::Array{"stride", position, dimension},
                      std::move(stride)};
  require(json::Array{"or", std::move(unused), std::move(matches)},
          std::move(message));
}

void PlanWriter::checkCount(Operation *op, size_t count, size_t most,
                            StringRef what) {
  if (count > most)
    fail(op, llvm::formatv("has {0} {1}, but the runtime takes at most {2}; "
                           "split the function",
                           count, what, most));
}

json::Value PlanWriter::noteAccess(Value memref, bool isWritten) {
  int64_t position = getPosition(memref);
  if (isWritten && getRoot(memref).getDefiningOp<memref::GetGlobalOp>())
    fail(memref.getLoc(), "a kernel cannot write to a constant");
  if (isWritten)
    written.insert(position);
  return position;
}

json::Object PlanWriter::describeParameter(Value parameter) {
  if (auto address = parameter.getDefiningOp<AddressOp>()) {
    json::Object description{
        {"kind", "pointer"},
        {"argument", noteAccess(address.getSource(), address.getWritten())}};
    if (address.getAligned())
      description["alignment"] = chip::kChunkBytes;
    if (Expression offset = getOffset(address.getSource()); offset != 0)
      description["offset"] = std::move(offset);
    needsVersion2 |= description.size() > 2;
    return description;
  }

  if (parameter.getDefiningOp<CounterOp>()) {
    int64_t offset =
        counters.try_emplace(parameter, counters.size() * kCounterBytes)
            .first->second;
    workspaceBytes = std::max(workspaceBytes, offset + kCounterBytes);
    json::Object description{{"kind", "workspace"}};
    if (offset != 0)
      description["offset"] = offset;
    needsVersion2 |= offset != 0;
    return description;
  }

  auto map = parameter.getDefiningOp<TensorMapOp>();
  if (!map)
    return json::Object{{"kind", llvm::formatv("{0}", parameter.getType())},
                        {"value", describe(parameter)}};
  // The kinds count none, 32, 64 and 128 bytes.
  auto swizzle = static_cast<int64_t>(map.getType().getSwizzle());
  json::Object description{
      {"kind", "tensor_map"},
      {"argument", noteAccess(map.getSource(), map.getWritten())},
      {"offset", add(getOffset(map.getSource()), describe(map.getOffset()))},
      {"sizes", describeEach(map.getSizes())},
      {"strides", describeEach(map.getStrides())},
      {"box", json::Array(map.getType().getTensor().getShape())},
      {"swizzle", swizzle == 0 ? 0 : chip::kChunkBytes << swizzle}};
  if (map.getType().getL2promo() == nvgpu::TensorMapL2PromoKind::L2PROMO_128B)
    description["fetches_ahead"] = false;
  return description;
}

static json::Array describeStatic(ArrayRef<int64_t> values) {
  return json::Array(llvm::map_range(values, [](int64_t value) {
    return ShapedType::isStatic(value) ? json::Value(value) : nullptr;
  }));
}

/// As the runtime has them, with the leading dimensions merged.
json::Array PlanWriter::describeSizes(Value memref) {
  json::Array sizes;
  int64_t rank = cast<MemRefType>(memref.getType()).getRank();
  for (int64_t end = countMerged(memref); end <= rank; ++end)
    sizes.push_back(multiplySizes(memref, sizes.empty() ? 0 : end - 1, end));
  return sizes;
}

json::Object PlanWriter::describeArgument(int64_t position) {
  Value tensor = getTensors()[position];
  // An output has the shape in which it is returned.
  for (Value result : host.front().getTerminator()->getOperands())
    if (!isa<BlockArgument>(tensor) && getRoot(result) == tensor)
      tensor = skipCasts(result);
  auto type = dyn_cast<MemRefType>(tensor.getType());
  if (!type || !type.isStrided()) {
    fail(host, "must take only tensors, or strided memrefs");
    return {};
  }
  int64_t inputCount = host.getNumArguments();
  bool isOutput = position >= inputCount;
  std::string name = llvm::formatv("{0} {1}", isOutput ? "output" : "argument",
                                   isOutput ? position - inputCount : position);
  bool isMerged = countMerged(tensor) > 1;
  if (!isArgumentElement(type.getElementType()))
    fail(host, "cannot have " + name +
                   ": its elements must be f8E4M3FN, f8E5M2, f8E8M0FNU, bf16, "
                   "f16, f32, i32 or i64");
  else if (isMerged && !isOutput &&
           (!type.getLayout().isIdentity() ||
            llvm::count_if(type.getShape().take_front(countMerged(tensor)),
                           ShapedType::isDynamic) > 1))
    fail(host, "cannot have " + name +
                   ": with more than 3 dimensions it must be dense, and have "
                   "at most one dynamic size before its last two");
  if (hasFailed())
    return {};
  if (!isOutput)
    if (auto given = host.getArgAttrOfType<StringAttr>(
            position, Fp8gemmDialect::kNameAttrName))
      name = json::fixUTF8(given);

  json::Array sizes = describeSizes(tensor), shape;
  bool isDense = isOutput || isMerged || merged.contains(tensor);
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  strides.erase(strides.begin(), strides.begin() + countMerged(tensor) - 1);
  for (auto [dimension, size] : llvm::enumerate(sizes)) {
    shape.push_back(size.getAsInteger());
    if (!size.getAsInteger() && (isOutput || (isMerged && dimension == 0)))
      require(json::Array{"eq", json::Array{"size", position, dimension}, size},
              llvm::formatv("dimension {0} of {1} does not have the size that "
                            "the function gives it",
                            dimension, name));
    // The kernel takes a stride that is in the type for granted.
    auto axis = static_cast<int64_t>(dimension);
    if (ShapedType::isStatic(strides[axis])) {
      requireStride(position, axis, strides[axis],
                    llvm::formatv("dimension {0} of {1} must have stride {2}",
                                  dimension, name, strides[axis]));
    } else if (isDense) {
      Expression dense =
          multiplySizes(tensor, axis + countMerged(tensor), type.getRank());
      // Nothing is read of an empty tensor.
      requireStride(position, axis,
                    json::Array{"select", dense, dense,
                                json::Array{"stride", position, axis}},
                    name + " must be contiguous");
    }
  }
  json::Object description{
      {"name", name},
      {"type", llvm::formatv("{0}", type.getElementType())},
      {"shape", std::move(shape)},
      {"written", isOutput || written.contains(position)}};
  if (llvm::any_of(strides, ShapedType::isStatic))
    description["strides"] = describeStatic(strides);
  if (isDense)
    description["contiguous"] = true;
  if (isOutput)
    description["sizes"] = std::move(sizes);
  else if (isMerged)
    description["full_shape"] = describeStatic(type.getShape());
  return description;
}

json::Array PlanWriter::describeResults() {
  json::Array results;
  for (Value result : host.front().getTerminator()->getOperands()) {
    auto type = dyn_cast<MemRefType>(result.getType());
    if (!type) {
      fail(host.front().getTerminator(), "can return only tensors");
      break;
    }
    json::Array sizes;
    for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
      sizes.push_back(getSize(result, dimension));
    results.push_back(json::Object{{"argument", getPosition(result)},
                                   {"sizes", std::move(sizes)}});
  }
  return results;
}

/// The runtime only places an intermediate, so any type of its size will do.
static Type getStorageType(Type element) {
  if (isArgumentElement(element))
    return element;
  Builder builder(element.getContext());
  switch (element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0) {
  case 1:
  case 8:
    return builder.getType<Float8E4M3FNType>();
  case 16:
    return builder.getF16Type();
  case 64:
    return builder.getI64Type();
  default:
    return {};
  }
}

json::Object PlanWriter::describeIntermediate(Value memref, size_t number) {
  auto type = cast<MemRefType>(memref.getType());
  auto layout = dyn_cast<StridedLayoutAttr>(type.getLayout());
  Type element = getStorageType(type.getElementType());
  if (!element || type.getMemorySpace() ||
      !(layout ? layout.getOffset() == 0 && countMerged(memref) == 1
               : type.getLayout().isIdentity())) {
    fail(memref.getDefiningOp(),
         "must have a type that an argument could have, and no offset");
    return {};
  }
  json::Array strides;
  for (int64_t dimension = countMerged(memref) - 1; dimension < type.getRank();
       ++dimension)
    strides.push_back(getStride(memref, dimension));
  bool isConstant = isa<memref::GetGlobalOp>(memref.getDefiningOp());
  needsVersion2 = true;
  return json::Object{
      {"name", llvm::formatv("{0} {1}",
                             isConstant ? "constant" : "intermediate", number)},
      {"type", llvm::formatv("{0}", element)},
      {"sizes", describeSizes(memref)},
      {"strides", std::move(strides)}};
}

std::string PlanWriter::encode(memref::GetGlobalOp constant) {
  std::optional<std::string> data = translateToBase64(constant);
  if (!data)
    fail(constant.getLoc(), "a constant must come with its data, of at most 1 "
                            "GiB; pass this tensor in");
  return std::move(data).value_or("");
}

void PlanWriter::visit(Region &region, const json::Value &guard) {
  for (Operation &op : region.getOps())
    visit(&op, guard);
}

void PlanWriter::visit(Operation *op, const json::Value &guard) {
  if (auto launch = dyn_cast<LaunchKernelOp>(op)) {
    checkCount(op, launch.getParameters().size(), FP8GEMM_MAX_PARAMETERS,
               "parameters");
    counters.clear();
    json::Array parameters;
    for (Value parameter : launch.getParameters())
      parameters.push_back(describeParameter(parameter));
    ScheduleAttr schedule = launch.getScheduleAttr();
    launches.push_back(
        json::Object{{"when", guard},
                     {"kernel", launch.getKernel().getLeafReference().str()},
                     {"grid", describe(launch.getGrid())},
                     {"block", launch.getThreads()},
                     {"cluster", schedule ? schedule.getClusterSize() : 1},
                     {"shared_bytes", launch.getSharedBytes()},
                     {"schedule", schedule ? debugString(schedule) : ""},
                     {"parameters", std::move(parameters)}});
    if (op->getParentOfType<DependentOp>()) {
      (*launches.back().getAsObject())["dependent"] = true;
      needsVersion2 = true;
    }
  } else if (auto dependent = dyn_cast<DependentOp>(op)) {
    visit(dependent.getRegion(), guard);
  } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    require(describe(assertion.getArg()), json::fixUTF8(assertion.getMsg()),
            guard);
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    json::Value condition = describe(branch.getCondition());
    visit(branch.getThenRegion(), json::Array{"select", condition, guard, 0});
    visit(branch.getElseRegion(), json::Array{"select", condition, 0, guard});
  } else if (isa<memref::SubViewOp, memref::ExpandShapeOp>(op)) {
    visitView(op, guard);
  } else if (!isMemoryEffectFree(op) &&
             !isa<CounterOp, memref::AllocOp, memref::DeallocOp>(op)) {
    fail(op, "cannot be part of a launch plan");
  }
}

/// The rules on a view's dynamic sizes, which its op takes for granted.
void PlanWriter::visitView(Operation *op, const json::Value &guard) {
  auto requireUnlessKnown = [&](StringRef relation, Expression x, Expression y,
                                StringRef message) {
    if (x != y && !(x.getAsInteger() && y.getAsInteger()))
      require(json::Array{relation, std::move(x), std::move(y)}, message,
              guard);
  };
  if (auto slice = dyn_cast<memref::SubViewOp>(op)) {
    for (auto [dimension, first, size, step] :
         llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                         slice.getMixedStrides())) {
      constexpr StringLiteral kMessage =
          "a slice reaches outside its tensor; check the arguments' sizes";
      Expression extent =
          isOneInteger(step)
              ? describe(size)
              : add(multiply(add(describe(size), -1), describe(step)), 1);
      requireUnlessKnown("ge", describe(first), 0, kMessage);
      requireUnlessKnown(
          "le", add(describe(first), std::move(extent)),
          getSize(slice.getSource(), static_cast<int64_t>(dimension)),
          kMessage);
    }
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    for (auto [dimension, group] :
         llvm::enumerate(expand.getReassociationIndices()))
      requireUnlessKnown(
          "eq", multiplySizes(expand, group.front(), group.back() + 1),
          getSize(expand.getSrc(), static_cast<int64_t>(dimension)),
          "a reshape changes the number of elements; check the arguments' "
          "sizes");
  }
}

void PlanWriter::noteMerge(memref::CollapseShapeOp op) {
  Value root = getRoot(op);
  if (cast<MemRefType>(root.getType()).getLayout().isIdentity())
    merged.insert(root);
  else if (!memref::CollapseShapeOp::isGuaranteedCollapsible(
               op.getSrcType(), op.getReassociationIndices()))
    fail(op, "merges dimensions that may not be contiguous; give the argument "
             "the default layout");
}

FailureOr<json::Object> PlanWriter::writeSignature() {
  if (!host.getBody().hasOneBlock())
    return host.emitOpError("must consist of one block");
  checkCount(host, countArguments(), FP8GEMM_MAX_ARGUMENTS,
             "arguments and outputs");
  checkCount(host, getTensors().size() - countArguments(),
             FP8GEMM_MAX_INTERMEDIATES, "intermediates and constants");
  host.walk([&](memref::CollapseShapeOp op) { noteMerge(op); });
  json::Array results = describeResults(), arguments;
  for (int64_t position : llvm::seq<int64_t>(countArguments()))
    arguments.push_back(describeArgument(position));
  if (hasFailed())
    return failure();
  return json::Object{{"arguments", std::move(arguments)},
                      {"results", std::move(results)}};
}

FailureOr<json::Object> PlanWriter::write(bool hasConstantData) {
  if (host.getBody().hasOneBlock())
    visit(host.getBody(), 1);
  FailureOr<json::Object> signature = writeSignature();
  json::Array intermediates;
  for (auto [number, memref] :
       llvm::enumerate(getTensors().drop_front(countArguments()))) {
    json::Object intermediate = describeIntermediate(memref, number);
    if (auto constant = memref.getDefiningOp<memref::GetGlobalOp>())
      intermediate["data"] = hasConstantData ? encode(constant) : "";
    intermediates.push_back(std::move(intermediate));
  }
  if (failed(signature) || hasFailed())
    return failure();

  bool hasOutputs = countArguments() > host.getNumArguments();
  needsVersion2 |= hasOutputs;
  auto problem =
      host->getAttrOfType<DictionaryAttr>(Fp8gemmDialect::kProblemAttrName);
  for (StringRef key : {"ids", "b_packing", "given_scales", "keep_tail"})
    needsVersion2 |= problem && problem.contains(key);
  needsVersion2 |= llvm::any_of(host.getArgumentTypes(), [](Type type) {
    return isa<Float8E8M0FNUType>(getElementTypeOrSelf(type));
  });
  json::Object plan{
      {"format", "fp8gemm-artifact"},
      {"version", needsVersion2 ? 2 : 1},
      {"name", json::fixUTF8(host.getName())},
      {"target", chip::kName},
      {"arguments", std::move((*signature)["arguments"])},
      {"requirements", std::move(requirements)},
      {"workspace", json::Object{{"bytes", workspaceBytes},
                                 {"zeroed_bytes", workspaceBytes}}},
      {"launches", std::move(launches)}};
  if (!intermediates.empty())
    plan["intermediates"] = std::move(intermediates);
  if (hasOutputs)
    plan["results"] = std::move((*signature)["results"]);
  if (problem)
    plan["problem"] = toJson(problem);
  return plan;
}

FailureOr<json::Object> mlir::fp8gemm::translateToPlan(func::FuncOp host,
                                                       bool hasConstantData) {
  return PlanWriter(host).write(hasConstantData);
}

FailureOr<json::Object> mlir::fp8gemm::translateToSignature(func::FuncOp host) {
  return PlanWriter(host).writeSignature();
}
