// Splits PTX into words and punctuation.

#ifndef FP8GEMM_LIB_EMULATOR_PTX_LEXER_H
#define FP8GEMM_LIB_EMULATOR_PTX_LEXER_H

#include <string_view>
#include <vector>

namespace fp8gemm::emulator {

struct Token {
  /// A view of the source. A word keeps its dots: `ld.shared::cta.b32`.
  std::string_view text;
  unsigned line = 0;
};

/// Drops comments and debug directives. The last token is empty.
std::vector<Token> tokenize(std::string_view source);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_PTX_LEXER_H
