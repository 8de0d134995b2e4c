#!/usr/bin/env bash
# Makes sure that the machine has what `build`, `lint` or `sanitize` needs. On
# Debian 12 it installs what is missing; elsewhere it lists it and fails.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/toolchain.sh

missing=()
packages=()

# need WHAT DEBIAN_PACKAGES PROBE...
need() {
  local what=$1 names=$2
  shift 2
  "$@" >/dev/null 2>&1 && return
  missing+=("$what (Debian: $names)")
  read -ra names <<<"$names"
  packages+=("${names[@]}")
}

has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "$(find_cxx)" -x c++ -E -
}

has_cmake() { cmake --version | grep -qE 'version (3\.(2[4-9]|[3-9][0-9])|[4-9])'; }

has_python() {
  "${PYTHON:-python3}" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'
}

has_python_headers() {
  [[ -f $("${PYTHON:-python3}" -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h ]]
}

# Debian splits what any other MLIR installation holds over several packages.
has_mlir() {
  local folder file
  folder=$(find_mlir) || return
  [[ $folder == /usr/lib/llvm-22/* ]] || return 0
  for file in bin/mlir-tblgen bin/FileCheck include/llvm/ADT; do
    [[ -e /usr/lib/llvm-22/$file ]] || return
  done
}

check_build() {
  need "CMake 3.24 or later" cmake has_cmake
  need "Ninja" ninja-build command -v ninja
  need "MLIR and LLVM 22, with FileCheck and lit" \
    "libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools" has_mlir
  if is_debian_12 && [[ -z ${CXX:-} ]]; then
    need "Clang 22" clang-22 command -v clang++-22
    need "LLD 22" lld-22 command -v ld.lld-22
    need "ccache" ccache command -v ccache
  else
    need "a C++17 compiler" clang-22 find_cxx
  fi
  need "zlib's headers" zlib1g-dev has_header zlib.h
  need "Zstandard's headers" libzstd-dev has_header zstd.h
  need "nlohmann/json" nlohmann-json3-dev has_header nlohmann/json.hpp
  need "CLI11" libcli11-dev has_header CLI/CLI.hpp
  need "GoogleTest with GoogleMock" "libgtest-dev libgmock-dev" has_header gmock/gmock.h
  need "Python 3.10 or later, with venv" python3-venv has_python
  need "Python's headers" python3-dev has_python_headers
  need "xz" xz-utils command -v xz
}

check_lint() {
  need "clang-format-22" clang-format-22 command -v clang-format-22
  need "clang-tidy-22 and run-clang-tidy-22" clang-tidy-22 command -v run-clang-tidy-22
}

has_sanitizers() {
  echo 'int main() {}' | "$(find_cxx)" -x c++ -fsanitize=address,undefined -o /dev/null -
}

check_sanitize() {
  need "the sanitizers' runtime" libclang-rt-22-dev has_sanitizers
}

case ${1:-} in
  build | lint | sanitize) "check_$1" ;;
  *) echo "usage: $0 build|lint|sanitize" >&2 && exit 2 ;;
esac
((${#missing[@]})) || exit 0

echo "fp8gemm needs these, and did not find them:"
printf '  %s\n' "${missing[@]}"
if ! is_debian_12; then
  echo "Install them and try again. If MLIR 22 is installed, set MLIR_DIR to its lib/cmake/mlir."
  exit 1
fi

as_root=()
if [[ $(id -u) != 0 ]]; then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get update && apt-get install ${packages[*]}"
    exit 1
  fi
  as_root=(sudo)
fi
echo "Installing them with ${as_root[*]:+sudo }apt-get."
# One unreachable source of the user's need not stop the others.
"${as_root[@]}" apt-get update -qq || true
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${packages[@]}"
