#!/usr/bin/env bash
# Gives the tests a ptxas that reads PTX 8.6. If the PATH has none, installs
# NVIDIA's wheel and links it into .venv/bin.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ $(ptxas --version 2>/dev/null) =~ release\ (12\.[89]|1[3-9]|[2-9][0-9]) ]] && exit 0

echo "There is no ptxas from CUDA 12.8 or later; installing NVIDIA's into .venv"
.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps \
  'nvidia-cuda-nvcc==13.0.*'
ln -sfr .venv/lib/python*/site-packages/nvidia/cu13/bin/ptxas .venv/bin/ptxas
.venv/bin/ptxas --version >/dev/null
