"""The suite `moe`: its check, and its baselines. Nothing here judges a speed."""

import csv
import io
from unittest import mock

import pytest
import torch

from fp8gemm.bench import contenders, moe
from fp8gemm.bench.__main__ import main
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import Layer, check_output
from fp8gemm.bench.report import Report, Result
from fp8gemm.compat import deep_gemm
from fp8gemm.testing import CheckError, reference_moe

# The check's bounds need as many terms in a token's sum as the suite's layers have.
SMALL = Layer(experts=16, tokens=128, hidden=2048, intermediate=768)


@pytest.mark.gpu
@pytest.mark.parametrize("baseline", BASELINES, ids=str)
def test_baselines(device, monkeypatch, baseline):
    """Around fp8gemm's matmuls, which take the same layouts and need no nvcc."""
    pytest.importorskip("triton")
    monkeypatch.setattr(contenders, "deep_gemm", lambda: deep_gemm)
    inputs = SMALL.make_inputs(device)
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
    assert capsys.readouterr().out.split() == [
        f"moe/{experts}x{tokens}x{sizes}"
        for experts, sizes in ((32, "7168x2048"), (128, "2048x768"))
        for tokens in (16, 256, 4096)
    ]


def test_the_fastest_right_baseline_is_the_peer(device, monkeypatch):
    class Baseline(str):
        def __call__(self, inputs, out):
            out.copy_(reference_moe(*inputs) * (2 if self == "wrong" else 1))

    def graph(call, rotation):
        return mock.Mock(
            seconds_per_call=lambda: call(*rotation), seconds_per_kernel=lambda: [("only", 3e-6)]
        )

    seconds = {"fp8gemm": 10e-6, "slow": 30e-6, "fast": 20e-6, "wrong": 1e-6}
    monkeypatch.setattr(moe, "BASELINES", [Baseline(name) for name in ("slow", "fast", "wrong")])
    monkeypatch.setattr(moe, "Graph", graph)
    monkeypatch.setattr(moe, "take_turns", lambda graphs: {name: seconds[name] for name in graphs})
    monkeypatch.setattr(moe, "_peak_bytes", lambda call: 2_500_000)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)

    layer, table, file = Layer(2, 5, 128, 128, top_k=2), io.StringIO(), io.StringIO()
    outcomes = moe.measure_layer(layer, device, ["deepgemm"], kernels=True)
    Report(table, file, total=1).add(layer, Result(outcomes))
    ours = next(csv.DictReader(io.StringIO(file.getvalue())))
    assert (ours["vs_deepgemm"], ours["peak_mb"]) == ("2.0000", "2.5")
    for text in ("deepgemm (fast): a peak of 2.5 MB", "FAILED wrong: CheckError", "3.00  only"):
        assert text in table.getvalue()
