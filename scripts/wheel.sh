#!/usr/bin/env bash
# Writes a wheel of what build/ holds to build/dist/. auditwheel tags it with the
# oldest systems that it can run on.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/toolchain.sh
export PATH=$PWD/.venv/bin:$PATH

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$staging" \
  --config-settings "cmake.define.FP8GEMM_BUILT_IN=$PWD/build" .
rm -rf build/dist
auditwheel repair --wheel-dir build/dist "$staging"/*.whl 2>"$staging/log" ||
  { cat "$staging/log" >&2 && exit 1; }
check_size build/dist/*.whl
