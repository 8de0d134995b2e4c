// Parses one kernel of a PTX module, without interpreting its instructions.

#include "PTX/Parser.h"

#include "Fault.h"
#include "PTX/Lexer.h"
#include "PTX/Type.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace fp8gemm::emulator {
namespace {

class Parser {
public:
  explicit Parser(std::string_view ptx) : tokens(tokenize(ptx)) {}

  ParsedKernel parse(std::string_view entry) {
    while (!peek().empty()) {
      if (accept(".shared")) {
        kernel.sharedVariables.push_back(parseVariable());
      } else if (accept("{")) {
        skipBody();
      } else if (take() == ".entry" && accept(entry)) {
        parseSignature();
        parseScope(/*parent=*/0);
        kernel.instructions.push_back({tokens[position - 1].line,
                                       0,
                                       std::nullopt,
                                       "ret",
                                       {},
                                       std::nullopt});
        return std::move(kernel);
      }
    }
    fail("the PTX has no such entry");
  }

private:
  std::string_view peek() const { return tokens[position].text; }

  std::string_view take() {
    if (peek().empty())
      refuse("more");
    return tokens[position++].text;
  }

  bool accept(std::string_view text) {
    if (peek() != text)
      return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text))
      refuse(concat("'", text, "'"));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("cannot parse line ", tokens[position].line, ": expected ", expected,
         " but found '", peek(), "'");
  }

  bool isAtDirective() const { return peek().substr(0, 1) == "."; }

  bool isAtNumber() const {
    return peek() == "-" ||
           (!peek().empty() &&
            std::isdigit(static_cast<unsigned char>(peek()[0])));
  }

  void skipBody() {
    while (!accept("}"))
      if (take() == "{")
        skipBody();
  }

  /// A float is written as its bits, `0f3F800000`, and stays that way.
  uint64_t parseNumber() {
    if (accept("-"))
      return -parseNumber();
    std::string_view digits = peek();
    if (!digits.empty() && digits.back() == 'U')
      digits.remove_suffix(1);
    int base = 10;
    if (digits.size() > 1 && digits[0] == '0') {
      char prefix = static_cast<char>(std::tolower(digits[1]));
      base = prefix == 'x' || prefix == 'f' ? 16 : prefix == 'b' ? 2 : 8;
      digits.remove_prefix(base == 8 ? 1 : 2);
    }
    uint64_t value = 0;
    const char *begin = digits.data(), *end = begin + digits.size();
    auto result = std::from_chars(begin, end, value, base);
    if (result.ec != std::errc() || result.ptr != end)
      refuse("an integer, or a float in hexadecimal");
    take();
    return value;
  }

  /// The product of `x, y, z`.
  unsigned parseVolume() {
    unsigned volume = parseNumber();
    while (accept(","))
      volume *= parseNumber();
    return volume;
  }

  Type parseType() {
    std::optional<Type> type;
    if (isAtDirective())
      type = Type::parse(peek().substr(1));
    if (!type)
      refuse("a type that the emulator knows");
    take();
    return *type;
  }

  Variable parseVariable() {
    Variable variable;
    unsigned alignment = accept(".align") ? parseNumber() : 0;
    variable.size = parseType().getBytes();
    variable.alignment = std::max({alignment, variable.size, 1U});
    // `.ptr .global .align 1` describes what a pointer points to.
    while (isAtDirective() || isAtNumber())
      take();
    variable.name = take();
    if (accept("[")) {
      variable.size *= peek() == "]" ? 0 : parseNumber();
      expect("]");
    }
    return variable;
  }

  void parseSignature() {
    if (accept("(") && !accept(")")) {
      do {
        expect(".param");
        kernel.parameters.push_back(parseVariable());
      } while (accept(","));
      expect(")");
    }
    LaunchBounds &bounds = kernel.bounds;
    while (!accept("{")) {
      if (accept(".reqnctapercluster"))
        bounds.clusterSize = parseVolume();
      else if (accept(".maxntid"))
        bounds.maxThreads = parseVolume();
      else if (accept(".reqntid"))
        bounds.requiredThreads = parseVolume();
      else if (accept(".minnctapersm"))
        bounds.minBlocksPerSm = parseNumber();
      else if (accept(".maxnreg"))
        bounds.maxRegisters = parseNumber();
      else if (!accept(".explicitcluster"))
        refuse("a kernel directive that the emulator knows");
    }
  }

  void parseScope(unsigned parent) {
    unsigned scope = kernel.scopes.size();
    kernel.scopes.emplace_back().parent = parent;
    while (!accept("}")) {
      if (accept("{")) {
        parseScope(scope);
      } else if (isAtDirective()) {
        parseDeclaration(kernel.scopes[scope]);
      } else if (!peek().empty() && tokens[position + 1].text == ":") {
        parseLabel(kernel.scopes[scope]);
      } else {
        parseInstruction(scope);
      }
    }
  }

  void parseDeclaration(Scope &scope) {
    if (accept(".reg"))
      parseRegisters(scope);
    else if (accept(".shared"))
      kernel.sharedVariables.push_back(parseVariable());
    else if (accept(".pragma"))
      parsePragma();
    else
      refuse("a declaration that the emulator knows");
    expect(";");
  }

  void parsePragma() {
    constexpr std::string_view kUsedBytes = "\"used_bytes_mask";
    std::string_view text = take();
    if (text.substr(0, kUsedBytes.size()) == kUsedBytes)
      usedBytes = Parser(text.substr(kUsedBytes.size())).parseNumber();
  }

  void parseRegisters(Scope &scope) {
    unsigned bits = parseType().bits;
    do {
      std::string name(take());
      if (!accept("<")) {
        scope.registerBits[name] = bits;
        continue;
      }
      for (uint64_t i = 0, count = parseNumber(); i < count; ++i)
        scope.registerBits[name + std::to_string(i)] = bits;
      expect(">");
    } while (accept(","));
  }

  void parseLabel(Scope &scope) {
    std::string name(take());
    expect(":");
    if (!accept(".branchtargets")) {
      scope.labels[name] = kernel.instructions.size();
      return;
    }
    do
      scope.branchTables[name].emplace_back(take());
    while (accept(","));
    expect(";");
  }

  void parseInstruction(unsigned scope) {
    ParsedInstruction instruction;
    instruction.line = tokens[position].line;
    instruction.scope = scope;
    instruction.usedBytes = std::exchange(usedBytes, std::nullopt);
    if (accept("@"))
      instruction.guard = parseScalar();
    instruction.opcode = take();
    if (peek() != ";")
      instruction.operands = parseOperands();
    expect(";");
    kernel.instructions.push_back(std::move(instruction));
  }

  std::vector<Operand> parseOperands() {
    std::vector<Operand> operands;
    do
      operands.push_back(parseOperand());
    while (accept(","));
    return operands;
  }

  Operand parseOperand() {
    Operand operand;
    if (accept("{")) {
      operand.kind = Operand::List;
      operand.elements = parseOperands();
      expect("}");
    } else if (accept("[")) {
      operand = parseScalar();
      operand.kind = Operand::Address;
      if (accept(","))
        operand.elements = parseOperand().elements;
      expect("]");
    } else {
      operand = parseScalar();
      if (accept("|"))
        return {Operand::List, "", 0, false, {operand, parseScalar()}};
    }
    return operand;
  }

  Operand parseScalar() {
    Operand operand;
    if (isAtNumber()) {
      operand.kind = Operand::Number;
      operand.value = parseNumber();
      return operand;
    }
    operand.negated = accept("!");
    operand.name = take();
    if (accept("+") || peek() == "-")
      operand.value = parseNumber();
    return operand;
  }

  std::vector<Token> tokens;
  size_t position = 0;
  ParsedKernel kernel;
  /// For the next instruction.
  std::optional<uint64_t> usedBytes;
};

} // namespace

ParsedKernel parseKernel(std::string_view ptx, std::string_view entry) {
  return Parser(ptx).parse(entry);
}

} // namespace fp8gemm::emulator
