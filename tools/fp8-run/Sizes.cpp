// Which dimension of which argument is G, M, N or K.

#include "Sizes.h"

#include "Routing.h"
#include "common/Diagnostics.h"
#include "common/Files.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>

namespace fp8gemm::tools {

using runtime::Argument;
using runtime::Artifact;
using runtime::Grouping;
using runtime::Problem;

namespace {

using Axis = int64_t Sizes::*;

/// The axes of A, B, D and the metadata, by position. Scales follow their
/// operands.
std::map<unsigned, std::vector<Axis>> getAxes(const Artifact &artifact) {
  const Problem &problem = *artifact.problem;
  std::map<unsigned, std::vector<Axis>> axes = {
      {problem.a.data, {&Sizes::m, &Sizes::k}},
      {problem.b.data, {&Sizes::n, &Sizes::k}},
      {problem.d, {&Sizes::m, &Sizes::n}}};
  for (auto &[position, list] : axes)
    if (artifact.arguments[position].shape.size() == 3)
      list.insert(list.begin(), &Sizes::groups);
  if (problem.grouping != Grouping::None)
    axes[problem.groups] = {
        problem.grouping == Grouping::Contiguous ? &Sizes::m : &Sizes::groups};
  return axes;
}

/// Gathers what each source says of one size.
class SizeClaims {
public:
  explicit SizeClaims(const char *name) : name(name) {}

  void add(std::optional<int64_t> claim, const std::string &claimant) {
    if (!claim)
      return;
    if (size && *size != *claim)
      refuse(source, " has ", name, " = ", *size, ", but ", claimant, " has ",
             *claim);
    size = claim;
    source = claimant;
  }

  std::optional<int64_t> get() const { return size; }

private:
  const char *name;
  std::optional<int64_t> size;
  std::string source;
};

/// What the artifact and the files say of `axis`.
SizeClaims gatherClaims(const Artifact &artifact, const InputFiles &files,
                        Axis axis, const char *name) {
  SizeClaims claims(name);
  for (const auto &[position, axes] : getAxes(artifact)) {
    size_t dim = std::find(axes.begin(), axes.end(), axis) - axes.begin();
    if (dim == axes.size())
      continue;
    claims.add(artifact.arguments[position].shape[dim], "the function");
    if (auto file = files.find(position); file != files.end())
      claims.add(file->second.getShape()[dim], file->second.getPath());
  }
  return claims;
}

Shape getScalesShape(const Problem::Operand &operand, Shape shape) {
  auto divide = [](int64_t &size, std::optional<int64_t> block) {
    size = block ? runtime::ceilDiv(size, *block) : 1;
  };
  divide(shape[shape.size() - 2], operand.blockRows);
  divide(shape.back(), operand.blockColumns);
  return shape;
}

} // namespace

InputFiles readInputFiles(const Artifact &artifact, const Options &options) {
  InputFiles files;
  const std::vector<Argument> &arguments = artifact.arguments;
  for (const auto &input : options.inputs) {
    auto argument = std::find_if(arguments.begin(), arguments.end(),
                                 [&](const Argument &candidate) {
                                   return candidate.name == input.first;
                                 });
    if (argument == arguments.end()) {
      std::string names;
      for (const Argument &candidate : arguments)
        names += " " + candidate.name;
      refuse("there is no argument '", input.first, "'; the arguments are",
             names);
    }
    NpyArray array(input.second, readFile(input.second));
    if (array.getShape().size() != argument->shape.size())
      refuse(input.second, " has shape ", formatShape(array.getShape()),
             ", but '", input.first, "' has rank ", argument->shape.size());
    files.emplace(argument - arguments.begin(), std::move(array));
  }
  return files;
}

Sizes resolveSizes(const Artifact &artifact, const Options &options,
                   const InputFiles &files) {
  const Problem &problem = *artifact.problem;
  bool grouped = problem.grouping != Grouping::None;
  bool sizesGiven = !options.groupSizes.empty();
  if (!grouped && (options.groups || sizesGiven))
    refuse("'", artifact.name, "' has no groups to give sizes to");
  if (sizesGiven && files.count(problem.groups))
    refuse("give the groups by --group-sizes or by --input, not both");

  Sizes sizes = {grouped ? kDefaultGroups : 1, kDefaultM, kDefaultN, kDefaultK};
  if (sizesGiven)
    (problem.grouping == Grouping::KGrouped ? sizes.k : sizes.m) =
        getExtentOfGroups(problem, options.groupSizes);

  auto settle = [&](Axis axis, const char *name, std::optional<int64_t> flag) {
    SizeClaims claims = gatherClaims(artifact, files, axis, name);
    claims.add(flag, "the command line");
    if (axis == &Sizes::groups && sizesGiven)
      claims.add(options.groupSizes.size(), "--group-sizes");
    sizes.*axis = claims.get().value_or(sizes.*axis);
  };
  settle(&Sizes::groups, "G", options.groups);
  settle(&Sizes::m, "M", options.m);
  settle(&Sizes::n, "N", options.n);
  settle(&Sizes::k, "K", options.k);
  return sizes;
}

std::vector<Shape> getShapes(const Artifact &artifact, const Sizes &sizes) {
  std::vector<Shape> shapes(artifact.arguments.size());
  for (const auto &[position, axes] : getAxes(artifact))
    for (Axis axis : axes)
      shapes[position].push_back(sizes.*axis);
  for (const Problem::Operand &operand :
       {artifact.problem->a, artifact.problem->b})
    shapes[operand.scales] = getScalesShape(operand, shapes[operand.data]);

  for (size_t position = 0; position < shapes.size(); ++position)
    if (shapes[position].empty())
      refuse("argument '", artifact.arguments[position].name,
             "' has no part in the matmul, so there is no data to give it");
  return shapes;
}

} // namespace fp8gemm::tools
