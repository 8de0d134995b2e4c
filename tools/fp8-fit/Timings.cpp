// Reads a survey, which has a line of JSON for each shape.

#include "Timings.h"

#include "fp8gemm/Schedule/Budget.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

static llvm::Expected<Shape> readShape(StringRef line, MLIRContext &context) {
  llvm::Expected<json::Value> value = json::parse(line);
  if (!value)
    return value.takeError();
  Shape shape;
  std::string ir;
  std::map<std::string, double> times;
  int64_t smCount = 0, bandwidth = 0, smLimit = 0;
  uint64_t position = 0;
  json::Path::Root root("shape");
  json::ObjectMapper fields(*value, root);
  if (!fields || !fields.map("name", shape.name) ||
      !fields.map("card", shape.card) || !fields.map("sm_count", smCount) ||
      !fields.map("bandwidth", bandwidth) || !fields.map("sm_limit", smLimit) ||
      !fields.map("held_out", shape.isHeldOut) || !fields.map("ir", ir) ||
      !fields.mapOptional("matmul", position) || !fields.map("us", times))
    return root.getError();

  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(ir, &context);
  SmallVector<MatmulOpInterface> matmuls;
  if (module)
    module->walk([&](MatmulOpInterface op) { matmuls.push_back(op); });
  if (position >= matmuls.size() || smCount < 1 || bandwidth < 1)
    return llvm::createStringError("it needs a matmul and a card");
  (*module)->setAttr(Fp8gemmDialect::kTargetAttrName,
                     TargetAttr::get(&context, smCount,
                                     chip::kSmsForLargeClusters, bandwidth));
  shape.problem = Problem::get(matmuls[position]);
  shape.isInLayer = matmuls.size() > 1;
  shape.problem.smLimit = smLimit;

  for (const auto &[text, microseconds] : times) {
    auto schedule = dyn_cast_or_null<ScheduleAttr>(
        parseAttribute("#fp8gemm.schedule<" + text + ">", &context));
    if (!schedule || microseconds <= 0)
      return llvm::createStringError("'" + text + "' is no timed schedule");
    if (!llvm::errorToBool(checkBudget(shape.problem, schedule)))
      shape.timings.push_back({schedule, microseconds});
  }
  llvm::sort(shape.timings, [](Timing x, Timing y) {
    return x.microseconds < y.microseconds;
  });
  return shape;
}

llvm::Error mlir::fp8gemm::readTimings(StringRef path, MLIRContext &context,
                                       std::vector<Shape> &shapes) {
  auto text = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!text)
    return llvm::createFileError(path, text.getError());
  for (llvm::line_iterator line(**text); !line.is_at_end(); ++line) {
    llvm::Expected<Shape> shape = readShape(*line, context);
    if (!shape)
      return llvm::createFileError(path, line.line_number(), shape.takeError());
    if (!shape->timings.empty())
      shapes.push_back(std::move(*shape));
  }
  return llvm::Error::success();
}
