// Computes each kind of kernel parameter from the arguments.

#include "Parameters.h"

#include "TensorMaps.h"
#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <cstring>

namespace fp8gemm::runtime {

/// The first argument that `expression` mentions, as the one to blame.
static std::optional<unsigned> findArgument(const Expression &expression) {
  if (expression.op == Expression::Op::Size ||
      expression.op == Expression::Op::Stride)
    return expression.argument;
  for (const Expression &operand : expression.operands)
    if (std::optional<unsigned> argument = findArgument(operand))
      return argument;
  return std::nullopt;
}

static int32_t evaluateI32(const Expression &expression,
                           const BoundArguments &arguments) {
  int64_t value = arguments.evaluate(expression);
  if (value == static_cast<int32_t>(value))
    return static_cast<int32_t>(value);
  std::optional<unsigned> argument = findArgument(expression);
  if (!argument)
    refuseArtifact("the plan passes ", value, " as a 32-bit parameter");
  refuseArgument(
      arguments.getName(*argument),
      "is too large: its sizes or strides give the kernel the value ", value,
      ", which does not fit in 32 bits; split the problem");
}

static uint64_t getAddress(const Parameter &parameter,
                           const BoundArguments &arguments) {
  const Fp8gemmTensor &tensor = arguments[parameter.argument];
  uint64_t address =
      reinterpret_cast<uint64_t>(tensor.data) +
      static_cast<uint64_t>(arguments.evaluate(parameter.value)) *
          getElementBytes(tensor.type);
  if (uint64_t excess = address & (parameter.alignment - 1);
      excess != 0 && !isEmpty(tensor))
    refuseArgument(arguments.getName(parameter.argument), "starts ", excess,
                   " bytes past a multiple of ", parameter.alignment,
                   ", which the kernel cannot address; pass a fresh copy");
  return address;
}

template <typename Value>
void ParameterValues::append(const Value &value) {
  static_assert(sizeof(Value) <= sizeof(Slot));
  addresses[count] = std::memcpy(&slots[count], &value, sizeof(Value));
  ++count;
}

ParameterValues::ParameterValues(const Launch &launch,
                                 const BoundArguments &arguments,
                                 void *workspace, Device &device) {
  for (const Parameter &parameter : launch.parameters) {
    switch (parameter.kind) {
    case Parameter::Kind::I32:
      append(evaluateI32(parameter.value, arguments));
      break;
    case Parameter::Kind::I64:
      append(arguments.evaluate(parameter.value));
      break;
    case Parameter::Kind::Pointer:
      append(getAddress(parameter, arguments));
      break;
    case Parameter::Kind::Workspace:
      append(reinterpret_cast<uint64_t>(workspace) + parameter.offset);
      break;
    case Parameter::Kind::TensorMap:
      // TMA cannot describe an empty tensor, and no kernel loads from one.
      append(
          isEmpty(arguments[parameter.argument])
              ? TensorMap()
              : device.encodeTensorMap(resolveTensorMap(parameter, arguments)));
      break;
    }
  }
}

} // namespace fp8gemm::runtime
