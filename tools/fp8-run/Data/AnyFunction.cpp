// Data for a function whose artifact does not say what it computes.

#include "Data/AnyFunction.h"

#include "Data/Random.h"
#include "common/Diagnostics.h"

namespace fp8gemm::tools {

static Shape getShape(const runtime::Argument &argument, int64_t m,
                      const std::vector<Fp8gemmTensor> &earlier) {
  Shape shape;
  for (size_t dim = 0; dim < argument.shape.size(); ++dim)
    shape.push_back(argument.sizes
                        ? (*argument.sizes)[dim].evaluate({earlier.data(), 0})
                        : argument.shape[dim].value_or(m));
  for (int64_t size : shape)
    if (size < 0)
      refuse("'", argument.name, "' cannot have shape ", formatShape(shape));
  return shape;
}

static HostTensor allocate(const runtime::Argument &argument,
                           const Shape &shape) {
  std::vector<std::optional<int64_t>> strides = argument.strides;
  if (argument.contiguous) {
    strides.resize(shape.size());
    double elements = 1;
    for (size_t dim = shape.size(); dim-- > 0;) {
      checkFitsInMemory("'" + argument.name + "'", elements);
      strides[dim] = static_cast<int64_t>(elements);
      elements *= static_cast<double>(shape[dim]);
    }
  }
  return {argument.type, shape, HostTensor::Order::RowMajor, strides};
}

static void draw(HostTensor &tensor, Random random) {
  bool isInteger = tensor.getType() == FP8GEMM_TYPE_I32 ||
                   tensor.getType() == FP8GEMM_TYPE_I64;
  tensor.forEachIndex([&](Index at) {
    if (isInteger)
      tensor.setInteger(at, 0);
    else
      tensor.set(at, random.nextNormal());
  });
}

std::vector<HostTensor> makeArguments(const runtime::Artifact &artifact,
                                      const DataOptions &options,
                                      const InputFiles &files) {
  if (options.groups || options.n || options.k || options.hidden ||
      !options.groupSizes.empty() || options.exact || options.rowMajorScales)
    refuse("there is no telling which sizes of '", artifact.name,
           "' are which; give --m for all that are dynamic, or --input");
  std::vector<HostTensor> tensors;
  std::vector<Fp8gemmTensor> views;
  for (const runtime::Argument &argument : artifact.arguments) {
    auto file = files.find(tensors.size());
    HostTensor &tensor = tensors.emplace_back(allocate(
        argument,
        file != files.end()
            ? file->second.getShape()
            : getShape(argument, options.m.value_or(kDefaultM), views)));
    if (file != files.end())
      file->second.copyTo(tensor);
    else if (!argument.sizes)
      draw(tensor, Random(options.seed).fork(views.size()));
    views.push_back(tensor.getView(nullptr));
  }
  return tensors;
}

} // namespace fp8gemm::tools
