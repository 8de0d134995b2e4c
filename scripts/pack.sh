#!/usr/bin/env bash
# Packs what a GPU machine with PyTorch and pytest, but no MLIR, needs for the
# GPU tests and the benchmark. Usage: pack.sh ARCHIVE XZ_LEVEL
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/toolchain.sh
archive=$1
level=$2

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/fp8gemm
mkdir -p "$root"

cp -r --parents python/fp8gemm test/python examples pyproject.toml LICENSE "$root"
cmake --install build --component wheel --strip --prefix "$root/python" >/dev/null
ln -s python/fp8gemm/{bin,lib} "$root"
if readelf --dynamic build/lib/libfp8gemm.so | grep NEEDED |
  grep -vE '\[(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z|zstd))\.so'; then
  echo "libfp8gemm.so needs the libraries above, which other machines may lack." >&2
  exit 1
fi

tar -C "$staging" --exclude=__pycache__ --owner=0 --group=0 -cf - fp8gemm |
  xz "-$level" --threads=0 >"$archive"
check_size "$archive"
