// An instruction being decoded: its modifiers and operands, taken in turn.

#include "Instructions/Statement.h"

#include <algorithm>

namespace fp8gemm::emulator {

Statement::Statement(const ParsedInstruction &parsed, size_t nameLength,
                     Symbols &symbols)
    : parsed(parsed), symbols(symbols) {
  std::string_view rest = std::string_view(parsed.opcode).substr(nameLength);
  while (!rest.empty()) {
    rest.remove_prefix(1);
    modifiers.push_back(rest.substr(0, rest.find('.')));
    rest.remove_prefix(modifiers.back().size());
  }
  instruction.line = parsed.line;
  instruction.opcode = parsed.opcode;
  if (parsed.guard)
    instruction.guard = getCondition(*parsed.guard);
}

bool Statement::accept(std::string_view modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

std::optional<unsigned>
Statement::acceptOneOf(std::initializer_list<std::string_view> choices) {
  for (unsigned i = 0; i < choices.size(); ++i)
    if (accept(choices.begin()[i]))
      return i;
  return std::nullopt;
}

unsigned Statement::takeOneOf(std::initializer_list<std::string_view> choices) {
  std::optional<unsigned> choice = acceptOneOf(choices);
  require(choice.has_value());
  return *choice;
}

void Statement::ignore(std::initializer_list<std::string_view> hints) {
  for (std::string_view hint : hints)
    accept(hint);
}

std::string_view Statement::takeFirstModifier() {
  require(!modifiers.empty());
  std::string_view first = modifiers.front();
  accept(first);
  return first;
}

Type Statement::takeType() {
  auto found = std::find_if(modifiers.begin(), modifiers.end(), Type::parse);
  require(found != modifiers.end());
  Type type = *Type::parse(*found);
  modifiers.erase(found);
  return type;
}

Space Statement::takeSpace() {
  static const std::map<std::string_view, Space> kSpaces = {
      {"global", Space::Global},      {"shared", Space::Shared},
      {"shared::cta", Space::Shared}, {"shared::cluster", Space::SharedCluster},
      {"param", Space::Parameter},    {"param::entry", Space::Parameter}};
  for (std::string_view modifier : modifiers) {
    if (auto found = kSpaces.find(modifier); found != kSpaces.end()) {
      accept(modifier);
      return found->second;
    }
  }
  return Space::Generic;
}

const Operand &Statement::peek() const {
  require(hasOperand());
  return parsed.operands[nextOperand];
}

bool Statement::hasList() const {
  return std::any_of(
      parsed.operands.begin(), parsed.operands.end(),
      [](const Operand &operand) { return operand.kind == Operand::List; });
}

const Operand &Statement::takeOperand() {
  const Operand &operand = peek();
  ++nextOperand;
  return operand;
}

Register Statement::getInput(const Operand &operand) {
  if (operand.kind == Operand::Number)
    return getConstant(operand.value);
  require(operand.kind == Operand::Name && !operand.negated &&
          operand.value == 0);
  return instruction.operands.emplace_back(
      symbols.getReadable(parsed.scope, operand.name));
}

Register Statement::getOutput(const Operand &operand) {
  require(operand.kind == Operand::Name);
  return instruction.operands.emplace_back(
      symbols.getWritable(parsed.scope, operand.name));
}

Condition Statement::getCondition(const Operand &operand) {
  Operand plain = operand;
  plain.negated = false;
  return {getInput(plain), operand.negated};
}

std::vector<Register> Statement::takeInputs() {
  if (peek().kind != Operand::List)
    return {takeInput()};
  std::vector<Register> inputs;
  for (const Operand &element : takeOperand().elements)
    inputs.push_back(getInput(element));
  return inputs;
}

std::vector<Register> Statement::takeOutputs() {
  if (peek().kind != Operand::List)
    return {takeOutput()};
  std::vector<Register> outputs;
  for (const Operand &element : takeOperand().elements)
    outputs.push_back(getOutput(element));
  return outputs;
}

Address Statement::takeAddress() {
  const Operand &operand = takeOperand();
  require(operand.kind != Operand::List);
  Address address;
  address.base = operand.name.empty()
                     ? getConstant(0)
                     : symbols.getReadable(parsed.scope, operand.name);
  address.offset = operand.value;
  for (const Operand &element : operand.elements)
    address.coordinates.push_back(getInput(element));
  return address;
}

uint64_t Statement::takeNumber() {
  require(peek().kind == Operand::Number);
  return takeOperand().value;
}

unsigned Statement::takeLabel() {
  return symbols.getLabel(parsed.scope, takeOperand().name);
}

std::vector<unsigned> Statement::takeBranchTable() {
  return symbols.getBranchTable(parsed.scope, takeOperand().name);
}

void Statement::ignoreCacheHint() {
  if (accept("L2::cache_hint"))
    takeInput();
}

Register Statement::takeMembers() {
  accept("sync");
  instruction.members = takeInput();
  return *instruction.members;
}

void Statement::requireWholeWarp() {
  ignore({"sync", "aligned"});
  instruction.members = getConstant(kAllLanes);
}

void Statement::setTargets(std::vector<unsigned> targets) {
  instruction.targets = std::move(targets);
  instruction.fallsThrough = false;
}

void Statement::require(bool holds) const {
  if (!holds)
    fail("unknown instruction: this form of ", parsed.opcode);
}

Instruction Statement::finish(Action action) {
  if (!modifiers.empty())
    fail("unknown instruction: ", parsed.opcode, ", because of .",
         modifiers.front());
  require(!hasOperand());
  instruction.action = std::move(action);
  return std::move(instruction);
}

} // namespace fp8gemm::emulator
