// PTX's scalar types.

#ifndef FP8GEMM_LIB_EMULATOR_PTX_TYPE_H
#define FP8GEMM_LIB_EMULATOR_PTX_TYPE_H

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace fp8gemm::emulator {

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

struct Type {
  enum Kind : uint8_t {
    Pred,
    Bits,
    Unsigned,
    Signed,
    F32,
    F16,
    BF16,
    E4M3,
    E5M2
  };

  Kind kind = Bits;
  /// Of the whole value, so 32 for `bf16x2`.
  uint8_t bits = 0;
  uint8_t elements = 1;

  bool isSigned() const { return kind == Signed; }
  bool isFloat() const { return kind >= F32; }
  unsigned getBytes() const { return bits / 8; }
  unsigned getElementBits() const { return bits / elements; }

  /// Widens a value of this type to 64 bits, with its sign if it has one.
  uint64_t extend(uint64_t value) const {
    uint64_t sign = uint64_t{isSigned()} << (bits - 1);
    return ((value & lowBits(bits)) ^ sign) - sign;
  }

  bool isLess(uint64_t a, uint64_t b) const {
    if (isSigned())
      return static_cast<int64_t>(extend(a)) < static_cast<int64_t>(extend(b));
    return extend(a) < extend(b);
  }

  /// `name` has no leading dot.
  static std::optional<Type> parse(std::string_view name);
};

inline std::optional<Type> Type::parse(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"pred", {Pred, 1}},     {"b8", {Bits, 8}},
      {"b16", {Bits, 16}},     {"b32", {Bits, 32}},
      {"b64", {Bits, 64}},     {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}}, {"u32", {Unsigned, 32}},
      {"u64", {Unsigned, 64}}, {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},   {"s32", {Signed, 32}},
      {"s64", {Signed, 64}},   {"f32", {F32, 32}},
      {"f16", {F16, 16}},      {"f16x2", {F16, 32, 2}},
      {"bf16", {BF16, 16}},    {"bf16x2", {BF16, 32, 2}},
      {"e4m3", {E4M3, 8}},     {"e4m3x2", {E4M3, 16, 2}},
      {"e5m2", {E5M2, 8}},     {"e5m2x2", {E5M2, 16, 2}}};
  for (const auto &[spelling, type] : kTypes)
    if (spelling == name)
      return type;
  return std::nullopt;
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_PTX_TYPE_H
