// The lines that fp8-run prints.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REPORT_H
#define FP8GEMM_TOOLS_FP8_RUN_REPORT_H

#include "Check/Check.h"
#include "Runner.h"

namespace fp8gemm::tools {

void reportProblem(const runtime::Artifact &artifact, const Sizes &sizes);
void reportProblem(const std::string &name, const QuantizeWorkload &workload);
void reportProblem(const std::string &name, const runtime::LayerProblem &layer,
                   const Sizes &sizes);
void reportProblem(const std::string &name,
                   const std::vector<HostTensor> &arguments);
void reportDevice(const ChosenDevice &device, const Options &options);
/// Names the type that was assumed for each file that does not give its own.
void reportInputs(const runtime::Artifact &artifact, const InputFiles &files);
void reportGroups(const Workload &workload);
void reportChoices(const LayerWorkload &workload);
void reportSchedules(const std::string &schedules);
/// These two return whether the check passed. The reference `isModelled` if it
/// sums as the tensor core does.
bool reportVerdict(const Verdict &verdict, bool isModelled);
bool reportExactCheck(const std::string &failure, int64_t nonFiniteElements);
void reportSkippedCheck();
/// Of the argument that is saved, if nothing says where its scales are.
void reportUnscaledOutput(const runtime::Argument &argument);
void reportTime(double seconds, double multiplyAdds = 0);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REPORT_H
