// The cost model with other constants than its own, for fitting them.

#ifndef FP8GEMM_LIB_SCHEDULE_COSTCONSTANTS_H
#define FP8GEMM_LIB_SCHEDULE_COSTCONSTANTS_H

#include "fp8gemm/Schedule/CostModel.h"

namespace mlir::fp8gemm {

struct CostConstants {
#define COST_CONSTANT(name, value) double name = value;
#include "CostConstants.def"
};

Cost estimateCost(const Problem &problem, ScheduleAttr schedule,
                  const CostConstants &constants);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_SCHEDULE_COSTCONSTANTS_H
