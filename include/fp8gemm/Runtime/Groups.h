// Validates group metadata on the host, for the launch option `checkGroups`.

#ifndef FP8GEMM_RUNTIME_GROUPS_H
#define FP8GEMM_RUNTIME_GROUPS_H

#include "fp8gemm/Runtime/Artifact.h"

namespace fp8gemm::runtime {

/// Throws for the first of `values`, a host copy of the metadata, that breaks a
/// rule of its grouping. `artifact` must have a grouped problem. Only the sizes
/// of `arguments` are read.
void checkGroups(const Artifact &artifact, const Fp8gemmTensor *arguments,
                 const std::vector<int32_t> &values);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_GROUPS_H
