// Which dimension of which argument is G, M, N or K.

#include "Data/Sizes.h"

#include "Data/Routing.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

namespace fp8gemm::tools {

using mlir::fp8gemm::MetadataPer;
using runtime::Argument;
using runtime::Artifact;
using runtime::EpilogueInput;
using runtime::Grouping;
using runtime::Problem;
using runtime::ScaledOperand;

const Argument &getTensor(const Artifact &artifact, unsigned position) {
  size_t count = artifact.arguments.size();
  return position < count ? artifact.arguments[position]
                          : artifact.layerValues[position - count];
}

namespace {

/// A dimension that is one of the sizes, times `multiple`, over `divisor`.
struct Axis {
  int64_t Sizes::*size;
  int64_t multiple = 1, divisor = 1;
};
constexpr Axis kG{&Sizes::groups}, kM{&Sizes::m}, kN{&Sizes::n}, kK{&Sizes::k};
constexpr Axis kHidden{&Sizes::hidden}, kChoices{&Sizes::choices},
    kMap{&Sizes::mapLength};

/// By position. One argument may be several operands, such as both A and B.
using Axes = std::multimap<unsigned, std::vector<Axis>>;

Axis getColumnsOfB(const Problem &problem, Axis k) {
  return {k.size, 1, problem.b.getColumnsPerElement()};
}

Axes getMatmulAxes(const Problem &problem) {
  Axes axes = {
      {problem.a.data, {kM, kK}},
      {problem.b.data,
       {{&Sizes::n, problem.countAccumulators()}, getColumnsOfB(problem, kK)}},
      {problem.d, {kM, kN}}};
  switch (getRules(problem.grouping).metadata) {
  case MetadataPer::Nothing:
    break;
  case MetadataPer::Row:
    axes.insert({problem.groups, {kM}});
    break;
  case MetadataPer::Group:
    axes.insert({problem.groups, {kG}});
  }
  // Indexed by EpilogueInput::Kind.
  const std::vector<Axis> ofInput[] = {{}, {kM}, {kN}, {kM, kN}};
  for (const EpilogueInput &input : problem.inputs)
    axes.emplace(input.argument, ofInput[static_cast<size_t>(input.kind)]);
  return axes;
}

Axes getQuantizeAxes(const runtime::QuantizeProblem &problem) {
  Axis rows = problem.gather || problem.scatter ? kN : kM;
  Axes axes = {{problem.x, {kM, kK}}};
  axes.insert({problem.result.data,
               {problem.transpose ? kK : rows, problem.transpose ? rows : kK}});
  if (problem.gather)
    axes.insert({*problem.gather, {kN}});
  if (problem.scatter)
    axes.insert({*problem.scatter, {kM, kG}});
  return axes;
}

Axes getLayerAxes(const runtime::LayerProblem &layer) {
  Axes axes = {{layer.ids, {kM, kChoices}}};
  auto add = [&](std::optional<unsigned> position, std::vector<Axis> inner) {
    if (position)
      axes.emplace(*position, std::move(inner));
  };
  auto addMatmul = [&](const Problem &matmul, Axis n, Axis k) {
    add(matmul.b.data,
        {kG, {n.size, matmul.countAccumulators()}, getColumnsOfB(matmul, k)});
    // Indexed by EpilogueInput::Kind.
    const std::vector<Axis> ofInput[] = {{}, {kM, kChoices}, {n}};
    for (const EpilogueInput &input : matmul.inputs)
      add(input.argument, ofInput[static_cast<size_t>(input.kind)]);
  };
  add(layer.map, {kMap});
  add(layer.weights, {kM, kChoices});
  add(layer.addend, {kM, kN});
  if (layer.quantize)
    add(layer.quantize->x, {kM, kK});
  if (layer.dispatch) {
    Axis n = layer.combine ? kHidden : kN;
    add(layer.dispatch->a.data, {kM, kK});
    add(layer.dispatch->d, {kM, kChoices, n});
    addMatmul(*layer.dispatch, n, kK);
  }
  if (layer.combine) {
    Axis k = layer.dispatch ? kHidden : kK;
    add(layer.combine->a.data, {kM, kChoices, k});
    add(layer.combine->d, {kM, kN});
    addMatmul(*layer.combine, kN, k);
  }
  return axes;
}

/// Of every argument but scales, which follow their operands. G is outermost in
/// those that the grouping gives one more dimension.
Axes getAxes(const Artifact &artifact) {
  Axes axes = artifact.problem ? getMatmulAxes(*artifact.problem)
              : artifact.layer ? getLayerAxes(*artifact.layer)
                               : getQuantizeAxes(*artifact.quantize);
  for (auto &[position, inner] : axes)
    if (getTensor(artifact, position).shape.size() > inner.size())
      inner.insert(inner.begin(), kG);
  return axes;
}

std::vector<ScaledOperand> getScaledOperands(const Artifact &artifact) {
  if (artifact.quantize)
    return {artifact.quantize->result};
  std::vector<ScaledOperand> all;
  auto add = [&](const std::optional<Problem> &matmul) {
    if (!matmul)
      return;
    all.insert(all.end(), {matmul->a, matmul->b});
    if (matmul->quantized)
      all.push_back(*matmul->quantized);
  };
  add(artifact.problem);
  if (artifact.layer) {
    add(artifact.layer->dispatch);
    add(artifact.layer->combine);
    if (artifact.layer->quantize)
      all.push_back(artifact.layer->quantize->result);
  }
  return all;
}

/// A value for a size, and who gives it.
using Claim = std::pair<int64_t, std::string>;

/// What the artifact and the files say of `axis`.
std::vector<Claim> gatherClaims(const Artifact &artifact,
                                const InputFiles &files, Axis axis) {
  std::vector<Claim> claims;
  for (const auto &[position, axes] : getAxes(artifact))
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      if (axes[dim].size != axis.size)
        continue;
      auto [_, multiple, divisor] = axes[dim];
      if (std::optional<int64_t> size =
              getTensor(artifact, position).shape[dim])
        claims.emplace_back(*size * divisor / multiple, "the function");
      if (auto file = files.find(position); file != files.end())
        claims.emplace_back(file->second.getShape()[dim] * divisor / multiple,
                            file->second.getPath());
    }
  return claims;
}

Shape getScalesShape(const ScaledOperand &operand, Shape shape) {
  auto divide = [](int64_t &size, std::optional<int64_t> block) {
    size = block ? runtime::ceilDiv(size, *block) : 1;
  };
  divide(shape[shape.size() - 2], operand.blockRows);
  shape.back() *= operand.getColumnsPerElement();
  divide(shape.back(), operand.blockColumns);
  return shape;
}

std::map<unsigned, Shape> getShapes(const Artifact &artifact,
                                    const Sizes &sizes) {
  std::map<unsigned, Shape> shapes;
  auto assign = [&](unsigned position, const Shape &shape) {
    const Shape &first = shapes.emplace(position, shape).first->second;
    if (first != shape)
      refuse("argument '", getTensor(artifact, position).name,
             "' would need both the shapes ", formatShape(first), " and ",
             formatShape(shape), "; give sizes that agree");
  };
  for (const auto &[position, axes] : getAxes(artifact)) {
    Shape shape;
    for (Axis axis : axes)
      shape.push_back(
          runtime::ceilDiv(sizes.*axis.size * axis.multiple, axis.divisor));
    assign(position, shape);
  }
  for (const ScaledOperand &operand : getScaledOperands(artifact))
    assign(operand.scales, getScalesShape(operand, shapes[operand.data]));
  return shapes;
}

} // namespace

