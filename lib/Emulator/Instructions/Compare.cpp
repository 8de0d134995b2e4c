// Comparison and selection.

#include "Instructions/Decoder.h"
#include "Numerics/Floats.h"

namespace fp8gemm::emulator {
namespace {

/// Two values stand in one of these relations. A comparison is a set of them.
enum Relation : unsigned { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

unsigned takeComparison(Statement &s) {
  static const std::map<std::string_view, unsigned> kComparisons = {
      {"eq", Equal},
      {"ne", Less | Greater},
      {"lt", Less},
      {"le", Less | Equal},
      {"gt", Greater},
      {"ge", Greater | Equal},
      {"lo", Less},
      {"ls", Less | Equal},
      {"hi", Greater},
      {"hs", Greater | Equal},
      {"equ", Unordered | Equal},
      {"neu", Unordered | Less | Greater},
      {"ltu", Unordered | Less},
      {"leu", Unordered | Less | Equal},
      {"gtu", Unordered | Greater},
      {"geu", Unordered | Greater | Equal},
      {"num", Less | Equal | Greater},
      {"nan", Unordered}};
  auto found = kComparisons.find(s.takeFirstModifier());
  s.require(found != kComparisons.end());
  return found->second;
}

Action decodeCompareIntegers(Statement &s) {
  unsigned comparison = takeComparison(s);
  Type type = s.takeType();
  return takeLanewise<2>(s, [=](uint64_t a, uint64_t b) -> uint64_t {
    Relation relation = type.isLess(a, b)   ? Less
                        : type.isLess(b, a) ? Greater
                                            : Equal;
    return (comparison & relation) != 0;
  });
}

Relation relate(double a, double b) {
  if (a == b)
    return Equal;
  return a < b ? Less : a > b ? Greater : Unordered;
}

Action decodeCompareFloats(Statement &s) {
  unsigned comparison = takeComparison(s);
  bool flushes = s.accept("ftz");
  Type type = s.takeType();
  FloatFormat format = FloatFormat::get(type.kind);
  // A packed comparison has a predicate for each half.
  std::vector<Register> outputs = s.takeOutputs();
  s.require(outputs.size() == type.elements);
  Register a = s.takeInput(), b = s.takeInput();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      for (unsigned i = 0; i < type.elements; ++i) {
        auto read = [&](Register input) {
          double value = decodeFloat(
              warp[input][lane] >> i * type.getElementBits(), format);
          return flushes ? format.flush(value) : value;
        };
        warp.set(outputs[i], lane,
                 (comparison & relate(read(a), read(b))) != 0);
      }
    });
  };
}

Action decodeSelect(Statement &s) {
  s.takeType();
  return takeLanewise<3>(
      s, [](uint64_t a, uint64_t b, uint64_t p) { return p & 1 ? a : b; });
}

} // namespace

void addCompareInstructions(DecoderTable &table) {
  table.general.insert({
      {"setp", decodeCompareIntegers},
      {"selp", decodeSelect},
  });
  table.floating.insert({"setp", decodeCompareFloats});
}

} // namespace fp8gemm::emulator
