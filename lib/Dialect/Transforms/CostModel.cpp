// An estimate of how long a schedule takes: the number of waves of tiles, times
// the slowest of the units that a block of K passes through.

#include "fp8gemm/Dialect/Transforms/CostModel.h"

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

Cost mlir::fp8gemm::estimateCost(const Problem &problem,
                                 ScheduleAttr schedule) {
  Partition partition = llvm::cantFail(Partition::get(schedule));
  double tileM = schedule.getTileM(), tileN = schedule.getTileN();
  double clusterM = schedule.getClusterM(), clusterN = schedule.getClusterN();
  double ctas = problem.groups * std::ceil(problem.m / (tileM * clusterM)) *
                std::ceil(problem.n / (tileN * clusterN)) * clusterM * clusterN;
  double waves = std::ceil(ctas / chip::kSmCount);
  double width = partition.pieceColumns;
  double own = partition.piecesPerConsumer;
  double pieces = own * schedule.getConsumers();
  double tensor = pieces * 2 * width;
  double shared = pieces * (64 + width) + tileM + tileN;
  double serial = own * (std::max(2 * width, 64 + width) + 130 + width / 2);
  double l2 = (tileM / clusterN + tileN / clusterM) * 128 /
              std::min(64.0, 4500 / std::min<double>(ctas, chip::kSmCount));
  double latency = 1500.0 / schedule.getStages();
  double block =
      std::pow(std::pow(tensor, 6) + std::pow(shared, 6) + std::pow(serial, 6) +
                   std::pow(l2, 6) + std::pow(latency, 6),
               1.0 / 6);
  double store = own * width *
                 (schedule.getStoreStages() == 0    ? 20
                  : schedule.getStoreStages() < own ? 4
                                                    : 2);
  double cycles = waves * (std::ceil(problem.k / 128.0) * block + store) +
                  (schedule.getClusterSize() > 1 ? 600 : 0);
  return {cycles / 1700, waves, "the tensor cores"};
}
