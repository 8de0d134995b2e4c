// An artifact in memory. docs/artifact.md describes each field.

#ifndef FP8GEMM_RUNTIME_ARTIFACT_H
#define FP8GEMM_RUNTIME_ARTIFACT_H

#include "fp8gemm/Runtime/Expression.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

/// These bounds let a launch keep all its state on the stack.
constexpr size_t kMaxArguments = 16;
constexpr size_t kMaxParameters = 64;

struct Argument {
  std::string name;
  Fp8gemmElementType type = FP8GEMM_TYPE_F32;
  /// A dynamic size has no value.
  std::vector<std::optional<int64_t>> shape;
  bool written = false;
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
};

struct Parameter {
  enum class Kind : uint8_t { I32, I64, Pointer, Workspace, TensorMap };

  Kind kind = Kind::I32;
  /// For integers.
  Expression value;
  /// For pointers and tensor maps.
  unsigned argument = 0;
  TensorMapPlan map;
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
};

enum class Grouping : uint8_t { None, Contiguous, Masked, Offsets, KGrouped };

/// Indexed by Grouping.
constexpr std::array<const char *, 5> kGroupingNames = {
    "none", "contiguous", "masked", "offsets", "k_grouped"};

/// Products are promoted to FP32, and K groups are cut, in steps of this much
/// K.
constexpr int64_t kBlockK = 128;

/// The matmul that an artifact computes.
struct Problem {
  /// A or B.
  struct Operand {
    /// Positions among the arguments.
    unsigned data = 0;
    unsigned scales = 0;
    /// The rows and columns that share a scale. No value means all of them.
    std::optional<int64_t> blockRows;
    std::optional<int64_t> blockColumns;
  };

  Operand a;
  Operand b;
  unsigned d = 0;
  Grouping grouping = Grouping::None;
  /// The metadata's position, if grouped.
  unsigned groups = 0;
  /// Contiguous and offsets groups start on multiples of this many rows.
  int64_t alignment = 1;
  bool accumulate = false;
  bool fastAccum = false;
  bool zeroPadding = false;
};

struct Artifact {
  std::string name;
  std::vector<Argument> arguments;
  std::vector<Requirement> requirements;
  Expression workspaceBytes;
  Expression zeroedWorkspaceBytes;
  std::vector<Launch> launches;
  std::optional<Problem> problem;
  std::string ptx;
};

/// Throws unless every position, rank and count in the result is in range, so
/// that its users need not check them again.
Artifact parseArtifact(std::string_view text);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_ARTIFACT_H
