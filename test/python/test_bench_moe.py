"""The suite `moe`: its check, and its baselines. Nothing here judges a speed."""

import pytest
import torch

from fp8gemm.bench import contenders
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import Layer, check_output, compute_reference
from fp8gemm.compat import deep_gemm
from fp8gemm.testing import CheckError

SMALL = Layer(experts=4, tokens=32, hidden=256, intermediate=256, top_k=2)


@pytest.mark.gpu
@pytest.mark.parametrize("baseline", BASELINES, ids=str)
def test_baselines(device, monkeypatch, baseline):
    """Around fp8gemm's matmuls, which take the same layouts and need no nvcc."""
    pytest.importorskip("triton")
    monkeypatch.setattr(contenders, "deep_gemm", lambda: deep_gemm)
    inputs = SMALL.make_inputs(device)
    baseline(inputs, out := torch.empty_like(inputs.x))
    check_output(out, compute_reference(inputs))


def test_the_check_finds_one_lost_pair():
    layer = Layer(experts=8, tokens=64, hidden=128, intermediate=128)
    inputs = layer.make_inputs(torch.device("cpu"))
    reference = compute_reference(inputs)
    assert 1e-3 < check_output(reference.bfloat16(), reference) < 2e-3
    with pytest.raises(CheckError, match="the error's relative norm is 3"):
        check_output(reference * 1.031, reference)
    inputs.topk_weights[5, 3] = 0
    with pytest.raises(CheckError, match="1 of 64 tokens are wrong; the error of token 5"):
        check_output(compute_reference(inputs), reference)
