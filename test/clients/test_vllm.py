"""The real engine, in its CPU build, serves small checkpoints on the emulator."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import tiny_models
import torch

HERE = Path(__file__).parent
# vLLM pins its own PyTorch and transformers.
PYTHON = HERE.parents[1] / ".venv" / "vllm" / "bin" / "python"
SETTINGS = {
    "VLLM_USE_FP8GEMM": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    # Each process spends most of its life importing.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
COMPILED = {"enforce_eager": False}
DYNAMIC = {"activation_scheme": "dynamic", "modules_to_not_convert": ["model.layers.0.mlp.gate"]}


def by_token():
    config = tiny_models.compressed("float-quantized", num_bits=8, strategy="channel")
    inputs = {"type": "float", "num_bits": 8, "strategy": "token", "dynamic": True}
    config["config_groups"]["group_0"]["input_activations"] = inputs
    return config


def serve(folder, twin, options):
    """Returns the log, and what each worker saw while it served."""
    output = folder / "output.json"
    settings = {
        "VLLM_CACHE_ROOT": str(folder.parent / "vllm"),
        # Even an eager engine would compile some of its own small functions, which takes minutes.
        "TORCHDYNAMO_DISABLE": str(int(options != COMPILED)),
    }
    done = subprocess.run(
        [PYTHON, HERE / "vllm_engine.py", folder, output, json.dumps(options)],
        env=os.environ | SETTINGS | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    print(done.stdout)
    assert done.returncode == 0
    result = json.loads(output.read_text())
    actual = torch.tensor(result["logprobs"])
    with torch.no_grad():
        logits = twin(torch.tensor([result["tokens"][:-1]])).logits[0, -len(actual) :]
    expected = logits.log_softmax(-1)
    assert (actual - expected).norm() < 0.1 * (expected - expected.mean(-1, keepdim=True)).norm()
    return done.stdout, result["workers"]


ATTENTION = "1 qkv_proj, 1 o_proj"
DENSE = f"{ATTENTION}, 1 gate_up_proj, 1 down_proj."
EXPERTS = f"{ATTENTION}, 1 routed_experts."
TWO = {"tensor_parallel_size": 2}


@pytest.mark.parametrize(
    ("kind", "format", "quantization", "options", "ours"),
    [
        pytest.param("dense", "blocks", DYNAMIC, COMPILED, DENSE, id="dense-blocks-compiled"),
        pytest.param("dense", "rows", by_token(), {}, DENSE, id="dense-rows"),
        pytest.param("dense", "mxfp4", None, {}, DENSE, id="dense-mxfp4"),
        pytest.param("experts", "blocks", DYNAMIC, {}, EXPERTS, id="experts-blocks"),
        pytest.param("experts", "rows", by_token(), TWO, EXPERTS, id="experts-rows-two-workers"),
        pytest.param("gpt-oss", "gpt-oss", None, {}, "1 routed_experts.", id="experts-mxfp4"),
    ],
)
def test_a_checkpoint(tmp_path, kind, format, quantization, options, ours):
    twin = tiny_models.write(tmp_path, kind, format, quantization)
    log, workers = serve(tmp_path, twin, options)
    assert f"fp8gemm runs {ours}" in log
    assert len(workers) == options.get("tensor_parallel_size", 1)
    for seen in workers:
        assert ("matmul" if kind == "dense" else "combine_matmul") in seen["ops"]
        assert seen["loaded"] == []


def test_what_is_declined_stays_with_vllm(tmp_path, monkeypatch):
    monkeypatch.delenv("FP8GEMM_DEVICE")
    log, workers = serve(tmp_path, tiny_models.write(tmp_path, "dense", "rows", by_token()), {})
    assert "fp8gemm runs no layer. vLLM keeps 1 qkv_proj (" in log
    assert "Declined, because: the device is not a Hopper GPU." in log
    assert workers == [{"ops": [], "loaded": []}]
