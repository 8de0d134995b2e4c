// Parses one kernel of a PTX module, without interpreting its instructions.

#ifndef FP8GEMM_LIB_EMULATOR_PTX_PARSER_H
#define FP8GEMM_LIB_EMULATOR_PTX_PARSER_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::emulator {

struct Operand {
  enum Kind {
    /// `%r1`, `!%p1` or `smem+16`.
    Name,
    Number,
    /// `{a, b}` or `a|b`.
    List,
    /// `[name+value]`, or `[name, {elements}]` for a tensor.
    Address
  };

  Kind kind = Name;
  std::string name;
  uint64_t value = 0;
  bool negated = false;
  std::vector<Operand> elements;
};

struct ParsedInstruction {
  unsigned line = 0;
  unsigned scope = 0;
  std::optional<Operand> guard;
  /// With its modifiers: `ld.global.b32`.
  std::string opcode;
  std::vector<Operand> operands;
  /// LLVM widens loads, and says in a pragma which of their bytes matter.
  std::optional<uint64_t> usedBytes;
};

/// The names declared between a pair of braces. Scope 0 is the kernel's body.
struct Scope {
  unsigned parent = 0;
  std::map<std::string, unsigned> registerBits;
  /// To the index of an instruction.
  std::map<std::string, unsigned> labels;
  std::map<std::string, std::vector<std::string>> branchTables;
};

struct Variable {
  std::string name;
  /// Zero for dynamic shared memory.
  unsigned size = 0;
  unsigned alignment = 1;
};

/// What a kernel's directives say of its launches. Zero where they are silent.
struct LaunchBounds {
  unsigned clusterSize = 1;
  unsigned maxThreads = 0;
  unsigned requiredThreads = 0;
  unsigned minBlocksPerSm = 1;
  unsigned maxRegisters = 0;
};

struct ParsedKernel {
  LaunchBounds bounds;
  std::vector<Variable> parameters;
  std::vector<Variable> sharedVariables;
  std::vector<Scope> scopes;
  /// Ends with the `ret` that the closing brace implies.
  std::vector<ParsedInstruction> instructions;
};

ParsedKernel parseKernel(std::string_view ptx, std::string_view entry);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_PTX_PARSER_H
