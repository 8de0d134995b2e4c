#!/usr/bin/env bash
# Installs a wheel, or anything else that pip takes, into a new environment
# outside the checkout, and runs the examples of the documentation there.
# Usage: wheel.sh REQUIREMENT PYTHON_WITH_PYTORCH
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
requirement=$1
[[ -f $requirement ]] && requirement=$(realpath "$requirement")
pytorch=$("$2" -c 'import importlib.util as u; print(u.find_spec("torch").origin)')

# One call of a newer function, such as hypot, would shut out RHEL 9.
source "$checkout/scripts/toolchain.sh"
if is_debian_12 && [[ $requirement == *manylinux* && $requirement != *manylinux_2_34* ]]; then
  echo "$requirement needs a later glibc than 2.34; 'auditwheel show' says why." >&2
  exit 1
fi

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
"$2" -m venv "$home/venv"
cd "$home"
unset PYTHONPATH
venv/bin/pip install --quiet --disable-pip-version-check "$requirement"

# Runs a command with no toolchain in reach.
as_user() {
  env -i HOME="$home" PATH="$home/venv/bin" FP8GEMM_DEVICE=emulator CUDA_VISIBLE_DEVICES= "$@"
}

# Runs the first block of Python in a document that imports the given module.
run_example() {
  awk -v RS='```' -v wanted="import $2" \
    '/^python\n/ && index($0, wanted) { print substr($0, 8); found = 1; exit } END { exit !found }' \
    "$checkout/$1" >example.py
  as_user python example.py
}

cp "$checkout/examples/dense.mlir" .
as_user fp8-opt dense.mlir | grep fp8gemm.matmul >/dev/null
as_user fp8-compile dense.mlir --emit=ptx | grep wgmma >/dev/null
as_user fp8-layout --help >/dev/null
as_user fp8-run dense.mlir
run_example docs/python.md numpy

# Borrowing PyTorch saves installing gigabytes. Only its folder joins the path.
dirname "$(dirname "$pytorch")" >"$(echo venv/lib/python*/site-packages)/pytorch.pth"
run_example README.md torch
run_example docs/python.md torch
as_user python -c 'import fp8gemm, sys; assert fp8gemm.__file__.startswith(sys.prefix)'
echo "The installed package works."
