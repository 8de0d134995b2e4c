// Addresses, and the loads and stores that finish at once.

#include "Instructions/Decoder.h"
#include "Instructions/Reduction.h"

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

Action decodeLoad(Statement &s) {
  ignoreOrderingAndCaching(s);
  s.ignore({"v2", "v4"});
  Space space = s.takeSpace();
  Type type = s.takeType();
  std::vector<Register> outputs = s.takeOutputs();
  Address address = s.takeAddress();
  s.ignoreCacheHint();
  unsigned size = type.getBytes();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      const uint8_t *bytes =
          load(warp, space, address.get(warp, lane), size * outputs.size());
      for (unsigned i = 0; i < outputs.size(); ++i) {
        uint64_t value = 0;
        std::memcpy(&value, bytes + i * size, size);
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
template <bool IsStore>
Action decodeMatrixMove(Statement &s) {
  constexpr unsigned kSide = 8;
  s.requireWholeWarp();
  s.require(s.accept("m8n8") && s.accept("b16"));
  unsigned count = 1 << s.takeOneOf({"x1", "x2", "x4"});
  bool isTransposed = s.accept("trans");
  Space space = s.takeSpace();
  std::vector<Register> matrices;
  if (!IsStore)
    matrices = s.takeOutputs();
  Address address = s.takeAddress();
  if (IsStore) {
    matrices = s.takeInputs();
    s.markVisible();
  }
  s.require(matrices.size() == count);

  return [=](Warp &warp, LaneMask) {
    // An output may be the register that holds the address.
    Lanes rowAddresses;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      rowAddresses[lane] = address.get(warp, lane);
    for (unsigned i = 0; i < count * kSide; ++i) {
      uint16_t row[kSide];
      if (!IsStore)
        std::memcpy(row, load(warp, space, rowAddresses[i], sizeof(row)),
                    sizeof(row));
      for (unsigned column = 0; column < kSide; ++column) {
        unsigned element = isTransposed ? column * kSide + i % kSide
                                        : i % kSide * kSide + column;
        uint64_t &pair = warp[matrices[i / kSide]][element / 2];
        unsigned shift = element % 2 * 16;
        if (IsStore)
          row[column] = pair >> shift;
        else
          pair = (pair & (0xffff0000 >> shift)) | uint64_t{row[column]}
                                                      << shift;
      }
      if (IsStore)
        std::memcpy(store(warp, space, rowAddresses[i], sizeof(row)), row,
                    sizeof(row));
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
      {"ldmatrix", decodeMatrixMove</*IsStore=*/false>},
      {"stmatrix", decodeMatrixMove</*IsStore=*/true>},
      {"prefetch", decodePrefetch},
  });
}

} // namespace fp8gemm::emulator
