"""The whole-model benchmark, on a small model and with graphs that only call it."""

import contextlib
from unittest import mock

import pytest
import torch

from fp8gemm.bench import transformer
from fp8gemm.bench.transformer import Step
from fp8gemm.nn._experts import Fp8Experts
from fp8gemm.testing import CheckError

SMALL = {
    "vocab_size": 64,
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "num_experts": 4,
    "num_experts_per_tok": 4,
    "moe_intermediate_size": 128,
}
STEPS = [Step("decode", 2, 1, 8), Step("prefill", 1, 12, 12)]
SECONDS = {"fp8gemm": 1e-3, "bf16: grouped_mm": 4e-3, "bf16: batched_mm": 2e-3}


@pytest.fixture(autouse=True)
def _small_and_untimed(monkeypatch):
    def graph(call, rotation):
        return mock.Mock(seconds_per_call=lambda: call(*rotation))

    gpu = contextlib.nullcontext((torch.device("cpu"), "NVIDIA H200"))
    monkeypatch.setattr(transformer, "ARCHITECTURE", transformer.ARCHITECTURE | SMALL)
    monkeypatch.setattr(transformer, "STEPS", STEPS)
    monkeypatch.setattr(transformer, "open_gpu", lambda: gpu)
    monkeypatch.setattr(transformer, "prepare_in_parallel", mock.Mock())
    monkeypatch.setattr(transformer, "Graph", graph)
    monkeypatch.setattr(transformer, "take_turns", lambda graphs: {x: SECONDS[x] for x in graphs})
    with torch.compiler.set_stance("force_eager"):
        yield


def test_reports_the_best_variant_of_each_contender(capsys):
    transformer.report(peers=[])
    lines = capsys.readouterr().out.splitlines()
    assert "| Step | fp8gemm | bf16 |" in lines
    assert "| decode | 2,000 | 1,000 |" in lines
    assert "| prefill | 12,000 | 3,000 |" in lines
    assert "Speed over BF16: 2.000, 4.000; mean 2.828" in lines


def test_refuses_to_time_experts_that_do_nothing(monkeypatch):
    monkeypatch.setattr(Fp8Experts, "forward", lambda self, x, *routing: torch.zeros_like(x))
    with pytest.raises(CheckError, match="fp8gemm is wrong"):
        transformer.report(peers=[])
