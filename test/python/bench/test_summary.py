"""The tables and the chart that are made from the benchmark's CSV."""

import io
from xml.etree import ElementTree

import pytest

from fp8gemm.bench.measure import Outcome
from fp8gemm.bench.moe_layers import LAYERS
from fp8gemm.bench.report import Report, Result
from fp8gemm.bench.summary import main
from fp8gemm.bench.workloads import load_workloads

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def results(tmp_path):
    """A win and a loss by a factor of two, and a failure."""

    def outcomes(deepgemm):
        return {
            "fp8gemm": Outcome(10e-6),
            "deepgemm": Outcome(deepgemm),
            "batch_invariant": Outcome(15e-6),
            "candidate 1": Outcome(8e-6, estimate_us=1),
            "candidate 2": Outcome(9e-6, estimate_us=2),
        }

    cases = [outcomes(20e-6), outcomes(5e-6), {"fp8gemm": Outcome(failure="it broke")}]
    with (path := tmp_path / "results.csv").open("w", newline="") as file:
        report = Report(io.StringIO(), file, len(cases))
        for workload, case in zip(load_workloads(), cases, strict=False):
            report.add(workload, Result(case, {"card": "NVIDIA H200"}))
    return str(path)


def test_tables(results, capsys):
    assert main([results]) == 0
    text = capsys.readouterr().out
    assert "1.55 us + max(bytes / 4.35 TB/s, flops / 1,550 TFLOPS)" in text
    assert [line for line in text.splitlines() if line[:3] in ("| d", "| 1")] == [
        "| decode | 3 | 1 | 1.000 | **0.500** | 2.000 | 1 | 2.818 | 2.818 | 1.250 | 1.500 |",
        "| 1x2112x7168 | 10.00 | 20.00 | 2.000 | 1.99 |",
        "| 1x576x7168 | 10.00 | 5.00 | **0.500** | 4.00 |",
        "| 1x24576x1536 | **failed** | - | - | - |",
    ]


def test_a_mean_against_each_of_several_peers(tmp_path, capsys):
    with (path := tmp_path / "results.csv").open("w", newline="") as file:
        report = Report(io.StringIO(), file, 2)
        for layer, deepgemm, vllm in ((LAYERS[0], 20, 40), (LAYERS[1], 80, 10)):
            times = {"fp8gemm": 10, "deepgemm": deepgemm, "vllm": vllm}
            report.add(layer, Result({name: Outcome(us * 1e-6) for name, us in times.items()}))
    assert main([str(path)]) == 0
    text = capsys.readouterr().out
    assert "| Ratio | Against deepgemm | Against vllm |" in text
    assert "| moe | 2 | 1.414 | 4.000 | 2.000 |" in text


def test_a_loss_is_drawn_as_large_as_a_win(results, tmp_path):
    assert main([results, "--svg", str(tmp_path / "chart.svg")]) == 0
    chart = ElementTree.parse(tmp_path / "chart.svg")
    win, loss = (bar for bar in chart.iter(f"{SVG}rect") if bar.get("height") == "10")
    assert win.get("width") == loss.get("width")
    assert float(loss.get("x")) + float(loss.get("width")) == float(win.get("x"))
    assert {"2.00", "0.50", "failed"} <= {text.text for text in chart.iter(f"{SVG}text")}


def test_another_kind_of_csv(tmp_path, capsys):
    (path := tmp_path / "other.csv").write_text("a,b\n1,2\n")
    assert main([str(path)]) == 2
    assert "holds no results of python -m fp8gemm.bench" in capsys.readouterr().err
