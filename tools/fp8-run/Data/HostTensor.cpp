// Layout, element access and guard bands of host tensors.

#include "Data/HostTensor.h"

#include "Data/FloatFormat.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <unistd.h>

namespace fp8gemm::tools {

constexpr uint8_t kPoison = 0xff;
constexpr int kExponentBias = 127;
constexpr int64_t kGuardBytes = 4096;

std::string formatShape(const Shape &shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

void checkFitsInMemory(const std::string &what, double bytes) {
  if (bytes > double(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE))
    refuse(what, " does not fit in this machine's memory");
}

static void checkFitsInMemory(const Shape &shape, double bytes) {
  checkFitsInMemory("a tensor of shape " + formatShape(shape), bytes);
}

HostTensor::HostTensor(int32_t type, const Shape &shape, Order order,
                       const std::vector<std::optional<int64_t>> &fixedStrides)
    : type(type), elementBytes(runtime::getElementBytes(type)), shape(shape) {
  // Group, row and column. What the rank lacks has a stride of 0.
  std::array<int64_t, 3> sizes = {1, 1, 1}, steps = {};
  std::array<std::optional<int64_t>, 3> fixed = {0, 0, 0};
  std::copy_backward(shape.begin(), shape.end(), sizes.end());
  std::fill(fixed.end() - shape.size(), fixed.end(), std::nullopt);
  std::copy_backward(fixedStrides.begin(), fixedStrides.end(), fixed.end());
  if (fixed[2] == 1 || fixed[1] == 1)
    order = fixed[2] == 1 ? Order::RowMajor : Order::ColumnMajor;

  size_t inner = order == Order::RowMajor ? 2 : 1;
  int64_t padding = runtime::kTmaAlignment / elementBytes, span = 1;
  for (size_t dim : {inner, 3 - inner, size_t{0}}) {
    steps[dim] =
        fixed[dim].value_or(dim == inner ? 1 : runtime::roundUp(span, padding));
    if (steps[dim] < 0)
      refuse("a tensor cannot have the negative stride ", steps[dim]);
    int64_t last = std::max<int64_t>(sizes[dim] - 1, 0);
    checkFitsInMemory(shape, (span + double(last) * steps[dim]) * elementBytes);
    span += last * steps[dim];
  }
  // Overlapping elements take no room, but visiting them takes time.
  checkFitsInMemory(shape, double(sizes[0]) * sizes[1] * sizes[2]);
  extent = {sizes[0], sizes[1], sizes[2]};
  strides = {steps[0], steps[1], steps[2]};
  storage.assign(span * elementBytes + 2 * kGuardBytes, kPoison);
}

int64_t HostTensor::getOffset(Index index) const {
  return kGuardBytes +
         elementBytes * (index.group * strides.group + index.row * strides.row +
                         index.column * strides.column);
}

uint32_t HostTensor::getBits(Index index) const {
  const uint8_t *element = &storage[getOffset(index)];
  uint32_t bits = 0;
  for (int64_t byte = 0; byte < elementBytes; ++byte)
    bits |= uint32_t(element[byte]) << 8 * byte;
  return bits;
}

void HostTensor::setBits(Index index, uint32_t bits) {
  uint8_t *element = &storage[getOffset(index)];
  for (int64_t byte = 0; byte < elementBytes; ++byte)
    element[byte] = bits >> 8 * byte;
}

double HostTensor::get(Index index) const {
  if (type == FP8GEMM_TYPE_I32)
    return static_cast<int32_t>(getBits(index));
  if (type == FP8GEMM_TYPE_F8E8M0FNU)
    return getBits(index) == kPoison
               ? NAN
               : std::ldexp(1,
                            static_cast<int>(getBits(index)) - kExponentBias);
  return FloatFormat::get(type).decode(getBits(index));
}

/// Rounds a magnitude up to a power of two, as a scale must be.
static uint32_t encodeExponent(double value) {
  if (!std::isfinite(value))
    return kPoison;
  double exponent = std::ceil(std::log2(std::abs(value))) + kExponentBias;
  return static_cast<uint32_t>(std::clamp<double>(exponent, 0, kPoison));
}

void HostTensor::set(Index index, double value) {
  if (type == FP8GEMM_TYPE_F8E8M0FNU)
    return setBits(index, encodeExponent(value));
  setBits(index, type == FP8GEMM_TYPE_I32
                     ? static_cast<uint32_t>(static_cast<int32_t>(value))
                     : FloatFormat::get(type).encode(value));
}

int64_t HostTensor::getInteger(Index index) const {
  if (type == FP8GEMM_TYPE_I32)
    return static_cast<int32_t>(getBits(index));
  int64_t value = 0;
  std::memcpy(&value, &storage[getOffset(index)], sizeof(value));
  return value;
}

void HostTensor::setInteger(Index index, int64_t value) {
  std::memcpy(&storage[getOffset(index)], &value, elementBytes);
}

Fp8gemmTensor HostTensor::getView(void *copy) const {
  const int64_t allStrides[] = {strides.group, strides.row, strides.column};
  Fp8gemmTensor view{};
  view.data = copy ? static_cast<uint8_t *>(copy) + kGuardBytes : nullptr;
  view.type = type;
  view.rank = static_cast<int32_t>(shape.size());
  std::copy(shape.begin(), shape.end(), view.sizes);
  std::copy(std::end(allStrides) - view.rank, std::end(allStrides),
            view.strides);
  return view;
}

std::string HostTensor::describe(const char *name, Index index) const {
  Shape place = {index.group, index.row, index.column};
  place.erase(place.begin(), place.end() - shape.size());
  return concat(name, formatShape(place), " is ", std::setprecision(9),
                get(index));
}

std::string HostTensor::describeStrayWrite(const char *name) const {
  std::vector<uint8_t> rest = storage;
  forEachIndex([&](Index index) {
    std::fill_n(&rest[getOffset(index)], elementBytes, kPoison);
  });
  auto stray = std::find_if(rest.begin(), rest.end(),
                            [](uint8_t byte) { return byte != kPoison; });
  if (stray == rest.end())
    return {};
  return concat("the kernel wrote outside ", name, ", at byte offset ",
                stray - rest.begin() - kGuardBytes);
}

} // namespace fp8gemm::tools
