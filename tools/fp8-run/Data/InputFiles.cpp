// Matches each file with its argument.

#include "Data/InputFiles.h"

#include "common/Diagnostics.h"
#include "common/Files.h"

#include <algorithm>

namespace fp8gemm::tools {

InputFiles readInputFiles(const runtime::Artifact &artifact,
                          const DataOptions &options) {
  InputFiles files;
  const auto &arguments = artifact.arguments;
  for (const auto &input : options.inputs) {
    auto argument = std::find_if(
        arguments.begin(), arguments.end(), [&](const auto &candidate) {
          return candidate.name == input.first ||
                 candidate.name == "argument " + input.first;
        });
    if (argument == arguments.end()) {
      std::string names;
      for (const auto &candidate : arguments)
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

} // namespace fp8gemm::tools
