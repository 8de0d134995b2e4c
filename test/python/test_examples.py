"""The Python examples, run as a user would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fp8gemm

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_python(*arguments, **variables):
    folder = str(Path(fp8gemm.__file__).parent.parent)
    environment = os.environ | {"PYTHONPATH": folder, "OMP_NUM_THREADS": "1", **variables}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.emulator
def test_expert_parallelism_in_two_processes(device):
    output = run_python(
        *("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"),
        *("--nproc-per-node", 2, EXAMPLES / "expert_parallel.py"),
        GLOO_SOCKET_IFNAME="lo",
    )
    assert sorted(re.findall(r"Process (\d): no token is further", output)) == ["0", "1"]


def test_a_pretrained_layer(device):
    hub = pytest.importorskip("huggingface_hub")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        hub.hf_hub_download(model, "config.json")
    except OSError:
        pytest.skip(f"cannot download {model}")
    output = run_python(EXAMPLES / "pretrained_layer.py", "--text", "The sea was calm that night.")
    errors = {name: float(x) for name, x in re.findall(r"(?m)^(\S+) .* ([\d.]+)%$", output)}
    assert len(errors) == 8
    assert all(0.1 < percent < 5 for percent in errors.values()), output
