// FP8 WGMMA: operands by descriptor, and accumulators in registers.

#include "Instructions/Decoder.h"
#include "Machine/Block.h"
#include "Machine/TensorMap.h"
#include "Numerics/Floats.h"
#include "Numerics/TensorCore.h"

#include <cstring>

namespace fp8gemm::emulator {
namespace {

/// Where a K-major matrix lies in shared memory.
class Descriptor {
public:
  explicit Descriptor(uint64_t bits)
      : start(getAddress(bits)), chunkStride(getAddress(bits >> 16)),
        groupStride(getAddress(bits >> 32)),
        swizzleBytes(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)) {
    if ((bits >> 49 & 7) != 0)
      fail("unsupported: a matrix descriptor with a base offset");
  }

  /// Rows come in groups of eight. A swizzled row is as wide as its swizzle;
  /// with no swizzle, a group's rows are interleaved chunk by chunk.
  uint32_t locate(unsigned row, unsigned chunk) const {
    uint32_t group = start + row / 8 * groupStride;
    if (swizzleBytes == 0)
      return group + row % 8 * kChunkBytes + chunk * chunkStride;
    return swizzle(group + row % 8 * swizzleBytes + chunk * kChunkBytes,
                   swizzleBytes);
  }

private:
  static uint32_t getAddress(uint64_t field) {
    return (field & lowBits(14)) * kChunkBytes;
  }

  uint32_t start;
  uint32_t chunkStride;
  uint32_t groupStride;
  unsigned swizzleBytes;
};

uint64_t readUniform(Warp &warp, Register input) {
  for (uint64_t value : warp[input])
    if (value != warp[input][0])
      fail("divergent collective: a WGMMA's operand differs between lanes");
  return warp[input][0];
}

void readRows(Warp &warp, const Access &access, Register descriptorInput,
              unsigned firstRow, unsigned count, Fp8Row *rows) {
  Descriptor descriptor(readUniform(warp, descriptorInput));
  for (unsigned row = 0; row < count; ++row)
    for (unsigned chunk = 0; chunk < kMmaDepth / kChunkBytes; ++chunk)
      std::memcpy(
          &rows[row][chunk * kChunkBytes],
          warp.block.shared.read(descriptor.locate(firstRow + row, chunk),
                                 kChunkBytes, access, warp.clock),
          kChunkBytes);
}

/// Each warp computes its own 16 rows as soon as it gets here. That cannot be
/// told from computing them later: until the wait, any write to the operands
/// and any use of the accumulators is a fault.
struct Wgmma {
  Type::Kind aKind, bKind;
  std::vector<Register> accumulators;
  /// A descriptor, or four registers of four elements.
  std::vector<Register> a;
  Register b;
  Register accumulates;
  bool negates;

  void operator()(Warp &warp, LaneMask active) const {
    if (active != kAllLanes)
      fail("divergent collective: a WGMMA needs a whole warp");
    Access access{Access::Wgmma, warp.getSite(), warp.start(warp.wgmmas)};
    MmaTile tile;
    tile.aKind = aKind;
    tile.bKind = bKind;
    tile.columns = accumulators.size() * 2;
    readA(warp, access, tile);
    readRows(warp, access, b, 0, tile.columns, tile.b.data());

    bool readsOld = readUniform(warp, accumulates) & 1;
    forEachElement(warp, tile, [&](uint64_t &bits, float &element) {
      element = readsOld ? toFloat(bits) : 0;
    });
    multiplyAccumulate(tile);
    forEachElement(warp, tile, [](uint64_t &bits, float &element) {
      bits = toBits(element);
    });

    for (Register accumulator : accumulators)
      warp.pendingResults[accumulator.slot] = {access.site.instruction,
                                               access.epoch};
    warp.wgmmas.finish(access.epoch);
  }

  void readA(Warp &warp, const Access &access, MmaTile &tile) const {
    if (a.size() == 1) {
      readRows(warp, access, a[0], warp.index % kWarpsPerWarpgroup * kMmaRows,
               kMmaRows, tile.a.data());
    } else {
      for (unsigned i = 0; i < a.size(); ++i)
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          std::memcpy(&tile.a[lane / 4 + i % 2 * 8][lane % 4 * 4 + i / 2 * 16],
                      &warp[a[i]][lane], sizeof(uint32_t));
    }
    if (negates)
      for (Fp8Row &row : tile.a)
        for (uint8_t &element : row)
          element ^= 0x80;
  }

  /// Pairs each accumulator of each lane with its place in the tile.
  template <typename Fn>
  void forEachElement(Warp &warp, MmaTile &tile, Fn fn) const {
    for (unsigned i = 0; i < accumulators.size(); ++i) {
      Lanes &lanes = warp[accumulators[i]];
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        fn(lanes[lane],
           tile.d[lane / 4 + i / 2 % 2 * 8][i / 4 * 8 + lane % 4 * 2 + i % 2]);
    }
  }
};

Type::Kind takeFp8Kind(Statement &s) {
  Type type = s.takeType();
  s.require(type.kind == Type::E4M3 || type.kind == Type::E5M2);
  return type.kind;
}

bool takeIsNegative(Statement &s) {
  auto scale = static_cast<int64_t>(s.takeNumber());
  s.require(scale == 1 || scale == -1);
  return scale < 0;
}

Action decodeWgmma(Statement &s) {
  s.requireWholeWarp();
  Wgmma wgmma;
  s.require(s.accept("f32"));
  wgmma.aKind = takeFp8Kind(s);
  wgmma.bKind = takeFp8Kind(s);
  wgmma.accumulators = s.takeOutputs();
  // WGMMAs may be chained through their accumulators with no wait between.
  s.allowInFlight();
  unsigned columns = wgmma.accumulators.size() * 2;
  s.require(columns % 8 == 0 && columns <= kMaxMmaColumns &&
            s.accept(concat("m64n", columns, "k32")));
  wgmma.a = s.takeInputs();
  s.require(wgmma.a.size() == 1 || wgmma.a.size() == 4);
  wgmma.b = s.takeInput();
  wgmma.accumulates = s.takeInput();
  bool negatesA = takeIsNegative(s);
  wgmma.negates = negatesA != takeIsNegative(s);
  return wgmma;
}

Action decodeFence(Statement &s) {
  s.requireWholeWarp();
  return doNothing;
}

Action decodeCommit(Statement &s) {
  s.requireWholeWarp();
  return [](Warp &warp, LaneMask) { warp.wgmmas.commit(); };
}

Action decodeWait(Statement &s) {
  s.requireWholeWarp();
  uint64_t pending = s.takeNumber();
  return [pending](Warp &warp, LaneMask) {
    warp.await(warp.wgmmas, warp.wgmmas.getAwaited(pending));
  };
}

} // namespace

void addWgmmaInstructions(DecoderTable &table) {
  table.general.insert({
      {"wgmma.mma_async", decodeWgmma},
      {"wgmma.fence", decodeFence},
      {"wgmma.commit_group", decodeCommit},
      {"wgmma.wait_group", decodeWait},
  });
}

} // namespace fp8gemm::emulator
