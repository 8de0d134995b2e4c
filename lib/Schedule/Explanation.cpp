// Puts the choice of a schedule into words.

#include "fp8gemm/Schedule/Selector.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr size_t kRunnersUp = 5;

static StringRef describe(ScheduleSource source) {
  switch (source) {
  case ScheduleSource::Ir:
    return "given in the IR";
  case ScheduleSource::Model:
    return "chosen by the cost model";
  case ScheduleSource::TuningFile:
    return "taken from the tuning file";
  }
  llvm_unreachable("unknown source");
}

static std::string describe(RangeOfM range) {
  if (range.first == range.last)
    return llvm::formatv("M = {0}", range.first);
  if (range.last < kMaxSize)
    return llvm::formatv("M from {0} to {1}", range.first, range.last);
  if (range.first > 0)
    return llvm::formatv("M from {0} up", range.first);
  return "every M";
}

static void print(raw_ostream &stream, const Problem &problem,
                  ScheduleAttr schedule) {
  Cost cost = estimateCost(problem, schedule);
  stream << "\n  " << schedule
         << llvm::formatv("\n    at M = {0}: {1:f2} us in {2:f2} waves, "
                          "limited by {3}",
                          problem.m, cost.microseconds, cost.waves, cost.limit);
}

static void printRunnersUp(raw_ostream &stream, const Problem &problem,
                           const TableEntry &chosen) {
  SmallVector<Candidate> others = rankSchedules(problem);
  stream << "\nrunners-up, of " << others.size() << " candidates";
  llvm::erase_if(others, [&](const Candidate &candidate) {
    return candidate.schedule == chosen.schedule;
  });
  if (chosen.source == ScheduleSource::Model && !others.empty() &&
      others.front().cost.microseconds <
          estimateCost(problem, chosen.schedule).microseconds)
    stream << " (a faster one loses if others serve more values of M)";
  stream << ':';
  for (const Candidate &candidate : ArrayRef(others).take_front(kRunnersUp))
    print(stream, problem, candidate.schedule);
}

std::string Selector::explain(MatmulOpInterface op,
                              const ScheduleTable &selected) const {
  Problem problem = getProblem(op);
  std::string text, heading;
  llvm::raw_string_ostream stream(text);
  for (const TableEntry &entry : selected) {
    if (selected.size() > 1)
      problem = getProblem(op, entry.range.last < kMaxSize ? entry.range.last
                                                           : entry.range.first);
    // Each path of an expert layer has a key of its own.
    if (std::string key = getTuningKey(op, problem); key != heading)
      stream << (text.empty() ? "" : "\n") << (heading = key);
    stream << "\nfor " << describe(entry.range) << ", ";
    if (entry.path)
      stream << "on the " << stringifyEnum(*entry.path) << " path, ";
    stream << describe(entry.source) << ':';
    print(stream, problem, entry.schedule);
  }
  if (selected.size() == 1)
    printRunnersUp(stream, problem, selected.front());
  else
    stream << "\ngive an expected M to see its runners-up";
  return text;
}
