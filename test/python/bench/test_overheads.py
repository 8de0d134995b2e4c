"""The benchmark's report of host time."""

import pytest
import torch

from fp8gemm.bench import __main__, overheads
from fp8gemm.testing import Case


def test_each_measure_reaches_the_table(device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(overheads, "_CALLS", 2)
    monkeypatch.setattr(overheads, "_ROUNDS", 2)
    warm = overheads.measure("fp8gemm", Case(16, 32, 128), device)
    table = overheads.format_table({"fp8gemm": warm | {"first": 0.25}}, {"fp8gemm": warm})
    assert table.splitlines()[1].endswith(" 250.0 ms")
    assert table.splitlines()[2].endswith(f" {warm['first'] * 1e3:.1f} ms")
    assert table.splitlines()[5].endswith(f" {warm['new_m'] * 1e6:.1f} us")


@pytest.mark.gpu
def test_the_command(capsys):
    assert __main__.main(["--overheads", "--peers"]) == 0
    assert "from the disk cache" in capsys.readouterr().out
