// Layout, element access and guard bands of host tensors.

#include "HostTensor.h"

#include "FloatFormat.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <unistd.h>

namespace fp8gemm::tools {

constexpr uint8_t kPoison = 0xff;
constexpr int64_t kGuardBytes = 4096;

std::string formatShape(const Shape &shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

/// Asking for more would end in the kernel killing the process, not in an
/// error.
static void checkFitsInMemory(const Shape &shape, int64_t elementBytes) {
  double bytes = elementBytes;
  for (int64_t size : shape)
    bytes *= std::max<int64_t>(size, 1);
  if (bytes > double(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE))
    refuse("a tensor of shape ", formatShape(shape),
           " does not fit in this machine's memory");
}

HostTensor::HostTensor(int32_t type, const Shape &shape, Order order)
    : type(type), elementBytes(runtime::getElementBytes(type)), shape(shape) {
  checkFitsInMemory(shape, elementBytes);
  size_t rank = shape.size();
  extent = {rank == 3 ? shape[0] : 1, rank >= 2 ? shape[rank - 2] : 1,
            shape.back()};

  bool rowMajor = order == Order::RowMajor;
  int64_t pitch = runtime::roundUp(rowMajor ? extent.column : extent.row,
                                   runtime::kTmaAlignment / elementBytes);
  int64_t matrix = pitch * (rowMajor ? extent.row : extent.column);
  strides = {rank == 3 ? matrix : 0, rowMajor ? pitch : 1,
             rowMajor ? 1 : pitch};
  storage.assign(extent.group * matrix * elementBytes + 2 * kGuardBytes,
                 kPoison);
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
  return FloatFormat::get(type).decode(getBits(index));
}

void HostTensor::set(Index index, double value) {
  setBits(index, type == FP8GEMM_TYPE_I32
                     ? static_cast<uint32_t>(static_cast<int32_t>(value))
                     : FloatFormat::get(type).encode(value));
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

std::optional<int64_t> HostTensor::findStrayWrite() const {
  int64_t offset = 0;
  auto skipPoisonUpTo = [&](int64_t end) {
    while (offset < end && storage[offset] == kPoison)
      ++offset;
    return offset == end;
  };
  for (int64_t group = 0; group < extent.group; ++group)
    for (int64_t row = 0; row < extent.row; ++row) {
      if (!skipPoisonUpTo(getOffset({group, row, 0})))
        return offset - kGuardBytes;
      offset += extent.column * elementBytes;
    }
  if (!skipPoisonUpTo(static_cast<int64_t>(storage.size())))
    return offset - kGuardBytes;
  return std::nullopt;
}

} // namespace fp8gemm::tools
