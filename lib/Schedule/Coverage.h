// How a schedule's tiles cover a problem's rows, and fall on the SMs.

#ifndef FP8GEMM_LIB_SCHEDULE_COVERAGE_H
#define FP8GEMM_LIB_SCHEDULE_COVERAGE_H

#include "fp8gemm/Schedule/Problem.h"

#include <cmath>

namespace mlir::fp8gemm {

/// For one group, on average.
struct RowCover {
  /// `skew` is how much the experts of a layer differ in popularity.
  static RowCover get(const Problem &problem, ScheduleAttr schedule,
                      double skew);

  double tiles = 0;
  /// The standard deviation of all groups' tiles, as a share of their number.
  double spread = 0;
  /// The share of the tiles' pieces that are computed.
  double live = 1;
  /// The share of the tiles' places that are passed over as padding.
  double holes = 0;
  /// Per tile.
  double rowsOutOfRange = 0;
};

/// A wave is the CTAs that run at once, each on one tile or part of its K.
struct Occupancy {
  static Occupancy get(const Problem &problem, ScheduleAttr schedule,
                       double rowTiles);

  double getWaves() const { return ctas / fullWave; }
  double getFirstWave() const { return std::min(ctas, fullWave); }
  /// The share of the waves that follow another.
  double getLaterShare() const { return 1 - 1 / std::max(1.0, getWaves()); }
  double countOnBusiestSm(double wave) const {
    return std::ceil(wave / usableSms);
  }

  /// In all waves, and in a full one.
  double ctas = 0, fullWave = 0;
  /// Large clusters cannot cover all of the SMs.
  double sms = 0, usableSms = 0;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_SCHEDULE_COVERAGE_H
