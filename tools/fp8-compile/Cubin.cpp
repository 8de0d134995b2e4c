// Runs ptxas.

#include "Cubin.h"

#include "common/Diagnostics.h"
#include "common/Files.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fp8gemm::tools {
namespace {

class TemporaryDirectory {
public:
  TemporaryDirectory()
      : path(std::filesystem::temp_directory_path() / "fp8-compile-XXXXXX") {
    if (!mkdtemp(path.data()))
      refuse("cannot create ", path, ": ", std::strerror(errno));
  }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string getFile(const char *name) const { return path + "/" + name; }

private:
  std::string path;
};

} // namespace

std::string assembleCubin(const std::string &ptx, const std::string &target) {
  TemporaryDirectory directory;
  std::string input = directory.getFile("kernel.ptx");
  std::string output = directory.getFile("kernel.cubin");
  writeFile(input, ptx);

  // -lineinfo keeps the PTX's source locations, if it has any.
  const char *argv[] = {"ptxas", "-lineinfo",    "--gpu-name",  target.c_str(),
                        "-o",    output.c_str(), input.c_str(), nullptr};
  pid_t child = 0;
  int error = posix_spawnp(&child, argv[0], nullptr, nullptr,
                           const_cast<char **>(argv), environ);
  if (error == ENOENT)
    refuse("a cubin needs ptxas on the PATH");
  if (error != 0)
    refuse("cannot run ptxas: ", std::strerror(error));
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0)
    refuse("ptxas failed; it must be from CUDA 12.8 or later");
  return readFile(output);
}

} // namespace fp8gemm::tools
