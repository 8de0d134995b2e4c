// A compass search: each constant in turn is scaled up or down for as long as
// that helps, and then again in finer steps.

#include "Fit.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

/// Estimates this close count as a near tie.
constexpr double kTie = 0.015;
/// A constant that the timings say little about stays near its old value.
constexpr double kInertia = 5e-4;
constexpr double kFirstStep = 0.4;
constexpr int kRefinements = 5;

Judgement mlir::fp8gemm::judge(const Shape &shape,
                               const CostConstants &constants) {
  auto estimates = llvm::map_to_vector(shape.timings, [&](Timing timing) {
    return estimateCost(shape.problem, timing.schedule, constants).microseconds;
  });
  // The layer's other kernels take what the fastest schedule leaves
  // unexplained.
  if (shape.isInLayer) {
    double others = std::max(0.0, shape.timings[0].microseconds - estimates[0]);
    for (double &estimate : estimates)
      estimate += others;
  }
  double least = *llvm::min_element(estimates);
  double errors = 0, squares = 0, weights = 0, shares = 0;
  Judgement judgement;
  for (auto [timing, estimate] : llvm::zip_equal(shape.timings, estimates)) {
    double loss = std::log(timing.microseconds / shape.timings[0].microseconds);
    double error = std::log(estimate / timing.microseconds);
    double weight = std::exp(-3 * loss);
    double share = std::exp(-std::log(estimate / least) / kTie);
    if (estimate == least)
      judgement.loss = loss;
    judgement.smoothLoss += share * loss;
    shares += share;
    errors += weight * error;
    squares += weight * error * error;
    weights += weight;
  }
  judgement.smoothLoss /= shares;
  judgement.error = std::sqrt(squares / weights);
  judgement.bias = errors / weights;
  return judgement;
}

CostConstants mlir::fp8gemm::fit(ArrayRef<Shape> shapes,
                                 ArrayRef<double CostConstants::*> free) {
  const CostConstants old;
  auto getPenalty = [&](const CostConstants &constants) {
    double sum = 0, count = 0, drift = 0;
    for (const Shape &shape : shapes) {
      if (shape.isHeldOut)
        continue;
      Judgement judgement = judge(shape, constants);
      // An error that all of a shape's schedules share misleads no choice.
      double shared = judgement.bias * judgement.bias;
      sum += judgement.smoothLoss +
             6 * (judgement.error * judgement.error - shared) + shared / 2;
      ++count;
    }
    for (double CostConstants::*constant : free)
      drift += std::pow(std::log(constants.*constant / old.*constant), 2);
    return sum / std::max(1.0, count) + kInertia * drift;
  };

  CostConstants best = old;
  double least = getPenalty(best);
  auto improves = [&](double CostConstants::*constant, double step) {
    constexpr double kLeastGain = 1e-6;
    CostConstants trial = best;
    trial.*constant *= std::exp(step);
    double penalty = getPenalty(trial);
    if (!(penalty < least - kLeastGain))
      return false;
    best = trial;
    least = penalty;
    return true;
  };
  for (int refinement = 0; refinement <= kRefinements; ++refinement) {
    double step = std::ldexp(kFirstStep, -refinement);
    for (bool moved = true; moved;) {
      moved = false;
      for (double CostConstants::*constant : free)
        moved |= improves(constant, step) || improves(constant, -step);
    }
  }
  return best;
}
