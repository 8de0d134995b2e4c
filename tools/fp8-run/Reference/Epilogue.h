// Runs an epilogue in FP64, and carries the accumulators' bounds through it.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_EPILOGUE_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_EPILOGUE_H

#include "Data/FloatFormat.h"
#include "Reference/Interval.h"
#include "Reference/ScalarOps.h"
#include "fp8gemm/Runtime/Problem.h"

namespace fp8gemm::tools {

class Epilogue {
public:
  /// Throws if it has an op that there is no reference for.
  explicit Epilogue(const runtime::Problem &problem);

  /// `values` holds the accumulators and the inputs. Each step appends one.
  Expectation apply(std::vector<Expectation> &values) const;

private:
  struct Step {
    /// Null for a constant.
    const ScalarOp *op;
    std::vector<unsigned> operands;
    double constant;
    Accuracy accuracy;
    /// Of the result. Null for an integer or an f64.
    const FloatFormat *format;

    Interval enclose(const std::vector<Expectation> &values,
                     Interval Expectation::*which) const;
  };

  std::vector<Step> steps;
  unsigned result;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_EPILOGUE_H
