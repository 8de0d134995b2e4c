// Draws a layer's routing, and then the data that the routing makes live.

#include "Data/Layer.h"

#include "Data/Generate.h"

#include <algorithm>
#include <numeric>

namespace fp8gemm::tools {

using runtime::EpilogueInput;
using runtime::LayerProblem;
using runtime::Problem;

std::optional<int64_t> LayerWorkload::findExpert(int64_t id) const {
  if (layer.map)
    id = id >= 0 && id < sizes.mapLength
             ? tensors[*layer.map].getInteger({0, 0, id})
             : -1;
  if (id < layer.firstExpert || id - layer.firstExpert >= sizes.groups)
    return std::nullopt;
  return id - layer.firstExpert;
}

Shape LayerWorkload::countChoices() const {
  Shape counts(sizes.groups);
  tensors[layer.ids].forEachIndex([&](Index at) {
    if (std::optional<int64_t> expert = getExpert(at.row, at.column))
      ++counts[*expert];
  });
  return counts;
}

double countMultiplyAddsOfChoice(const LayerProblem &layer,
                                 const Sizes &sizes) {
  double first = double(sizes.k) * layer.getFirst().countAccumulators();
  if (!layer.dispatch || !layer.combine)
    return first * sizes.n;
  return sizes.hidden *
         (first + double(sizes.n) * layer.combine->countAccumulators());
}

double LayerWorkload::countLayerMultiplyAdds() const {
  Shape counts = countChoices();
  return std::accumulate(counts.begin(), counts.end(), 0.0) *
         countMultiplyAddsOfChoice(layer, sizes);
}

Index locateInput(const EpilogueInput &input, int64_t expert, Index at) {
  if (input.kind != EpilogueInput::Kind::Row)
    at.group = expert;
  return locateInput(input, at);
}

/// Scatters the local experts over the map, and marks the rest as absent.
static void drawMap(LayerWorkload &workload, HostTensor &map, Random random) {
  Shape entries(workload.sizes.mapLength);
  for (int64_t index = 0; index < workload.sizes.mapLength; ++index) {
    entries[index] =
        index < workload.sizes.groups ? workload.layer.firstExpert + index : -1;
    std::swap(entries[index], entries[random.nextInteger(0, index)]);
  }
  map.forEachIndex([&](Index at) { map.setInteger(at, entries[at.column]); });
}

/// A token's choices are spread evenly over all experts, and mostly differ. A
/// few are of no expert at all, and the first is of a local one.
static void drawIds(LayerWorkload &workload, Random random) {
  constexpr int64_t kStrayRate = 16;
  constexpr int kAttempts = 64;
  const LayerProblem &layer = workload.layer;
  HostTensor &ids = workload.tensors[layer.ids];
  int64_t total = layer.map
                      ? workload.sizes.mapLength
                      : std::max(layer.totalExperts.value_or(0),
                                 layer.firstExpert + workload.sizes.groups);
  int64_t local = layer.map ? 0 : layer.firstExpert;
  while (local < total && !workload.findExpert(local))
    ++local;
  // The last would be local if its upper half were dropped.
  const int64_t strays[] = {-1, total,
                            ids.getType() == FP8GEMM_TYPE_I64
                                ? (int64_t(1) << 32) + local
                                : INT32_MIN};

  Shape chosen;
  ids.forEachIndex([&](Index at) {
    chosen.resize(at.column);
    int64_t id = -1;
    for (int attempt = 0; attempt < kAttempts && total != 0; ++attempt) {
      id = random.nextInteger(0, total - 1);
      if (std::find(chosen.begin(), chosen.end(), id) == chosen.end())
        break;
    }
    if (random.nextInteger(1, kStrayRate) == 1)
      id = strays[random.nextInteger(0, std::size(strays) - 1)];
    chosen.push_back(at.row == 0 && at.column == 0 ? local : id);
    ids.setInteger(at, chosen.back());
  });
}

/// Sets each element of a [T,k] tensor whose choice is of a local expert.
template <typename Draw>
static void drawForChoices(LayerWorkload &workload, unsigned position,
                           Draw draw) {
  HostTensor &tensor = workload.tensors[position];
  tensor.forEachIndex([&](Index at) {
    if (workload.getExpert(at.row, at.column))
      tensor.set(at, draw());
  });
}

static void generateMatmul(LayerWorkload &workload, const Problem &matmul,
                           bool hasExactA, const DataOptions &options,
                           const InputFiles &files) {
  std::vector<HostTensor> &tensors = workload.tensors;
  bool exact = options.exact;
  if (!files.count(matmul.b.data)) {
    // Only one of the operands is then of large integers.
    constexpr double kGainForOneExactOperand = 0.125;
    const Index &extent = tensors[matmul.b.data].getExtent();
    generateOperand(
        matmul.b, tensors[matmul.b.data], tensors[matmul.b.scales],
        std::vector<bool>(extent.group * extent.row, true), exact,
        getGainForEpilogue(extent.column * matmul.b.getColumnsPerElement(),
                           hasExactA) *
            (exact && !hasExactA ? kGainForOneExactOperand : 1),
        Random(options.seed).fork(matmul.b.data));
  }
  for (const EpilogueInput &input : matmul.inputs) {
    if (files.count(input.argument))
      continue;
    Random random = Random(options.seed).fork(input.argument);
    auto draw = [&] {
      return drawInput(input.kind == EpilogueInput::Kind::Scalar, exact,
                       Random(random.next()));
    };
    HostTensor &tensor = tensors[input.argument];
    if (input.kind == EpilogueInput::Kind::Row)
      drawForChoices(workload, input.argument, draw);
    else
      tensor.forEachIndex([&](Index at) { tensor.set(at, draw()); });
  }
}

/// Whatever the layer's first op reads.
static void generateTokens(LayerWorkload &workload, const DataOptions &options,
                           const InputFiles &files) {
  const LayerProblem &layer = workload.layer;
  std::vector<HostTensor> &tensors = workload.tensors;
  const runtime::ScaledOperand &a = layer.getFirst().a;
  unsigned position = layer.quantize ? layer.quantize->x : a.data;
  if (files.count(position))
    return;
  Random random = Random(options.seed).fork(position);
  if (layer.quantize)
    return generateUnquantized(tensors[position], a.blockColumns, options.exact,
                               random);
  const Sizes &sizes = workload.sizes;
  std::vector<bool> live(sizes.m * (layer.dispatch ? 1 : sizes.choices));
  tensors[layer.ids].forEachIndex([&](Index at) {
    if (workload.getExpert(at.row, at.column))
      live[layer.dispatch ? at.row : at.row * sizes.choices + at.column] = true;
  });
  generateOperand(a, tensors[a.data], tensors[a.scales], live, options.exact, 1,
                  random);
}

LayerWorkload::LayerWorkload(const runtime::Artifact &artifact,
                             const Sizes &sizes, const DataOptions &options,
                             const InputFiles &files)
    : layer(*artifact.layer) {
  problem = layer.getLast();
  this->sizes = sizes;
  for (const Problem *matmul : {&layer.getFirst(), &layer.getLast()})
    checkScalesComeWithData(artifact, *matmul, files);
  size_t routingFiles =
      files.count(layer.ids) + (layer.map ? files.count(*layer.map) : 0);
  dataKind = options.exact                 ? DataKind::Exact
             : files.size() > routingFiles ? DataKind::Files
                                           : DataKind::Normal;
  tensors = allocateTensors(artifact, sizes, options, files);

  Random random(options.seed);
  if (layer.map && !files.count(*layer.map))
    drawMap(*this, tensors[*layer.map], random.fork(*layer.map));
  if (!files.count(layer.ids))
    drawIds(*this, random.fork(layer.ids));

  // One argument may be several operands, so the more demanding come later.
  if (layer.dispatch)
    generateMatmul(*this, *layer.dispatch, options.exact, options, files);
  if (layer.combine)
    generateMatmul(*this, *layer.combine, options.exact && !layer.dispatch,
                   options, files);
  if (layer.weights && !files.count(*layer.weights)) {
    // None is so small that its term could go missing unseen, and none is 1.
    constexpr int64_t kSteps = 16, kLeast = 4;
    Random own = random.fork(*layer.weights);
    drawForChoices(*this, *layer.weights, [&] {
      return double(own.nextInteger(kLeast, kSteps - 2)) / kSteps;
    });
  }
  if (layer.addend && !files.count(*layer.addend))
    generateAddend(tensors[*layer.addend], 1, options.exact,
                   random.fork(*layer.addend));
  generateTokens(*this, options, files);

  if (layer.combine)
    segments.push_back({0, 0, sizes.m, 0, sizes.k});
  else
    tensors[layer.ids].forEachIndex([&](Index at) {
      if (getExpert(at.row, at.column))
        segments.push_back({at.row, at.column, at.column + 1, 0, sizes.k});
    });
}

} // namespace fp8gemm::tools
