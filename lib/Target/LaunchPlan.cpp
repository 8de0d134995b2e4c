// From the host's function to the launch plan. An assertion becomes a
// requirement, and the conditions around a launch become its guard.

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
/// After an error it goes on with nulls, and reports nothing more.
class PlanWriter {
public:
  explicit PlanWriter(func::FuncOp host) : host(host) {}
  FailureOr<json::Object> write();

private:
  json::Value describe(Value integer);
  json::Array describe(ValueRange integers);
  json::Value noteAccess(Value memref, bool isWritten);
  json::Object describeParameter(Value parameter);
  json::Object describeArgument(BlockArgument argument);
  json::Object describeIntermediate(memref::AllocOp alloc, size_t number);
  void visit(Region &region, const json::Value &guard);
  void visit(Operation *op, const json::Value &guard);
  void require(json::Value check, json::Value message);
  void fail(Operation *op, const Twine &message);

  func::FuncOp host;
  json::Array requirements, launches;
  llvm::StringSet<> required;
  DenseSet<int64_t> written;
  /// The offset of each counter of the launch that is being described.
  DenseMap<Value, int64_t> counters;
  int64_t workspaceBytes = 0;
  /// Whether it uses what runtimes of version 1 do not know.
  bool needsVersion2 = false;
  bool hasFailed = false;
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

void PlanWriter::fail(Operation *op, const Twine &message) {
  if (!std::exchange(hasFailed, true))
    op->emitOpError(message);
}

/// IR that resumes the pipeline has its shapes asserted twice.
void PlanWriter::require(json::Value check, json::Value message) {
  json::Value requirement = json::Object{{"check", std::move(check)},
                                         {"message", std::move(message)}};
  if (required.insert(llvm::formatv("{0}", requirement).str()).second)
    requirements.push_back(std::move(requirement));
}

json::Value PlanWriter::describe(Value integer) {
  if (hasFailed)
    return nullptr;
  FailureOr<json::Value> expression = translateToExpression(integer);
  hasFailed = failed(expression);
  return expression.value_or(nullptr);
}

json::Array PlanWriter::describe(ValueRange integers) {
  return json::Array(llvm::map_range(
      integers, [&](Value integer) { return describe(integer); }));
}

json::Value PlanWriter::noteAccess(Value memref, bool isWritten) {
  if (hasFailed)
    return nullptr;
  FailureOr<int64_t> position = getArgumentPosition(memref);
  hasFailed = failed(position);
  if (!hasFailed && isWritten)
    written.insert(*position);
  return position.value_or(0);
}

json::Object PlanWriter::describeParameter(Value parameter) {
  if (auto address = parameter.getDefiningOp<AddressOp>()) {
    json::Object description{
        {"kind", "pointer"},
        {"argument", noteAccess(address.getSource(), address.getWritten())}};
    if (address.getAligned())
      description["alignment"] = chip::kChunkBytes;
    needsVersion2 |= address.getAligned();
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
  return json::Object{
      {"kind", "tensor_map"},
      {"argument", noteAccess(map.getSource(), map.getWritten())},
      {"offset", describe(map.getOffset())},
      {"sizes", describe(map.getSizes())},
      {"strides", describe(map.getStrides())},
      {"box", json::Array(map.getType().getTensor().getShape())},
      {"swizzle", swizzle == 0 ? 0 : chip::kChunkBytes << swizzle}};
}

static bool isArgumentElement(Type type) {
  return type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
         isFp8(type) || isOutputType(type);
}

static json::Array describeStatic(ArrayRef<int64_t> values) {
  return json::Array(llvm::map_range(values, [](int64_t value) {
    return ShapedType::isStatic(value) ? json::Value(value) : nullptr;
  }));
}

json::Object PlanWriter::describeArgument(BlockArgument argument) {
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type || !type.isStrided()) {
    fail(host, "must take only tensors, or strided memrefs");
    return {};
  }
  int64_t position = argument.getArgNumber();
  if (type.getRank() > FP8GEMM_MAX_RANK ||
      !isArgumentElement(type.getElementType())) {
    fail(host,
         llvm::formatv(
             "cannot take argument {0}: it must have at most {1} dimensions, "
             "and elements of f8E4M3FN, f8E5M2, bf16, f16, f32, i32 or i64",
             position, FP8GEMM_MAX_RANK));
    return {};
  }
  std::string name = llvm::formatv("argument {0}", position);
  if (auto given = host.getArgAttrOfType<StringAttr>(
          position, Fp8gemmDialect::kNameAttrName))
    name = json::fixUTF8(given);

  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  for (int64_t dimension = 0; dimension < type.getRank(); ++dimension) {
    // The kernel takes a stride that is in the type for granted.
    if (ShapedType::isDynamic(strides[dimension]))
      continue;
    json::Array unused{"le", json::Array{"size", position, dimension}, 1};
    json::Array matches{"eq", json::Array{"stride", position, dimension},
                        strides[dimension]};
    require(json::Array{"or", std::move(unused), std::move(matches)},
            llvm::formatv("dimension {0} of {1} must have stride {2}",
                          dimension, name, strides[dimension]));
  }
  json::Object description{
      {"name", name},
      {"type", llvm::formatv("{0}", type.getElementType())},
      {"shape", describeStatic(type.getShape())},
      {"written", written.contains(position)}};
  if (llvm::any_of(strides, ShapedType::isStatic))
    description["strides"] = describeStatic(strides);
  return description;
}

json::Object PlanWriter::describeIntermediate(memref::AllocOp alloc,
                                              size_t number) {
  MemRefType type = alloc.getType();
  auto layout = dyn_cast<StridedLayoutAttr>(type.getLayout());
  if (type.getRank() > FP8GEMM_MAX_RANK ||
      !isArgumentElement(type.getElementType()) || type.getMemorySpace() ||
      !(layout ? layout.getOffset() == 0 : type.getLayout().isIdentity())) {
    fail(alloc, "must have a type that an argument could have, and no offset");
    return {};
  }
  auto describeMixed = [&](ArrayRef<int64_t> known, ValueRange rest) {
    auto next = rest.begin();
    json::Array values;
    for (int64_t value : known)
      values.push_back(ShapedType::isStatic(value) ? value : describe(*next++));
    return values;
  };
  json::Array sizes = describeMixed(type.getShape(), alloc.getDynamicSizes());
  json::Array strides;
  if (layout) {
    strides = describeMixed(layout.getStrides(), alloc.getSymbolOperands());
  } else {
    json::Value stride = 1;
    for (const json::Value &size : llvm::reverse(sizes)) {
      strides.insert(strides.begin(), stride);
      stride = json::Array{"mul", stride, size};
    }
  }
  needsVersion2 = true;
  return json::Object{{"name", llvm::formatv("intermediate {0}", number)},
                      {"type", llvm::formatv("{0}", type.getElementType())},
                      {"sizes", std::move(sizes)},
                      {"strides", std::move(strides)}};
}

void PlanWriter::visit(Region &region, const json::Value &guard) {
  for (Operation &op : region.getOps())
    visit(&op, guard);
}

void PlanWriter::visit(Operation *op, const json::Value &guard) {
  if (auto launch = dyn_cast<LaunchKernelOp>(op)) {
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
    json::Value check = describe(assertion.getArg());
    if (guard != 1)
      check = json::Array{"select", guard, check, 1};
    require(std::move(check), json::fixUTF8(assertion.getMsg()));
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    json::Value condition = describe(branch.getCondition());
    visit(branch.getThenRegion(), json::Array{"select", condition, guard, 0});
    visit(branch.getElseRegion(), json::Array{"select", condition, 0, guard});
  } else if (isa<func::ReturnOp>(op)) {
    // Results are left in the arguments that they are.
    if (llvm::any_of(op->getOperands(), [](Value result) {
          return !isa<MemRefType>(result.getType()) ||
                 skipCasts(result).getDefiningOp<memref::AllocOp>();
        }))
      fail(op, "can return only tensors that are the function's arguments; "
               "pass the destination in");
    for (Value result : op->getOperands())
      noteAccess(result, /*isWritten=*/false);
  } else if (isa<memref::AllocOp>(op)) {
    // Bufferization copies a strided argument in order to reshape it.
    for (Operation *user : op->getUsers())
      if (isa<memref::CollapseShapeOp>(user))
        noteAccess(user->getResult(0), /*isWritten=*/false);
    // It also copies a destination that it cannot write in place.
    if (llvm::any_of(op->getUsers(), llvm::IsaPred<memref::CopyOp>) &&
        !std::exchange(hasFailed, true))
      emitError(op->getLoc(),
                "the destination's old value is still needed, but the runtime "
                "copies nothing; write into a tensor that has no other use");
  } else if (!isMemoryEffectFree(op) &&
             !isa<CounterOp, memref::DeallocOp>(op)) {
    fail(op, "cannot be part of a launch plan");
  }
}

FailureOr<json::Object> PlanWriter::write() {
  if (!host.getBody().hasOneBlock())
    fail(host, "must consist of one block");
  visit(host.getBody(), 1);
  json::Array arguments;
  for (BlockArgument argument : host.getArguments())
    arguments.push_back(describeArgument(argument));
  json::Array intermediates;
  for (auto [number, alloc] : llvm::enumerate(getIntermediates(host)))
    intermediates.push_back(describeIntermediate(alloc, number));
  if (hasFailed)
    return failure();

  auto problem =
      host->getAttrOfType<DictionaryAttr>(Fp8gemmDialect::kProblemAttrName);
  needsVersion2 |= problem && problem.contains("ids");
  json::Object plan{
      {"format", "fp8gemm-artifact"},
      {"version", needsVersion2 ? 2 : 1},
      {"name", json::fixUTF8(host.getName())},
      {"target", chip::kName},
      {"arguments", std::move(arguments)},
      {"requirements", std::move(requirements)},
      {"workspace", json::Object{{"bytes", workspaceBytes},
                                 {"zeroed_bytes", workspaceBytes}}},
      {"launches", std::move(launches)}};
  if (!intermediates.empty())
    plan["intermediates"] = std::move(intermediates);
  if (problem)
    plan["problem"] = toJson(problem);
  return plan;
}

FailureOr<json::Object> mlir::fp8gemm::translateToPlan(func::FuncOp host) {
  return PlanWriter(host).write();
}
