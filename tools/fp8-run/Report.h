// The lines that fp8-run prints.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REPORT_H
#define FP8GEMM_TOOLS_FP8_RUN_REPORT_H

#include "Check/Check.h"
#include "Runner.h"

namespace fp8gemm::tools {

void reportProblem(const runtime::Artifact &artifact, const Sizes &sizes);
void reportProblem(const std::string &name, const QuantizeWorkload &workload);
void reportDevice(const ChosenDevice &device, const Options &options);
void reportGroups(const Workload &workload);
void reportSchedules(const std::string &schedules);
void reportVerdict(const Workload &workload, const Verdict &verdict);
/// `failure` is empty if it passed.
void reportExactCheck(const std::string &failure);
void reportSkippedCheck();
void reportSpeed(const Workload &workload, double seconds);
void reportTime(double seconds);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REPORT_H
