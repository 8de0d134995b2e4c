// What a matmul's accumulators should hold, and what a quantisation gives.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_REFERENCE_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_REFERENCE_H

#include "Data/FloatFormat.h"
#include "Data/Result.h"
#include "Data/Workload.h"
#include "Reference/Interval.h"

namespace fp8gemm::tools {

/// A segment's range of K from one row of A or B.
struct OperandRow {
  /// Dequantised. Under fast_accum they are not, and `scale` applies to all.
  std::vector<double> values;
  double scale = 1;
};

/// A kernel may be off by this fraction of the sum of absolute products.
constexpr double kPromotedTolerance = 0x1p-8;
/// On normal data, the accumulators' relative error in norm is below this.
constexpr double kTypicalError = 2e-4;

class Reference {
public:
  explicit Reference(const Workload &workload)
      : Reference(workload, workload.problem) {}
  /// For one matmul of several. `givenA` stands for the workload's A.
  Reference(const Workload &workload, const runtime::Problem &problem,
            const Result *givenA = nullptr);

  OperandRow loadA(const Segment &segment, int64_t row) const {
    return load(a, segment, row);
  }
  OperandRow loadB(const Segment &segment, int64_t row) const {
    return load(b, segment, row);
  }
  Expectation multiply(const OperandRow &left, const OperandRow &right) const;

private:
  struct Operand {
    Operand(const Workload &workload, const runtime::ScaledOperand &operand,
            const Result *given = nullptr);

    runtime::ScaledOperand description;
    const HostTensor &data;
    const HostTensor &scales;
    const FloatFormat &format;
    int64_t blockRows;
    int64_t blockColumns;
    /// The value of each byte.
    std::array<double, 256> decoded;
  };

  OperandRow load(const Operand &operand, const Segment &segment,
                  int64_t row) const;
  double sumAsTensorCore(const OperandRow &left, const OperandRow &right) const;

  Operand a;
  Operand b;
  bool isFlat;
  bool fastAccum;
  /// Whether the data leaves a kernel nothing to round.
  bool exact;
};

Result computeReference(const runtime::QuantizeProblem &problem,
                        const std::vector<HostTensor> &tensors);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_REFERENCE_H
