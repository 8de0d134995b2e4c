// Places intermediates, the largest first, each in the first gap that fits.

#include "Intermediates.h"

#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>

namespace fp8gemm::runtime {

/// A cache line.
constexpr int64_t kAlignment = 128;
/// More than a GPU holds, and so few that the sum of all cannot overflow.
constexpr int64_t kMaxElements = int64_t(1) << 48;

static size_t getBytes(const Fp8gemmTensor &tensor, const std::string &name) {
  for (int dim = 0; dim < tensor.rank; ++dim) {
    int64_t size = tensor.sizes[dim], stride = tensor.strides[dim], reach = 0;
    if (size < 0 || stride < 0)
      refuseArtifact("'", name, "' has size ", size, " and stride ", stride,
                     " in dimension ", dim);
    if (__builtin_mul_overflow(size - 1, stride, &reach) ||
        reach > kMaxElements)
      fail(FP8GEMM_ERROR_ARGUMENT, "the arguments' sizes make '", name,
           "' larger than any memory; split the problem");
  }
  return getSpanBytes(tensor);
}

static size_t align(size_t offset) {
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

void IntermediateLayout::addLaunch(const Artifact &artifact,
                                   const Launch &launch) {
  for (unsigned intermediate : launch.intermediates) {
    if (artifact.intermediates[intermediate].data)
      continue;
    size_t at = 0;
    while (at < count && placements[at].intermediate != intermediate)
      ++at;
    if (at == count)
      placements[count++] = {intermediate, launchCount, launchCount, 0, 0};
    placements[at].lastLaunch = launchCount;
  }
  ++launchCount;
}

size_t IntermediateLayout::findGap(size_t at) const {
  const Placement &next = placements[at];
  size_t offset = align(start);
  for (size_t index = 0; index < at;) {
    const Placement &other = placements[index++];
    if (other.firstLaunch <= next.lastLaunch &&
        next.firstLaunch <= other.lastLaunch &&
        other.offset < offset + next.bytes &&
        offset < other.offset + other.bytes) {
      offset = align(other.offset + other.bytes);
      index = 0;
    }
  }
  return offset;
}

void IntermediateLayout::place(const Artifact &artifact,
                               const BoundArguments &arguments) {
  for (size_t at = 0; at < count; ++at) {
    unsigned index = placements[at].intermediate;
    placements[at].bytes = getBytes(arguments.getIntermediate(index),
                                    artifact.intermediates[index].name);
  }
  std::sort(placements.begin(), placements.begin() + count,
            [](const Placement &x, const Placement &y) {
              return x.bytes != y.bytes ? x.bytes > y.bytes
                                        : x.intermediate < y.intermediate;
            });
  // One with no elements keeps a null address.
  while (count != 0 && placements[count - 1].bytes == 0)
    --count;
  for (size_t at = 0; at < count; ++at) {
    placements[at].offset = findGap(at);
    end = std::max(end, placements[at].offset + placements[at].bytes);
  }
}

void IntermediateLayout::setAddresses(BoundArguments &arguments,
                                      void *workspace) const {
  for (size_t at = 0; at < count; ++at)
    arguments.getIntermediate(placements[at].intermediate).data =
        static_cast<char *>(workspace) + placements[at].offset;
}

} // namespace fp8gemm::runtime
