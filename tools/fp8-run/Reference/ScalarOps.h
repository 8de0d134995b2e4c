// The meaning, in FP64, of the `arith` and `math` ops that epilogues use.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_SCALAROPS_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_SCALAROPS_H

#include <cstdint>
#include <string_view>

namespace fp8gemm::tools {

/// How far a kernel's result may be from the true one, before it is rounded.
struct Accuracy {
  double relative = 0;
  double absolute = 0;
};

/// In each operand it is monotonic between -1, 0 and the other operands.
struct ScalarOp {
  size_t arity;
  /// A boolean is 0 or 1. Operands beyond the arity are 0.
  double (*compute)(double, double, double);
  Accuracy accuracy{};
  /// Under `fastmath<afn>` or `arcp`, if that is worse.
  Accuracy approximateAccuracy{};
};

/// Null if there is none for a first operand of that type.
const ScalarOp *findScalarOp(std::string_view name, bool onBoolean);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_SCALAROPS_H
