#!/usr/bin/env bash
# Packs what a GPU machine with PyTorch and pytest, but no MLIR, needs for the
# GPU tests and the benchmark. Usage: pack.sh ARCHIVE XZ_LEVEL
set -euo pipefail
cd "$(dirname "$0")/.."
archive=$1
level=$2
limit=$((30 * 1000 * 1000))

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/fp8gemm
mkdir -p "$root"/{bin,lib}

cp -r --parents python/fp8gemm test/python examples pyproject.toml LICENSE "$root"
strip -o "$root/python/fp8gemm/libfp8gemm.so" build/lib/libfp8gemm.so
if readelf --dynamic build/lib/libfp8gemm.so | grep NEEDED |
  grep -vE '\[(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z|zstd))\.so'; then
  echo "libfp8gemm.so needs the libraries above, which other machines may lack." >&2
  exit 1
fi
# The tools look for the library in ../lib.
ln -s ../python/fp8gemm/libfp8gemm.so "$root/lib"
for tool in build/bin/fp8-*; do
  strip -o "$root/bin/${tool##*/}" "$tool"
done

tar -C "$staging" --exclude=__pycache__ --owner=0 --group=0 -cf - fp8gemm |
  xz "-$level" --threads=0 >"$archive"
size=$(stat -c %s "$archive")
echo "$archive: $(numfmt --to=si "$size")B"
if ((size >= limit)); then
  echo "That is over the limit of $(numfmt --to=si $limit)B." >&2
  exit 1
fi
