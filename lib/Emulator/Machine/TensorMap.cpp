// Tensor maps: their rules, their encoding, and the bytes that a box covers.

#include "Machine/TensorMap.h"

#include "Fault.h"

#include <algorithm>
#include <cstring>

namespace fp8gemm::emulator {
namespace {

/// Tells a tensor map from other bytes, such as the zeros of an unused one.
constexpr uint64_t kSignature = 0x70616d726f736e74;

struct Encoding {
  uint64_t signature = 0;
  TensorMapSpec spec;
};
static_assert(sizeof(Encoding) <= sizeof(runtime::TensorMap));

unsigned getElementBytes(const TensorMapSpec &spec) {
  switch (spec.elementType) {
  case TensorMapSpec::ElementType::U8:
    return 1;
  case TensorMapSpec::ElementType::BF16:
  case TensorMapSpec::ElementType::F16:
    return 2;
  case TensorMapSpec::ElementType::F32:
    return 4;
  }
  fail("invalid tensor map: unknown element type");
}

template <typename... Parts>
void require(bool holds, const Parts &...rule) {
  if (!holds)
    fail("invalid tensor map: ", rule...);
}

void verify(const TensorMapSpec &spec) {
  require(spec.rank >= 1 && spec.rank <= TensorMapSpec::kMaxRank, "rank ",
          spec.rank, " is not from 1 to 5");
  require(spec.address % kChunkBytes == 0, "address ", Hex{spec.address},
          " is not a multiple of 16");
  for (unsigned dim = 0; dim < spec.rank; ++dim) {
    require(spec.sizes[dim] >= 1 && spec.sizes[dim] <= uint64_t{1} << 32,
            "size ", spec.sizes[dim], " is not from 1 to 2^32");
    require(spec.box[dim] >= 1 && spec.box[dim] <= 256, "box extent ",
            spec.box[dim], " is not from 1 to 256");
  }
  for (unsigned dim = 1; dim < spec.rank; ++dim) {
    uint64_t stride = spec.outerStrides[dim - 1];
    require(stride % kChunkBytes == 0 && stride < uint64_t{1} << 40, "stride ",
            stride, " is not a multiple of 16 below 2^40");
  }
  unsigned rowBytes = spec.box[0] * getElementBytes(spec);
  unsigned span = spec.swizzleBytes;
  require(rowBytes % kChunkBytes == 0, "a box row of ", rowBytes,
          " bytes is not a multiple of 16");
  require(span == 0 || span == 32 || span == 64 || span == 128, "swizzle ",
          span, " is not 0, 32, 64 or 128");
  require(span == 0 || rowBytes <= span, "a box row of ", rowBytes,
          " bytes is wider than its swizzle of ", span);
}

uint64_t countBoxRows(const TensorMapSpec &spec) {
  uint64_t rows = 1;
  for (unsigned dim = 1; dim < spec.rank; ++dim)
    rows *= spec.box[dim];
  return rows;
}

} // namespace

runtime::TensorMap encodeTensorMap(const TensorMapSpec &spec) {
  verify(spec);
  Encoding encoding{kSignature, spec};
  runtime::TensorMap map;
  std::memcpy(map.bytes.data(), &encoding, sizeof(encoding));
  return map;
}

TensorMapSpec decodeTensorMap(const runtime::TensorMap &map) {
  Encoding encoding;
  std::memcpy(&encoding, map.bytes.data(), sizeof(encoding));
  require(encoding.signature == kSignature,
          "these bytes were not encoded by the emulator");
  return encoding.spec;
}

uint32_t getBoxBytes(const TensorMapSpec &spec) {
  uint64_t bytes = countBoxRows(spec) * spec.box[0] * getElementBytes(spec);
  return static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX));
}

std::vector<BoxRow> clipBox(const TensorMapSpec &spec,
                            const Coordinates &origin) {
  int64_t elementBytes = getElementBytes(spec);
  int64_t rowBytes = spec.box[0] * elementBytes;
  int64_t start = origin[0] * elementBytes;
  if (start % kChunkBytes != 0)
    fail("misaligned access: a box starts ", start,
         " bytes into its row, which is not a multiple of 16");
  if (spec.swizzleBytes != 0 && rowBytes != spec.swizzleBytes)
    fail("unsupported: a box row that is narrower than its swizzle");

  int64_t first = std::max<int64_t>(start, 0);
  int64_t end = std::min(start + rowBytes,
                         static_cast<int64_t>(spec.sizes[0]) * elementBytes);
  std::vector<BoxRow> rows;
  for (uint64_t row = 0, count = countBoxRows(spec); row < count; ++row) {
    // Unsigned, since a map may rely on addresses that wrap.
    uint64_t address = spec.address + first;
    bool inside = first < end;
    uint64_t rest = row;
    for (unsigned dim = 1; dim < spec.rank; ++dim) {
      uint64_t index = origin[dim] + rest % spec.box[dim];
      rest /= spec.box[dim];
      inside &= index < spec.sizes[dim];
      address += index * spec.outerStrides[dim - 1];
    }
    if (inside)
      rows.push_back({address,
                      static_cast<uint32_t>(row * rowBytes + first - start),
                      static_cast<uint32_t>(end - first)});
  }
  return rows;
}

} // namespace fp8gemm::emulator
