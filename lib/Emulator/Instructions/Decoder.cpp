// Turns a parsed kernel into a program, given a decoder for each instruction.

#include "Instructions/Decoder.h"

#include "Machine/Divergence.h"

namespace fp8gemm::emulator {
namespace {

DecoderTable makeTable() {
  DecoderTable table;
  for (auto add :
       {addBarrierInstructions, addBitInstructions, addBulkCopyInstructions,
        addCompareInstructions, addControlInstructions, addCopyInstructions,
        addFloatInstructions, addIntegerInstructions, addMBarrierInstructions,
        addMapEditInstructions, addMemoryInstructions, addMoveInstructions,
        addWarpInstructions, addWgmmaInstructions})
    add(table);
  return table;
}

Decoder findDecoder(std::string_view name, bool isFloat) {
  static const DecoderTable table = makeTable();
  if (isFloat && table.floating.count(name) != 0)
    return table.floating.at(name);
  return table.general.count(name) != 0 ? table.general.at(name) : nullptr;
}

Instruction decodeInstruction(const ParsedInstruction &parsed,
                              Symbols &symbols) {
  std::string_view opcode = parsed.opcode;
  std::optional<Type> type = Type::parse(opcode.substr(opcode.rfind('.') + 1));
  for (size_t length = opcode.size(); length != 0 && length <= opcode.size();
       length = opcode.rfind('.', length - 1)) {
    if (Decoder decoder =
            findDecoder(opcode.substr(0, length), type && type->isFloat())) {
      Statement statement(parsed, length, symbols);
      return statement.finish(decoder(statement));
    }
  }
  fail("unknown instruction: ", opcode);
}

} // namespace

Program decode(const ParsedKernel &kernel) {
  Program program;
  program.bounds = kernel.bounds;
  Symbols symbols(kernel, program);
  for (const ParsedInstruction &parsed : kernel.instructions) {
    try {
      program.instructions.push_back(decodeInstruction(parsed, symbols));
    } catch (const runtime::Error &error) {
      fail(error.what(), "\n  at line ", parsed.line);
    }
  }
  findJoins(program.instructions);
  return program;
}

} // namespace fp8gemm::emulator
