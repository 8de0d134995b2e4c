// Turns a parsed kernel into a program, given a decoder for each instruction.

#ifndef FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_DECODER_H
#define FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_DECODER_H

#include "Instructions/Statement.h"
#include "Machine/Program.h"
#include "PTX/Parser.h"

#include <map>
#include <string_view>

namespace fp8gemm::emulator {

Program decode(const ParsedKernel &kernel);

/// Takes a statement's modifiers and operands, and returns what it does.
using Decoder = Action (*)(Statement &s);

/// By the start of the opcode. The longest match wins.
struct DecoderTable {
  std::map<std::string_view, Decoder> general;
  /// Tried first when the instruction's type is floating-point.
  std::map<std::string_view, Decoder> floating;
};

// One for each file of instructions.
void addBarrierInstructions(DecoderTable &table);
void addBitInstructions(DecoderTable &table);
void addBulkCopyInstructions(DecoderTable &table);
void addCompareInstructions(DecoderTable &table);
void addControlInstructions(DecoderTable &table);
void addCopyInstructions(DecoderTable &table);
void addFloatInstructions(DecoderTable &table);
void addIntegerInstructions(DecoderTable &table);
void addMBarrierInstructions(DecoderTable &table);
void addMapEditInstructions(DecoderTable &table);
void addMemoryInstructions(DecoderTable &table);
void addMoveInstructions(DecoderTable &table);
void addWarpInstructions(DecoderTable &table);
void addWgmmaInstructions(DecoderTable &table);

inline void doNothing(Warp &, LaneMask) {}

/// `output = op(inputs...)` in each active lane.
template <typename Op, typename... Inputs>
Action mapLanes(Op op, Register output, Inputs... inputs) {
  return [=](Warp &warp, LaneMask active) {
    auto run = [&](Lanes &results, const auto &...values) {
      uint64_t mask = lowBits(output.bits);
      forEachLane(active, [&](unsigned lane) {
        results[lane] = op(values[lane]...) & mask;
      });
    };
    run(warp[output], warp[inputs]...);
  };
}

/// Takes the operands `d, a, b, ...` of an instruction with `Arity` inputs.
template <unsigned Arity, typename Op, typename... Taken>
Action takeLanewise(Statement &s, Op op, Taken... taken) {
  if constexpr (sizeof...(Taken) == 0)
    return takeLanewise<Arity>(s, op, s.takeOutput());
  else if constexpr (sizeof...(Taken) <= Arity)
    return takeLanewise<Arity>(s, op, taken..., s.takeInput());
  else
    return mapLanes(op, taken...);
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_DECODER_H
