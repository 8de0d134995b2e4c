// Gives the names and numbers in a kernel their slots in the register file.

#ifndef FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_SYMBOLS_H
#define FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_SYMBOLS_H

#include "Machine/Program.h"
#include "PTX/Parser.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace fp8gemm::emulator {

class Symbols {
public:
  /// Lays out the parameters and the shared variables.
  Symbols(const ParsedKernel &kernel, Program &program);

  Register getConstant(uint64_t value);
  /// A declared register, or the sink `_`.
  Register getWritable(unsigned scope, const std::string &name);
  /// A declared or special register, or the address of a variable.
  Register getReadable(unsigned scope, const std::string &name);

  unsigned getLabel(unsigned scope, const std::string &name) const;
  std::vector<unsigned> getBranchTable(unsigned scope,
                                       const std::string &name) const;

private:
  using Getter = decltype(Preset::getValue);

  void layOutParameters();
  void layOutSharedVariables();
  Register addSlot(unsigned bits);
  Register addPreset(Getter getValue);

  /// The innermost scope, from `scope` out, that has `name` in its `table`.
  template <typename Table>
  std::optional<unsigned> findScope(unsigned scope, Table Scope::*table,
                                    const std::string &name) const;

  const ParsedKernel &kernel;
  Program &program;
  Register sink;
  std::map<uint64_t, Register> constants;
  std::map<std::string, Register> presets;
  std::map<std::pair<unsigned, std::string>, Register> registers;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_SYMBOLS_H
