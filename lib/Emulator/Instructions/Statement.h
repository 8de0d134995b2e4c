// An instruction being decoded: its modifiers and operands, taken in turn.

#ifndef FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_STATEMENT_H
#define FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_STATEMENT_H

#include "Instructions/Symbols.h"
#include "Machine/AddressSpaces.h"
#include "Machine/Warp.h"
#include "PTX/Type.h"

#include <initializer_list>
#include <string_view>
#include <vector>

namespace fp8gemm::emulator {

/// `[base+offset]`, with or without its brackets.
struct Address {
  Register base;
  uint64_t offset = 0;
  /// Of a tensor, in `[map, {x, y}]`.
  std::vector<Register> coordinates;

  uint64_t get(Warp &warp, unsigned lane) const {
    return (warp[base][lane] + offset) & lowBits(base.bits);
  }
};

/// Whatever a decoder does not take makes the instruction unknown, so that no
/// modifier is ever ignored by accident.
class Statement {
public:
  /// The first `nameLength` characters of the opcode chose the decoder.
  Statement(const ParsedInstruction &parsed, size_t nameLength,
            Symbols &symbols);

  // Modifiers, in any order.
  bool accept(std::string_view modifier);
  /// The position in `choices` of the one that is present.
  std::optional<unsigned>
  acceptOneOf(std::initializer_list<std::string_view> choices);
  unsigned takeOneOf(std::initializer_list<std::string_view> choices);
  /// For hints, and for orderings that are stronger here than asked for.
  void ignore(std::initializer_list<std::string_view> hints);
  std::string_view takeFirstModifier();
  Type takeType();
  /// `Space::Generic` if there is none.
  Space takeSpace();

  // Operands, from left to right.
  size_t countOperands() const { return parsed.operands.size() - nextOperand; }
  bool hasOperand() const { return countOperands() != 0; }
  const Operand &peek() const;
  bool hasList() const;
  std::optional<uint64_t> getUsedBytes() const { return parsed.usedBytes; }
  Register takeInput() { return getInput(takeOperand()); }
  Register takeOutput() { return getOutput(takeOperand()); }
  /// `{a, b}`, `a|b`, or a single register.
  std::vector<Register> takeInputs();
  std::vector<Register> takeOutputs();
  Condition takeCondition() { return getCondition(takeOperand()); }
  Address takeAddress();
  uint64_t takeNumber();
  unsigned takeLabel();
  std::vector<unsigned> takeBranchTable();
  /// Takes `.L2::cache_hint` with its operand, the last, if it is there.
  void ignoreCacheHint();
  Register getConstant(uint64_t value) { return symbols.getConstant(value); }

  /// Takes the mask of the lanes that execute the instruction together.
  Register takeMembers();
  /// Takes `.sync` and `.aligned`: the whole warp executes it together.
  void requireWholeWarp();
  /// Lets a WGMMA in flight own the operands that were taken so far.
  void allowInFlight() { instruction.operands.clear(); }
  void markVisible() { instruction.isVisible = true; }
  /// For an instruction that never goes on to the next.
  void setTargets(std::vector<unsigned> targets);

  /// Refuses the instruction unless `holds`.
  void require(bool holds) const;
  Instruction finish(Action action);

private:
  const Operand &takeOperand();
  Register getInput(const Operand &operand);
  Register getOutput(const Operand &operand);
  Condition getCondition(const Operand &operand);

  const ParsedInstruction &parsed;
  Symbols &symbols;
  std::vector<std::string_view> modifiers;
  size_t nextOperand = 0;
  Instruction instruction;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_STATEMENT_H
