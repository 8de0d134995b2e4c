// Addresses, and the loads and stores that finish at once.

#include "Instructions/Decoder.h"
#include "Instructions/Reduction.h"

#include <array>
#include <cstring>

namespace fp8gemm::emulator {
namespace {

void ignoreOrderingAndCaching(Statement &s) {
  s.ignore({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel",
            "cta", "cluster", "gpu", "sys"});
  s.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::no_allocate",
            "L1::evict_first", "L1::evict_last", "L2::64B", "L2::128B",
            "L2::256B"});
}

Action decodeConvertAddress(Statement &s) {
  bool isFromGeneric = s.accept("to");
  uint64_t window = getWindow(s.takeSpace());
  s.takeType();
  Register output = s.takeOutput();
  Address source = s.takeAddress();
  uint64_t offset = source.offset + (isFromGeneric ? -window : window);
  return mapLanes([offset](uint64_t base) { return base + offset; }, output,
                  source.base);
}

Action decodeMapAddress(Statement &s) {
  s.takeSpace();
  s.takeType();
  Register output = s.takeOutput();
  Address source = s.takeAddress();
  // LLVM computes the address even in lanes that will not use it, so a rank
  // outside the cluster is not yet a fault.
  auto setRank = [offset = source.offset](uint64_t base, uint8_t rank) {
    constexpr uint64_t kRankMask = uint64_t{0xff} << kRankShift;
    return ((base + offset) & ~kRankMask) | uint64_t{rank} << kRankShift;
  };
  return mapLanes(setRank, output, source.base, s.takeInput());
}

constexpr unsigned kMaxAccessBytes = 16;
using AccessBytes = std::array<uint8_t, kMaxAccessBytes>;

/// The bytes that a load does not use may be unwritten, or someone else's.
AccessBytes loadUsed(Warp &warp, Space space, uint64_t address, unsigned size,
                     std::optional<uint64_t> usedBytes) {
  AccessBytes bytes{};
  if (!usedBytes) {
    std::memcpy(bytes.data(), load(warp, space, address, size), size);
    return bytes;
  }
  checkAlignment(address, size);
  for (unsigned i = 0; i < size; ++i)
    if (*usedBytes >> i & 1)
      bytes[i] = *load(warp, space, address + i, 1);
  return bytes;
}

Action decodeLoad(Statement &s) {
  ignoreOrderingAndCaching(s);
  s.ignore({"v2", "v4"});
  Space space = s.takeSpace();
  Type type = s.takeType();
  std::vector<Register> outputs = s.takeOutputs();
  Address address = s.takeAddress();
  s.ignoreCacheHint();
  unsigned size = type.getBytes(), total = size * outputs.size();
  s.require(total <= kMaxAccessBytes);
  std::optional<uint64_t> usedBytes = s.getUsedBytes();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      AccessBytes bytes =
          loadUsed(warp, space, address.get(warp, lane), total, usedBytes);
      for (unsigned i = 0; i < outputs.size(); ++i) {
        uint64_t value = 0;
        std::memcpy(&value, &bytes[i * size], size);
        warp.set(outputs[i], lane, type.extend(value));
      }
    });
  };
}

Action decodeStore(Statement &s) {
  ignoreOrderingAndCaching(s);
  s.ignore({"v2", "v4"});
  s.markVisible();
  Space space = s.takeSpace();
  unsigned size = s.takeType().getBytes();
  Address address = s.takeAddress();
  std::vector<Register> inputs = s.takeInputs();
  s.ignoreCacheHint();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      uint8_t *bytes =
          store(warp, space, address.get(warp, lane), size * inputs.size());
      for (unsigned i = 0; i < inputs.size(); ++i)
        std::memcpy(bytes + i * size, &warp[inputs[i]][lane], size);
    });
  };
}