Sizes resolveSizes(const Artifact &artifact, const DataOptions &options,
                   const InputFiles &files) {
  const std::optional<Problem> &problem = artifact.problem;
  bool grouped = problem && getRules(problem->grouping).hasMetadata();
  bool isBatched =
      problem ? problem->grouping == Grouping::Batched
              : artifact.quantize &&
                    artifact.arguments[artifact.quantize->x].shape.size() == 3;
  bool sizesGiven = !options.groupSizes.empty();
  const std::optional<runtime::LayerProblem> &layer = artifact.layer;
  if (layer && sizesGiven)
    refuse("'", artifact.name,
           "' takes its groups from its ids; give those by --input");
  if (options.hidden && !(layer && layer->dispatch && layer->combine))
    refuse("'", artifact.name,
           "' has no two matmuls with a hidden size between them");
  if (!grouped && !layer && ((options.groups && !isBatched) || sizesGiven))
    refuse("'", artifact.name, "' has no groups to give sizes to");
  if (options.n && artifact.quantize && !artifact.quantize->gather &&
      !artifact.quantize->scatter)
    refuse("'", artifact.name, "' has no N; it reads [M,K]");
  if (sizesGiven && files.count(problem->groups))
    refuse("give the groups by --group-sizes or by --input, not both");

  Sizes sizes = {grouped || isBatched || layer ? kDefaultGroups : 1, kDefaultM,
                 kDefaultN, kDefaultK, kDefaultHidden};
  if (sizesGiven)
    sizes.*getRaggedSize(*problem) =
        getExtentOfGroups(*problem, options.groupSizes);

  auto settle = [&](Axis axis, const char *name, std::optional<int64_t> flag) {
    std::vector<Claim> claims = gatherClaims(artifact, files, axis);
    if (flag)
      claims.emplace_back(*flag, "the command line");
    if (axis.size == kG.size && sizesGiven)
      claims.emplace_back(options.groupSizes.size(), "--group-sizes");
    for (size_t i = 0; i < claims.size(); ++i) {
      const auto &[size, source] = claims[i];
      if (i != 0 && size != claims[i - 1].first)
        refuse(claims[i - 1].second, " has ", name, " = ", claims[i - 1].first,
               ", but ", source, " has ", size);
      if (size > INT32_MAX)
        refuse(source, " has ", name, " = ", size, ", which is too large");
      sizes.*axis.size = size;
    }
  };
  settle(kG, "G", options.groups);
  settle(kM, "M", options.m);
  settle(kN, "N", options.n);
  settle(kK, "K", options.k);
  if (!layer)
    return sizes;
  sizes.mapLength = layer->totalExperts.value_or(2 * sizes.groups);
  settle(kHidden, "a hidden size", options.hidden);
  settle(kChoices, "k", std::nullopt);
  settle(kMap, "a map of length", std::nullopt);
  return sizes;
}

