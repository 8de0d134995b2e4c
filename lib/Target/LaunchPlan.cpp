// From the host's function to the launch plan. An assertion becomes a
// requirement, and the conditions around a launch become its guard.

#include "Tensors.h"
#include "Translation.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

constexpr int64_t kCounterBytes = sizeof(int32_t);

namespace {
class PlanWriter : TensorWriter {
public:
  using TensorWriter::TensorWriter;
  FailureOr<json::Object> write(bool hasConstantData);

private:
  json::Object describeParameter(Value parameter);
  void visit(Region &region, const json::Value &guard);
  void visit(Operation *op, const json::Value &guard);
  void visitView(Operation *op, const json::Value &guard);

  json::Array launches;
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

FailureOr<json::Object> PlanWriter::write(bool hasConstantData) {
  if (host.getBody().hasOneBlock())
    visit(host.getBody(), 1);
  FailureOr<json::Object> signature = writeSignature();
  json::Array intermediates = writeIntermediates(hasConstantData);
  if (failed(signature) || hasFailed())
    return failure();

  bool hasOutputs = countArguments() > host.getNumArguments();
  needsVersion2 |= hasOutputs || !intermediates.empty();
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
