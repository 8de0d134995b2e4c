# Functions for other scripts to source.

is_debian_12() {
  [[ -r /etc/os-release ]] &&
    (source /etc/os-release && [[ ${ID:-} == debian && ${VERSION_ID:-} == 12 ]])
}

# Prints the size of a file that we ship, and fails from 30 MB up.
check_size() {
  local size limit=$((30 * 1000 * 1000))
  size=$(stat -c %s "$1")
  echo "$1: $(numfmt --to=si "$size")B"
  ((size < limit)) || { echo "That is over the limit of $(numfmt --to=si $limit)B." >&2 && return 1; }
}

# Prints the folder that holds MLIRConfig.cmake, or fails.
find_mlir() {
  local candidates=("${MLIR_DIR:-}" /usr/lib/llvm-22/lib/cmake/mlir) tool folder
  # An existing build remembers the MLIR that it was given.
  [[ -f build/CMakeCache.txt ]] &&
    candidates+=("$(sed -n 's/^MLIR_DIR:[A-Z]*=//p' build/CMakeCache.txt)")
  for tool in llvm-config-22 llvm-config; do
    [[ $("$tool" --version 2>/dev/null) == 22.* ]] &&
      candidates+=("$("$tool" --libdir)/cmake/mlir")
  done
  for folder in "${candidates[@]}"; do
    [[ -f $folder/MLIRConfig.cmake ]] && echo "$folder" && return
  done
  return 1
}

# Prints the C++ compiler's path, or fails. Clang's precompiled headers make a
# rebuild many times quicker than GCC's, so it comes first.
find_cxx() {
  local compiler
  for compiler in "${CXX:-}" clang++-22 clang++ c++; do
    command -v "$compiler" && return
  done
  return 1
}
