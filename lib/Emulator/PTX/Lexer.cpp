// Splits PTX into words and punctuation.

#include "PTX/Lexer.h"

#include <algorithm>
#include <cctype>

namespace fp8gemm::emulator {
namespace {

bool isWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

/// The length of `text` through the first `closer` after its opening.
size_t measureThrough(std::string_view text, std::string_view closer) {
  size_t position = text.find(closer, 1);
  return position == std::string_view::npos ? text.size()
                                            : position + closer.size();
}

size_t measureToken(std::string_view text) {
  if (text[0] == '"')
    return measureThrough(text, "\"");
  size_t length = 0;
  while (length < text.size()) {
    if (isWordCharacter(text[length]))
      ++length;
    else if (text.substr(length, 2) == "::")
      length += 2;
    else
      break;
  }
  return std::max<size_t>(length, 1);
}

} // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  unsigned line = 1;
  while (!source.empty()) {
    size_t length = measureToken(source);
    std::string_view text = source.substr(0, length);
    if (source.substr(0, 2) == "//" || text == ".loc" || text == ".file")
      length = measureThrough(source, "\n");
    else if (source.substr(0, 2) == "/*")
      length = measureThrough(source, "*/");
    else if (!std::isspace(static_cast<unsigned char>(text[0])))
      tokens.push_back({text, line});
    line += std::count(source.begin(), source.begin() + length, '\n');
    source.remove_prefix(length);
  }
  tokens.push_back({source, line});
  return tokens;
}

} // namespace fp8gemm::emulator
