// An artifact in memory. docs/artifact.md describes each field.

#ifndef FP8GEMM_RUNTIME_ARTIFACT_H
#define FP8GEMM_RUNTIME_ARTIFACT_H

#include "fp8gemm/Runtime/Expression.h"
#include "fp8gemm/Runtime/Problem.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

constexpr size_t kMaxArguments = FP8GEMM_MAX_ARGUMENTS;
constexpr size_t kMaxIntermediates = FP8GEMM_MAX_INTERMEDIATES;
constexpr size_t kMaxParameters = FP8GEMM_MAX_PARAMETERS;

/// An offset into the workspace addresses a 32-bit counter.
constexpr size_t kCounterBytes = 4;

struct Argument {
  std::string name;
  Fp8gemmElementType type = FP8GEMM_TYPE_F32;
  /// A dynamic size has no value.
  std::vector<std::optional<int64_t>> shape;
  bool written = false;
  /// Those that the function's types fix. Empty if they fix none.
  std::vector<std::optional<int64_t>> strides{};
  /// Whether it must be dense and row-major.
  bool contiguous = false;
  /// Set for an output: its sizes, which refer to the other arguments.
  std::optional<std::vector<Expression>> sizes{};
};

/// A tensor that passes between kernels, in the workspace, or a constant. Its
/// position follows those of the arguments.
struct Intermediate {
  std::string name;
  Fp8gemmElementType type = FP8GEMM_TYPE_F32;
  /// These refer to arguments only.
  std::vector<Expression> sizes;
  std::vector<Expression> strides;
  /// A constant's bytes.
  std::optional<std::string> data{};
};

struct Requirement {
  Expression check;
  std::string message;
};

/// Counts elements, outermost dimension first.
struct TensorMapPlan {
  Expression offset;
  std::vector<Expression> sizes;
  std::vector<Expression> strides;
  std::vector<uint32_t> box;
  unsigned swizzleBytes = 0;
  bool fetchesAhead = true;
};

struct Parameter {
  enum class Kind : uint8_t { I32, I64, Pointer, Workspace, TensorMap };

  Kind kind = Kind::I32;
  /// An integer, or a pointer's offset in elements.
  Expression value;
  /// For pointers and tensor maps: an argument or an intermediate.
  unsigned argument = 0;
  TensorMapPlan map;
  /// For a workspace: the bytes from its start.
  uint32_t offset = 0;
  /// For a pointer: the bytes that its address must be a multiple of.
  uint32_t alignment = 1;
};

struct Launch {
  Expression when;
  std::string kernel;
  Expression grid;
  unsigned block = 1;
  unsigned cluster = 1;
  unsigned sharedBytes = 0;
  std::string schedule;
  std::vector<Parameter> parameters;
  /// Whether it may start while the call's previous kernel ends.
  bool dependent = false;
  /// The indices of those that its parameters address, each once.
  std::vector<unsigned> intermediates{};
  /// The largest offset among its workspace parameters.
  uint32_t lastCounterOffset = 0;
};

struct Artifact {
  std::string name;
  std::vector<Argument> arguments;
  std::vector<Requirement> requirements;
  Expression workspaceBytes;
  Expression zeroedWorkspaceBytes;
  std::vector<Launch> launches;
  /// At most one of these two and `layer` is set.
  std::optional<Problem> problem;
  std::optional<QuantizeProblem> quantize;
  std::string ptx;
  std::vector<Intermediate> intermediates{};
  std::optional<LayerProblem> layer{};
  /// The types and ranks of what passes between the layer's ops.
  std::vector<Argument> layerValues{};
};

/// Throws unless every position, rank and count in the result is in range, so
/// that its users need not check them again.
Artifact parseArtifact(std::string_view text);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_ARTIFACT_H
