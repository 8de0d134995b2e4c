#!/usr/bin/env bash
# Configures build/ with the MLIR and the compiler that dependencies.sh found.
# Its arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/toolchain.sh

CXX=$(find_cxx)
# LLVM's CMake package tests a C compiler, and Clang may be the only one here.
[[ -z ${CC:-} && $CXX == *clang++* ]] && export CC=${CXX/clang++/clang}
export CXX
cmake -S . -B build -G Ninja -DMLIR_DIR="$(find_mlir)" \
  -DPython_EXECUTABLE="$(command -v "${PYTHON:-python3}")" "$@"
