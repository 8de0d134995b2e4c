// The selector's answers as text. docs/tuning.md has the formats.

#include "fp8gemm/Target/Reports.h"

#include "Resources.h"
#include "fp8gemm/Pipelines/Pipelines.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Schedule/Selector.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

static json::Value toJson(RangeOfM range) { return {range.first, range.last}; }

static json::Value describeTable(const ScheduleTable &table) {
  json::Array entries;
  for (const TableEntry &entry : table) {
    json::Object fields{{"m", toJson(entry.range)},
                        {"schedule", debugString(entry.schedule)}};
    if (entry.path)
      fields["path"] = stringifyEnum(*entry.path);
    entries.push_back(std::move(fields));
  }
  return entries;
}

static json::Value describeCandidates(MatmulOpInterface op,
                                      const Problem &problem, size_t count) {
  json::Array candidates;
  for (auto [schedule, cost] : rankSchedules(problem)) {
    candidates.push_back(
        json::Object{{"schedule", debugString(schedule)},
                     {"us", cost.microseconds},
                     {"waves", cost.waves},
                     {"shared_bytes", predictSharedBytes(problem, schedule)},
                     {"limit", cost.limit}});
    if (candidates.size() == count)
      break;
  }
  return json::Object{{"problem", getTuningKey(op, problem)},
                      {"m", problem.m},
                      {"sm_count", problem.smCount},
                      {"bandwidth", problem.bandwidth},
                      {"bucket", toJson(getBucket(problem))},
                      {"candidates", std::move(candidates)}};
}

static LogicalResult print(raw_ostream &stream, const Selector &selector,
                           MatmulOpInterface op, const ReportOptions &options) {
  if (options.kind == ReportKind::Candidates) {
    stream << describeCandidates(op, selector.getProblem(op),
                                 options.candidateCount)
           << '\n';
    return success();
  }

  FailureOr<ScheduleTable> table = options.kind == ReportKind::Table
                                       ? selector.tabulate(op)
                                       : selector.select(op);
  if (failed(table))
    return failure();
  if (options.kind == ReportKind::Table) {
    stream << describeTable(*table) << '\n';
  } else if (options.kind == ReportKind::Explanation) {
    stream << selector.explain(op, *table) << '\n';
  } else {
    DenseSet<ScheduleAttr> printed;
    for (const TableEntry &entry : *table)
      if (printed.insert(entry.schedule).second)
        stream << entry.schedule << '\n';
  }
  return success();
}

static LogicalResult printKernels(raw_ostream &stream, ModuleOp module,
                                  const SelectScheduleOptions &selection) {
  OwningOpRef<ModuleOp> lowered = module.clone();
  if (failed(runLowering(*lowered, {selection, "allocate-smem"})))
    return failure();
  lowered->walk([&](LaunchOp launch) {
    if (!launch.getOps<RingOp>().empty())
      printResources(stream, launch);
  });
  return success();
}

FailureOr<std::string> mlir::fp8gemm::report(ModuleOp module,
                                             const ReportOptions &options) {
  if (failed(runLowering(module, {options.selection, "prepare-views",
                                  /*lineInfo=*/false, options.ignoreRounding})))
    return failure();
  if (!contains<MatmulOpInterface>(module))
    return emitError(module.getLoc(),
                     "there is no matmul to choose a schedule for");
  FailureOr<Selector> selector =
      Selector::create(module.getLoc(), options.selection);
  if (failed(selector))
    return failure();

  std::string text;
  llvm::raw_string_ostream stream(text);
  WalkResult result = module.walk([&](MatmulOpInterface op) -> WalkResult {
    return print(stream, *selector, op, options);
  });
  if (result.wasInterrupted() ||
      (options.kind == ReportKind::Explanation &&
       failed(printKernels(stream, module, options.selection))))
    return failure();
  return text;
}
