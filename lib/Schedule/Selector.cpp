// Takes each schedule from the IR, the tuning file or the cost model, and
// checks those that the cost model did not propose.

#include "fp8gemm/Schedule/Selector.h"

#include "fp8gemm/Dialect/IR/CheckTarget.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Schedule/Budget.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::fp8gemm;

FailureOr<Selector> Selector::create(Location location,
                                     const SelectScheduleOptions &options) {
  auto emitError = [&] { return mlir::emitError(location); };
  if (failed(chip::checkTarget(options.target, emitError)))
    return failure();
  if (options.smLimit < 0)
    return emitError() << "the SM limit is " << options.smLimit
                       << "; pass a positive number, or 0 for all SMs";

  Selector selector;
  selector.options = options;
  if (options.tuningFile.empty())
    return selector;
  auto entries = readTuningFile(options.tuningFile);
  if (!entries)
    return emitError() << llvm::toString(entries.takeError());
  selector.tuned = std::move(*entries);
  return selector;
}

Problem Selector::getProblem(MatmulOpInterface op, int64_t m) const {
  Problem problem = Problem::get(op, m > 0 ? m : options.expectedM);
  if (options.smLimit < problem.smCount)
    problem.smLimit = options.smLimit;
  return problem;
}

static LogicalResult check(const Problem &problem, ScheduleAttr schedule,
                           function_ref<InFlightDiagnostic()> emitError) {
  if (problem.grouping &&
      failed(problem.grouping.verifySchedule(schedule, emitError)))
    return failure();
  if (llvm::Error error = checkBudget(problem, schedule))
    return emitError() << llvm::toString(std::move(error));
  if (problem.smLimit == 0)
    return success();
  if (schedule.getClusterSize() > problem.smLimit)
    return emitError() << "a cluster of " << schedule.getClusterSize()
                       << " CTAs exceeds the SM limit of " << problem.smLimit;
  if (schedule.getCtasPerSm() > 1)
    return emitError() << "under an SM limit ctas_per_sm must be 1, since the "
                          "GPU spreads CTAs over all its SMs";
  return success();
}

/// Overrides the entries of `table`, which are buckets, that have been tuned.
LogicalResult Selector::applyTuning(MatmulOpInterface op,
                                    ScheduleTable &table) const {
  // An expert layer's key names the path, which all of the entries share.
  Problem problem = getProblem(
      op, isa<ExpertMatmulOpInterface>(*op) ? table.front().range.last : 0);
  std::string key = getTuningKey(op, problem);
  // Later entries win, so those for this very card come last.
  SmallVector<std::pair<const TunedEntry *, int64_t>> winners;
  // Release 0.1, which named no card, counted a group's padding among its rows.
  for (const TunedEntry &winner : tuned)
    if (int64_t m = problem.withoutPadding(winner.m);
        winner.key == key && winner.smCount == 0 && m != winner.m)
      winners.emplace_back(&winner, m);
  for (auto card : {std::pair<int64_t, int64_t>(),
                    std::pair(problem.smCount, problem.bandwidth)})
    for (const TunedEntry &winner : tuned)
      if (winner.key == key &&
          std::pair(winner.smCount, winner.bandwidth) == card)
        winners.emplace_back(&winner, winner.m);
  for (std::pair<const TunedEntry *, int64_t> placed : winners) {
    const TunedEntry &winner = *placed.first;
    TableEntry *entry = llvm::find_if(table, [&](const TableEntry &entry) {
      return entry.range.contains(placed.second);
    });
    if (entry == table.end())
      continue;
    auto emitError = [&] {
      InFlightDiagnostic error = op->emitError();
      error.attachNote() << "tune that problem again, or delete its entry";
      error << "the entry of " << options.tuningFile << " for '" << key
            << "' at M = " << winner.m << " no longer fits: ";
      return error;
    };
    auto schedule = dyn_cast_or_null<ScheduleAttr>(
        parseAttribute(winner.schedule, op->getContext()));
    if (!schedule)
      return emitError() << "'" << winner.schedule << "' is not a schedule";
    if (failed(check(problem, schedule, emitError)))
      return failure();
    entry->schedule = schedule;
    entry->source = ScheduleSource::TuningFile;
  }
  return success();
}

static ScheduleTable mergeNeighbours(const ScheduleTable &table) {
  ScheduleTable merged;
  for (const TableEntry &entry : table) {
    if (!merged.empty() && merged.back().schedule == entry.schedule &&
        merged.back().source == entry.source &&
        merged.back().path == entry.path)
      merged.back().range.last = entry.range.last;
    else
      merged.push_back(entry);
  }
  return merged;
}

static std::optional<ExpertPath> getPath(const Problem &problem) {
  return problem.routing ? std::optional(problem.routing->path) : std::nullopt;
}

FailureOr<ScheduleTable>
Selector::tabulateExperts(ExpertMatmulOpInterface op) const {
  // A layer has two such tables, for each of two paths.
  constexpr size_t kMostDirect = 3, kMostSorted = 6;
  int64_t mostDirect = getMostDirectTokens(op);
  ArrayRef<RangeOfM> direct = getTokenBuckets().take_while(
      [&](RangeOfM bucket) { return bucket.last <= mostDirect; });
  ScheduleTable table;
  for (ArrayRef<RangeOfM> buckets :
       {direct, getTokenBuckets().drop_front(direct.size())}) {
    if (buckets.empty())
      continue;
    Problem problem = getProblem(op, buckets.front().last);
    ScheduleTable part = tabulateSchedules(
        problem, buckets, problem.isDirect() ? kMostDirect : kMostSorted);
    if (failed(applyTuning(op, part)))
      return failure();
    for (const TableEntry &entry : part)
      table.emplace_back(entry).path = getPath(problem);
  }
  return mergeNeighbours(table);
}

FailureOr<ScheduleTable> Selector::tabulate(MatmulOpInterface op) const {
  if (ScheduleAttr given = op.getScheduleAttr()) {
    auto emitError = [&] { return op->emitError("impossible schedule: "); };
    Problem problem = getProblem(op);
    if (failed(check(problem, given, emitError)))
      return failure();
    return ScheduleTable{
        {RangeOfM(), given, ScheduleSource::Ir, getPath(problem)}};
  }
  if (auto expert = dyn_cast<ExpertMatmulOpInterface>(*op))
    return tabulateExperts(expert);
  ScheduleTable table = tabulateSchedules(getProblem(op));
  if (failed(applyTuning(op, table)))
    return failure();
  return mergeNeighbours(table);
}

FailureOr<ScheduleTable> Selector::select(MatmulOpInterface op) const {
  Problem problem = getProblem(op);
  // A static M need not share its kernel, so it can have the very best.
  if (ShapedType::isStatic(getProblemExtents(op).m.getSize()) &&
      !op.getScheduleAttr()) {
    ScheduleTable best{{getBucket(problem),
                        rankSchedules(problem).front().schedule,
                        ScheduleSource::Model, getPath(problem)}};
    if (failed(applyTuning(op, best)))
      return failure();
    best.front().range = {problem.m, problem.m};
    return best;
  }

  // The host cannot see the sizes of groups, so it has nothing to choose by.
  FailureOr<ScheduleTable> table = tabulate(op);
  if (succeeded(table) &&
      (options.expectedM > 0 || op.getExpectedM() || op.getGroups()))
    llvm::erase_if(*table, [&](const TableEntry &entry) {
      return !entry.range.contains(problem.m);
    });
  return table;
}
