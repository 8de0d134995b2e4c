// An integer whose operators write down what is done to it, so that the
// lowering's layout functions print themselves.

#ifndef FP8GEMM_TOOLS_FP8_LAYOUT_FORMULA_H
#define FP8GEMM_TOOLS_FP8_LAYOUT_FORMULA_H

#include <cstdint>
#include <string>

namespace fp8gemm::tools {

class Formula {
public:
  explicit Formula(std::string name) : text(std::move(name)) {}
  Formula(int64_t literal) : text(std::to_string(literal)) {}

  /// As C would read it.
  const std::string &getText() const { return text; }

  Formula operator*(const Formula &rhs) const { return multiply("*", rhs); }
  Formula operator/(const Formula &rhs) const { return multiply("/", rhs); }
  Formula operator%(const Formula &rhs) const { return multiply("%", rhs); }
  Formula operator+(const Formula &rhs) const {
    return {wrap(Kind::Sum) + " + " + rhs.wrap(Kind::Sum), Kind::Sum};
  }
  Formula operator^(const Formula &rhs) const {
    return {wrap(Kind::Atom) + " ^ " + rhs.wrap(Kind::Atom), Kind::Xor};
  }

private:
  /// The outermost operator, from the tightest to the loosest.
  enum class Kind : uint8_t { Atom, Product, Sum, Xor };

  Formula(std::string text, Kind kind) : text(std::move(text)), kind(kind) {}

  std::string wrap(Kind loosest) const {
    return kind > loosest ? "(" + text + ")" : text;
  }
  Formula multiply(const std::string &symbol, const Formula &rhs) const {
    return {wrap(Kind::Product) + " " + symbol + " " + rhs.wrap(Kind::Atom),
            Kind::Product};
  }

  std::string text;
  Kind kind = Kind::Atom;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_LAYOUT_FORMULA_H