std::vector<HostTensor> allocateTensors(const Artifact &artifact,
                                        const Sizes &sizes,
                                        const DataOptions &options,
                                        const InputFiles &files) {
  std::map<unsigned, Shape> shapes = getShapes(artifact, sizes);
  std::vector<HostTensor> tensors;
  size_t count = artifact.arguments.size() + artifact.layerValues.size();
  for (unsigned position = 0; position < count; ++position) {
    const Argument &argument = getTensor(artifact, position);
    if (!shapes.count(position))
      refuse("argument '", argument.name, "' has no part in the ",
             artifact.problem ? "matmul"
             : artifact.layer ? "layer"
                              : "quantisation",
             ", so there is no data to give it");
    // Kernels read a column of per-row scales at a time.
    bool byColumns = false;
    for (const ScaledOperand &operand : getScaledOperands(artifact))
      byColumns |= position == operand.scales && operand.blockRows == 1;
    tensors.emplace_back(argument.type, shapes[position],
                         byColumns && !options.rowMajorScales
                             ? HostTensor::Order::ColumnMajor
                             : HostTensor::Order::RowMajor,
                         argument.strides);
  }
  for (const auto &[position, file] : files)
    file.copyTo(tensors[position]);
  return tensors;
}

} // namespace fp8gemm::tools
