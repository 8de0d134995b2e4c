// Compares a matmul's rows, or a sample of them, with the reference.

#include "Check/Check.h"

#include "Check/Judge.h"
#include "Data/Parallel.h"
#include "Reference/Epilogue.h"
#include "Reference/Reference.h"

#include <cmath>

namespace fp8gemm::tools {
namespace {

/// The rows and columns of D that a thread takes at a time.
constexpr size_t kPatchRows = 32;
constexpr int64_t kPatchColumns = 128;
/// In plain multiply-adds: one of the tensor core's model, and one step of an
/// epilogue.
constexpr double kModelCost = 16;
constexpr double kStepCost = 256;

struct Patch {
  const Segment *segment;
  std::vector<int64_t> rows;
  int64_t columnBegin, columnEnd;
  Tally tally{};
};

/// Always the first and last rows, where tiles are cut short, and a `fraction`
/// of the others.
std::vector<int64_t> sampleRows(const Segment &segment, double fraction,
                                Random &random) {
  std::vector<int64_t> rows;
  for (int64_t row = segment.rowBegin; row < segment.rowEnd; ++row)
    if (row == segment.rowBegin || row == segment.rowEnd - 1 ||
        random.nextFraction() < fraction)
      rows.push_back(row);
  return rows;
}

std::vector<Patch> choosePatches(const Workload &workload, double budget,
                                 Verdict &verdict) {
  const runtime::Problem &problem = workload.problem;
  for (const Segment &segment : workload.segments)
    verdict.liveRows += segment.rowEnd - segment.rowBegin;
  double cost =
      workload.countMultiplyAdds() * (problem.fastAccum ? kModelCost : 1) +
      kStepCost * problem.steps.size() * verdict.liveRows * workload.sizes.n;
  // The elements that have one scale must be compared together.
  int64_t n = workload.sizes.n;
  int64_t width = problem.quantized
                      ? problem.quantized->blockColumns.value_or(n)
                      : kPatchColumns;
  Random random(0);
  std::vector<Patch> patches;
  for (const Segment &segment : workload.segments) {
    std::vector<int64_t> rows =
        sampleRows(segment, cost > budget ? budget / cost : 1, random);
    verdict.checkedRows += static_cast<int64_t>(rows.size());
    for (size_t first = 0; first < rows.size(); first += kPatchRows) {
      size_t last = std::min(first + kPatchRows, rows.size());
      for (int64_t column = 0; column < n; column += width)
        patches.push_back({&segment,
                           {rows.begin() + first, rows.begin() + last},
                           column,
                           std::min(column + width, n)});
    }
  }
  return patches;
}

/// `values` holds the element's accumulators.
Expectation finish(const Workload &workload, const Epilogue &epilogue, Index at,
                   std::vector<Expectation> &values) {
  const runtime::Problem &problem = workload.problem;
  for (const runtime::EpilogueInput &input : problem.inputs)
    values.push_back(Expectation::exactly(
        workload.tensors[input.argument].get(locateInput(input, at))));
  Expectation expected = epilogue.apply(values);
  if (!problem.accumulate)
    return expected;
  double old = workload.tensors[problem.d].get(at);
  auto add = [&](double value) { return static_cast<float>(value + old); };
  return {expected.value + old, expected.bound.map(add),
          expected.typical.map(add)};
}

void comparePatch(const Workload &workload, const Reference &reference,
                  const Epilogue &epilogue, const Result &result,
                  Patch &patch) {
  const Segment &segment = *patch.segment;
  std::vector<OperandRow> rowsOfA;
  rowsOfA.reserve(patch.rows.size());
  for (int64_t row : patch.rows)
    rowsOfA.push_back(reference.loadA(segment, row));

  std::vector<std::vector<Expectation>> expected(patch.rows.size());
  std::vector<Expectation> values;
  for (int64_t column = patch.columnBegin; column < patch.columnEnd; ++column) {
    std::vector<OperandRow> rowsOfB = {reference.loadB(segment, column)};
    if (workload.problem.gated)
      rowsOfB.push_back(reference.loadB(segment, workload.sizes.n + column));
    for (size_t index = 0; index < patch.rows.size(); ++index) {
      values.clear();
      for (const OperandRow &rowOfB : rowsOfB)
        values.push_back(reference.multiply(rowsOfA[index], rowOfB));
      expected[index].push_back(
          finish(workload, epilogue, {segment.group, patch.rows[index], column},
                 values));
    }
  }
  for (size_t index = 0; index < patch.rows.size(); ++index)
    compareElements(workload.problem, result,
                    {segment.group, patch.rows[index], patch.columnBegin},
                    expected[index], patch.tally);
}

Tally compareWithReference(const Workload &workload, const Result &result,
                           double budget, Verdict &verdict) {
  std::vector<Patch> patches = choosePatches(workload, budget, verdict);
  Reference reference(workload);
  Epilogue epilogue(workload.problem);
  parallelFor(static_cast<int64_t>(patches.size()), [&](int64_t index) {
    comparePatch(workload, reference, epilogue, result, patches[index]);
  });
  Tally total;
  for (const Patch &patch : patches)
    total.add(patch.tally);
  return total;
}

} // namespace

Verdict checkResult(const Workload &workload, const Result &result,
                    double budget) {
  const runtime::Problem &problem = workload.problem;
  Verdict verdict;
  Tally tally = compareWithReference(workload, result, budget, verdict);
  judge(workload, result, tally, !problem.hasEpilogue() && !problem.quantized,
        verdict);
  return verdict;
}

} // namespace fp8gemm::tools
