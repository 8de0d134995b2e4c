// Compares a launch's parameters with those that its PTX entry declares.

#include "Parsing.h"
#include "fp8gemm/Runtime/Device.h"

#include <algorithm>
#include <charconv>

namespace fp8gemm::runtime {

constexpr size_t kNotFound = std::string_view::npos;

static std::string_view skipSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// The text between the parentheses of `.entry name(...)`.
static std::string_view findParameterList(std::string_view ptx,
                                          std::string_view name) {
  constexpr std::string_view kDirective = ".entry";
  for (size_t at = ptx.find(kDirective); at != kNotFound;
       at = ptx.find(kDirective, at + 1)) {
    std::string_view rest = skipSpace(ptx.substr(at + kDirective.size()));
    if (rest.substr(0, name.size()) != name)
      continue;
    rest = skipSpace(rest.substr(name.size()));
    if (rest.substr(0, 1) == "(")
      return skipSpace(rest.substr(1, rest.find(')') - 1));
  }
  refuseArtifact("the PTX has no kernel named '", name, "'");
}

/// The size of `.param .u64 x` or of `.param .align 64 .b8 x[128]`.
static size_t getDeclaredBytes(std::string_view declaration) {
  if (size_t bracket = declaration.find('['); bracket != kNotFound) {
    std::string length(declaration.substr(bracket + 1));
    size_t bytes = 0;
    std::from_chars(length.data(), length.data() + length.size(), bytes);
    return bytes;
  }
  for (const char *kind : {".b", ".u", ".s"})
    for (size_t bytes : {4, 8})
      if (declaration.find(kind + std::to_string(bytes * 8)) != kNotFound)
        return bytes;
  return 0;
}

static size_t getPassedBytes(const Parameter &parameter) {
  if (parameter.kind == Parameter::Kind::TensorMap)
    return sizeof(TensorMap);
  return parameter.kind == Parameter::Kind::I32 ? 4 : 8;
}

void checkKernelSignature(const Launch &launch, std::string_view ptx) {
  std::vector<size_t> declared;
  std::string_view list = findParameterList(ptx, launch.kernel);
  for (size_t begin = 0; begin < list.size();) {
    size_t end = std::min(list.find(',', begin), list.size());
    declared.push_back(getDeclaredBytes(list.substr(begin, end - begin)));
    begin = end + 1;
  }

  if (declared.size() != launch.parameters.size())
    refuseArtifact("kernel '", launch.kernel, "' declares ", declared.size(),
                   " parameters, but the plan passes ",
                   launch.parameters.size());
  for (size_t index = 0; index < declared.size(); ++index)
    if (size_t passed = getPassedBytes(launch.parameters[index]);
        passed != declared[index])
      refuseArtifact("parameter ", index, " of kernel '", launch.kernel,
                     "' has ", declared[index], " bytes, but the plan passes ",
                     passed);
}

} // namespace fp8gemm::runtime
