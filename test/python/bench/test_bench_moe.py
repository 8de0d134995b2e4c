"""The suite `moe`: its check, and its baselines. Nothing here judges a speed."""

import csv
import io
from unittest import mock

import numpy as np
import pytest
import torch

from fp8gemm.bench import contenders, moe, moe_vllm
from fp8gemm.bench.__main__ import main
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import LAYERS, Layer, check_output
from fp8gemm.bench.report import Report, Result
from fp8gemm.compat import deep_gemm
from fp8gemm.testing import CheckError, reference_moe

# The check's bounds need as many terms in a token's sum as the suite's layers have.
SMALL = Layer(experts=16, tokens=128, hidden=2048, intermediate=768)
# Its choices are no power of two, and take the routing kernel two steps.
ODD = Layer(experts=16, tokens=4096, hidden=2048, intermediate=384, top_k=10)


@pytest.mark.gpu
@pytest.mark.parametrize("layer", [SMALL, ODD], ids=["small", "odd"])
@pytest.mark.parametrize("baseline", BASELINES, ids=str)
def test_baselines(device, monkeypatch, baseline, layer):
    """Around fp8gemm's matmuls, which take the same layouts and need no nvcc."""
    pytest.importorskip("triton")
    monkeypatch.setattr(contenders, "deep_gemm", lambda: deep_gemm)
    inputs = layer.make_inputs(device)
    baseline(inputs, out := torch.empty_like(inputs.x))
    check_output(out, reference_moe(*inputs))


def test_the_check_finds_one_lost_pair():
    layer = Layer(experts=8, tokens=64, hidden=128, intermediate=128)
    inputs = layer.make_inputs(torch.device("cpu"))
    reference = reference_moe(*inputs)
    assert 1e-3 < check_output(reference.bfloat16(), reference) < 2e-3
    with pytest.raises(CheckError, match="the error's relative norm is 3"):
        check_output(reference * 1.031, reference)
    inputs.topk_weights[5, 3] = 0
    with pytest.raises(CheckError, match="1 of 64 tokens are wrong; the error of token 5"):
        check_output(reference_moe(*inputs), reference)


def test_the_cases(capsys):
    assert main(["--list", "moe"]) == 0
    names = capsys.readouterr().out.split()
    assert len(set(names)) == len(names) == 32
    assert {"moe/32x16x7168x2048", "moe/512x1x2048x512", "moe/256x512x7168x256-skewed"} < {*names}


def test_no_case_finds_its_weights_in_the_cache():
    for layer in LAYERS:
        in_use = len(np.unique(layer.route()))
        assert in_use * 3 * layer.hidden * layer.intermediate > 150e6, layer.name


def test_only_skewed_cases_have_popular_experts():
    for layer in (layer for layer in LAYERS if layer.tokens >= 1024):
        counts = np.bincount(layer.route().flatten(), minlength=layer.experts)
        assert (counts.max() > 3 * counts.mean()) == layer.skewed, layer.name


def test_the_fastest_right_baseline_is_the_peer(device, monkeypatch):
    class Baseline(str):
        def __call__(self, inputs, out):
            out.copy_(reference_moe(*inputs) * (2 if self == "wrong" else 1))

        def suits(self, layer):
            return True

    def fused_experts(x, w1, w2, weights, ids, quant_config):
        scales = quant_config["w1_scale"], quant_config["w2_scale"]
        result = reference_moe(x, ids, weights, w1, scales[0], w2, scales[1])
        return result.to(x.dtype)

    def graph(call, rotation):
        return mock.Mock(
            seconds_per_call=lambda: [call(entry) for entry in rotation],
            seconds_per_kernel=lambda: [("only", 3e-6)],
        )

    seconds = {"fp8gemm": 10e-6, "slow": 30e-6, "fast": 20e-6, "wrong": 1e-6, "vllm": 15e-6}
    vllm = mock.Mock(fused_experts=fused_experts, fp8_w8a8_moe_quant_config=dict)
    monkeypatch.setattr(moe_vllm, "_module", lambda name="": vllm)
    monkeypatch.setattr("fp8gemm.bench.moe_layers._ROUTINGS_OF_FEW_TOKENS", 3)
    monkeypatch.setattr(moe, "BASELINES", [Baseline(name) for name in ("slow", "fast", "wrong")])
    monkeypatch.setattr(moe, "Graph", graph)
    monkeypatch.setattr(moe, "take_turns", lambda graphs: {name: seconds[name] for name in graphs})
    monkeypatch.setattr(moe, "_peak_bytes", lambda call: 2_500_000)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)

    layer, table, file = Layer(5, 2, 128, 128, top_k=2), io.StringIO(), io.StringIO()
    outcomes = moe.measure_layer(layer, device, ["deepgemm", "vllm"], kernels=True)
    Report(table, file, total=1).add(layer, Result(outcomes))
    ours = next(csv.DictReader(io.StringIO(file.getvalue())))
    assert (ours["vs_deepgemm"], ours["vs_vllm"], ours["peak_mb"]) == ("2.0000", "1.5000", "2.5")
    for text in ("deepgemm (fast): a peak of 2.5 MB", "FAILED wrong: CheckError", "3.00  only"):
        assert text in table.getvalue()