/// `red` is `atom` with no result.
template <bool HasResult>
Action decodeAtomic(Statement &s) {
  ignoreOrderingAndCaching(s);
  s.markVisible();
  Space space = s.takeSpace();
  Reduction reduction = takeReduction(s);
  Register output = HasResult ? s.takeOutput() : Register();
  Address address = s.takeAddress();
  Register operand = s.takeInput();
  s.ignoreCacheHint();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      uint8_t *bytes = store(warp, space, address.get(warp, lane),
                             reduction.type.getBytes(), Access::Atomic);
      uint64_t old = reduction.applyTo(bytes, warp[operand][lane]);
      if (HasResult)
        warp.set(output, lane, old);
    });
  };
}

/// `ldmatrix` and `stmatrix` move 8x8 matrices of 16-bit elements. Each lane
/// gives the address of a row, and holds two neighbours from every matrix.
struct MatrixForm {
  static constexpr unsigned kSide = 8;
  using Row = std::array<uint16_t, kSide>;

  explicit MatrixForm(Statement &s)
      : count(1 << s.takeOneOf({"x1", "x2", "x4"})),
        isTransposed(s.accept("trans")), space(s.takeSpace()) {
    s.requireWholeWarp();
    s.require(s.accept("m8n8") && s.accept("b16"));
  }

  /// Calls `fn(column, lane, shift)` with the holder of each element of `row`.
  template <typename Fn>
  void forEachElement(unsigned row, Fn fn) const {
    for (unsigned column = 0; column < kSide; ++column) {
      unsigned index =
          isTransposed ? column * kSide + row : row * kSide + column;
      fn(column, index / 2, index % 2 * 16);
    }
  }

  unsigned count;
  bool isTransposed;
  Space space;
};

Action decodeLoadMatrices(Statement &s) {
  MatrixForm form(s);
  std::vector<Register> outputs = s.takeOutputs();
  s.require(outputs.size() == form.count);
  Address address = s.takeAddress();
  return [=](Warp &warp, LaneMask) {
    // An output may be the register that holds the addresses.
    std::vector<Lanes> matrices(form.count);
    for (unsigned i = 0; i < form.count * MatrixForm::kSide; ++i) {
      MatrixForm::Row row;
      std::memcpy(&row,
                  load(warp, form.space, address.get(warp, i), sizeof(row)),
                  sizeof(row));
      Lanes &matrix = matrices[i / MatrixForm::kSide];
      form.forEachElement(i % MatrixForm::kSide,
                          [&](unsigned column, unsigned lane, unsigned shift) {
                            matrix[lane] |= uint64_t{row[column]} << shift;
                          });
    }
    for (unsigned i = 0; i < form.count; ++i)
      warp[outputs[i]] = matrices[i];
  };
}

Action decodeStoreMatrices(Statement &s) {
  MatrixForm form(s);
  s.markVisible();
  Address address = s.takeAddress();
  std::vector<Register> inputs = s.takeInputs();
  s.require(inputs.size() == form.count);
  return [=](Warp &warp, LaneMask) {
    for (unsigned i = 0; i < form.count * MatrixForm::kSide; ++i) {
      MatrixForm::Row row;
      const Lanes &matrix = warp[inputs[i / MatrixForm::kSide]];
      form.forEachElement(i % MatrixForm::kSide,
                          [&](unsigned column, unsigned lane, unsigned shift) {
                            row[column] = matrix[lane] >> shift;
                          });
      std::memcpy(store(warp, form.space, address.get(warp, i), sizeof(row)),
                  &row, sizeof(row));
    }
  };
}

Action decodePrefetch(Statement &s) {
  s.takeSpace();
  s.takeOneOf({"tensormap", "L1", "L2", "L2::evict_last", "L2::evict_normal"});
  s.takeAddress();
  return doNothing;
}

} // namespace

void addMemoryInstructions(DecoderTable &table) {
  table.general.insert({
      {"cvta", decodeConvertAddress},
      {"mapa", decodeMapAddress},
      {"ld", decodeLoad},
      {"st", decodeStore},
      {"atom", decodeAtomic</*HasResult=*/true>},
      {"red", decodeAtomic</*HasResult=*/false>},
      {"ldmatrix", decodeLoadMatrices},
      {"stmatrix", decodeStoreMatrices},
      {"prefetch", decodePrefetch},
  });
}

} // namespace fp8gemm::emulator
