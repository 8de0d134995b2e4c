// One line for each op. The C library is the authority on the functions.

#include "Reference/ScalarOps.h"

#include <cfloat>
#include <cmath>
#include <map>

namespace fp8gemm::tools {

// Kernels have polynomials in place of a library. Some keep their precision
// near a zero of the function, and the others only that of a result near 1.
constexpr Accuracy kRelative = {0x1p-18, FLT_MIN};
constexpr Accuracy kAbsolute = {0x1p-18, 0x1p-20};
// The hardware's approximate instructions, of which `tanh` is the coarsest.
constexpr Accuracy kQuick = {0x1p-16, FLT_MIN};
constexpr Accuracy kQuickAbsolute = {0x1p-16, 0x1p-18};
constexpr Accuracy kQuickTanh = {0, 0x1p-10};

using Table = std::map<std::string_view, ScalarOp>;

#define OF(expression)                                                         \
  [](double x, double y, double z) -> double { return expression; }

static const Table &getNumberOps() {
  static const Table kOps = {
      {"arith.addf", {2, OF(x + y)}},
      {"arith.subf", {2, OF(x - y)}},
      {"arith.mulf", {2, OF(x * y)}},
      {"arith.divf", {2, OF(x / y), {}, kQuick}},
      {"arith.negf", {1, OF(-x)}},
      {"arith.maxnumf", {2, OF(std::fmax(x, y))}},
      {"arith.minnumf", {2, OF(std::fmin(x, y))}},
      {"arith.maximumf", {2, OF(std::isnan(x) || x > y ? x : y)}},
      {"arith.minimumf", {2, OF(std::isnan(x) || x < y ? x : y)}},
      {"arith.extf", {1, OF(x)}},
      {"arith.truncf", {1, OF(x)}},
      {"arith.sitofp", {1, OF(x)}},
      {"arith.fptosi", {1, OF(std::trunc(x))}},

      {"arith.cmpf oeq", {2, OF(x == y)}},
      {"arith.cmpf one", {2, OF(std::islessgreater(x, y))}},
      {"arith.cmpf olt", {2, OF(x < y)}},
      {"arith.cmpf ole", {2, OF(x <= y)}},
      {"arith.cmpf ogt", {2, OF(x > y)}},
      {"arith.cmpf oge", {2, OF(x >= y)}},
      {"arith.cmpf ord", {2, OF(!std::isunordered(x, y))}},
      {"arith.cmpf ueq", {2, OF(!std::islessgreater(x, y))}},
      {"arith.cmpf une", {2, OF(x != y)}},
      {"arith.cmpf ult", {2, OF(!(x >= y))}},
      {"arith.cmpf ule", {2, OF(!(x > y))}},
      {"arith.cmpf ugt", {2, OF(!(x <= y))}},
      {"arith.cmpf uge", {2, OF(!(x < y))}},
      {"arith.cmpf uno", {2, OF(std::isunordered(x, y))}},
      {"math.isnan", {1, OF(std::isnan(x))}},
      {"math.isfinite", {1, OF(std::isfinite(x))}},

      {"math.fma", {3, OF(std::fma(x, y, z))}},
      {"math.absf", {1, OF(std::abs(x))}},
      {"math.copysign", {2, OF(std::copysign(x, y))}},
      {"math.clampf", {3, OF(x < y ? y : std::min(x, z))}},
      {"math.floor", {1, OF(std::floor(x))}},
      {"math.ceil", {1, OF(std::ceil(x))}},
      {"math.trunc", {1, OF(std::trunc(x))}},
      {"math.round", {1, OF(std::round(x))}},
      {"math.roundeven", {1, OF(std::rint(x))}},
      {"math.sqrt", {1, OF(std::sqrt(x)), {}, kQuick}},

      {"math.rsqrt", {1, OF(1 / std::sqrt(x)), kRelative, kQuick}},
      {"math.exp", {1, OF(std::exp(x)), kRelative, kQuick}},
      {"math.exp2", {1, OF(std::exp2(x)), kRelative, kQuick}},
      {"math.fpowi", {2, OF(std::pow(x, y)), kRelative, kQuick}},
      {"math.powf", {2, OF(std::pow(x, y)), kRelative, kQuick}},
      {"math.expm1", {1, OF(std::expm1(x)), kAbsolute, kQuickAbsolute}},
      {"math.log", {1, OF(std::log(x)), kAbsolute, kQuickAbsolute}},
      {"math.log2", {1, OF(std::log2(x)), kAbsolute, kQuickAbsolute}},
      {"math.log1p", {1, OF(std::log1p(x)), kAbsolute, kQuickAbsolute}},
      {"math.tanh", {1, OF(std::tanh(x)), kAbsolute, kQuickTanh}},
      {"math.erf", {1, OF(std::erf(x)), kAbsolute, kQuickTanh}},
      {"math.erfc", {1, OF(std::erfc(x)), kAbsolute, kQuickTanh}}};
  return kOps;
}

static const Table &getBooleanOps() {
  static const Table kOps = {{"arith.select", {3, OF(x != 0 ? y : z)}},
                             {"arith.andi", {2, OF(x != 0 && y != 0)}},
                             {"arith.ori", {2, OF(x != 0 || y != 0)}},
                             {"arith.xori", {2, OF(x != y)}},
                             {"arith.uitofp", {1, OF(x)}}};
  return kOps;
}

#undef OF

const ScalarOp *findScalarOp(std::string_view name, bool onBoolean) {
  const Table &table = onBoolean ? getBooleanOps() : getNumberOps();
  auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

} // namespace fp8gemm::tools
