// The parts of the artifact parser that have a file of their own.

#ifndef FP8GEMM_LIB_RUNTIME_PARSING_H
#define FP8GEMM_LIB_RUNTIME_PARSING_H

#include "JsonField.h"
#include "fp8gemm/Runtime/Artifact.h"

namespace fp8gemm::runtime {

Expression parseExpression(const JsonField &field,
                           const std::vector<Argument> &arguments);

/// Needs the artifact's arguments.
void parseProblem(const JsonField &field, Artifact &artifact);

/// The driver reads as many parameters as the PTX declares, whatever it was
/// given, so a plan that disagrees with the PTX must never reach it.
void checkKernelSignature(const Launch &launch, std::string_view ptx);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_PARSING_H
