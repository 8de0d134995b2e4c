// What a caller must know of a function before any kernel is built.

#include "Expressions.h"
#include "Translation.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Schedule/Selector.h"
#include "fp8gemm/Target/Compile.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

/// On a matmul that has a kernel for each range of M: the last M of each.
constexpr StringLiteral kEndsAttrName = "fp8gemm.range_ends";

/// Notes the ranges, and leaves one schedule, so that no branch is made.
static WalkResult noteRanges(MatmulOpInterface op, const Selector &selector) {
  if (isa<ExpertMatmulOpInterface>(*op))
    return success();
  FailureOr<ScheduleTable> table = selector.select(op);
  if (failed(table))
    return failure();
  op.setScheduleAttr(table->front().schedule);
  if (table->size() > 1)
    op->setAttr(kEndsAttrName,
                DenseI64ArrayAttr::get(
                    op.getContext(),
                    llvm::map_to_vector(*table, [](const TableEntry &entry) {
                      return entry.range.last;
                    })));
  return success();
}

static LogicalResult bufferize(ModuleOp module) {
  PassManager passes(module.getContext());
  bufferization::OneShotBufferizePassOptions inPlace;
  inPlace.bufferizeFunctionBoundaries = true;
  passes.addPass(bufferization::createOneShotBufferizePass(inPlace));
  passes.addNestedPass<func::FuncOp>(createPlaceResults());
  return passes.run(module);
}

FailureOr<std::string>
mlir::fp8gemm::describeSignature(ModuleOp module,
                                 const SelectScheduleOptions &options,
                                 bool ignoreRounding) {
  json::Array warnings;
  ScopedDiagnosticHandler listener(module.getContext(), [&](Diagnostic &said) {
    if (said.getSeverity() == DiagnosticSeverity::Warning)
      warnings.push_back(said.str());
    return failure();
  });
  FailureOr<func::FuncOp> function = inlineIntoOneFunction(module);
  if (failed(function) ||
      failed(runLowering(module, {options, "expand-math", /*lineInfo=*/false,
                                  ignoreRounding})))
    return failure();
  FailureOr<Selector> selector = Selector::create(module.getLoc(), options);
  auto note = [&](MatmulOpInterface op) { return noteRanges(op, *selector); };
  if (failed(selector) || module.walk(note).wasInterrupted() ||
      failed(bufferize(module)))
    return failure();

  FailureOr<json::Object> signature = translateToSignature(*function);
  if (failed(signature))
    return failure();
  // Only the kernels would tell.
  for (json::Value &argument : *signature->getArray("arguments"))
    argument.getAsObject()->erase("written");
  ExpressionWriter writer(*function);
  json::Array choices;
  module.walk([&](MatmulOpInterface op) {
    auto ends = op->getAttrOfType<DenseI64ArrayAttr>(kEndsAttrName);
    auto [operand, dimension] = getProblemExtents(op).m;
    if (ends)
      choices.push_back(
          json::Object{{"m", writer.getSize(operand.value, dimension)},
                       {"ends", json::Array(ends.asArrayRef())}});
  });
  if (writer.hasFailed())
    return failure();
  (*signature)["choices"] = std::move(choices);
  if (!warnings.empty())
    (*signature)["warnings"] = std::move(warnings);
  return llvm::formatv("{0:2}\n", json::Value(std::move(*signature))).str();
}
