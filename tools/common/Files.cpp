// Reads and writes whole files, and says why if it cannot.

#include "common/Files.h"

#include "common/Diagnostics.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace fp8gemm::tools {

using File = std::unique_ptr<FILE, int (*)(FILE *)>;

static File openFile(const std::string &path, const char *mode,
                     FILE *standard) {
  if (path == "-")
    return {standard, [](FILE *) { return 0; }};
  return {std::fopen(path.c_str(), mode), std::fclose};
}

std::string readFile(const std::string &path) {
  File file = openFile(path, "rb", stdin);
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (file && !std::feof(file.get()) && !std::ferror(file.get()))
    contents.append(buffer.data(),
                    std::fread(buffer.data(), 1, buffer.size(), file.get()));
  if (!file || std::ferror(file.get()))
    refuse("cannot read ", path, ": ", std::strerror(errno));
  return contents;
}

void writeFile(const std::string &path, std::string_view contents) {
  File file = openFile(path, "wb", stdout);
  if (!file ||
      std::fwrite(contents.data(), 1, contents.size(), file.get()) !=
          contents.size() ||
      std::fflush(file.get()) != 0)
    refuse("cannot write ", path, ": ", std::strerror(errno));
}

} // namespace fp8gemm::tools
