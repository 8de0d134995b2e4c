"""The benchmark's cases, arithmetic and resilience. Nothing here judges a speed."""

import collections
import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import fp8gemm
from common import ODD_SCHEDULE, store_winner
from fp8gemm.bench import training
from fp8gemm.bench.__main__ import main
from fp8gemm.bench.contenders import Contender, contenders_for, stand_in_for
from fp8gemm.bench.floor import floor_seconds
from fp8gemm.bench.measure import Contest, Outcome
from fp8gemm.bench.models import draw_workloads
from fp8gemm.bench.report import Report, Result
from fp8gemm.bench.supervisor import Lost, StartError, prepare_in_parallel, supervise
from fp8gemm.bench.workloads import load_workloads, make_workload, select
from fp8gemm.testing import Case, CheckError, Output, kernel_of, run
from fp8gemm.testing.storage import all_bytes

WORKLOADS = load_workloads()
HEADER = "suite,layout,groups,m,n,k\n"


def run_bench(*arguments):
    command = [sys.executable, "-m", "fp8gemm.bench", *map(str, arguments)]
    folder = Path(fp8gemm.__file__).parent.parent
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_suites():
    assert collections.Counter(workload.suite for workload in WORKLOADS) == {
        **{"decode": 28, "mid": 12, "prefill": 7, "contiguous": 8},
        **{"offsets": 8, "masked": 10, "wgrad": 4, "per-row": 9, "per-tensor": 9},
    }


def test_offsets_do_the_work_of_their_padded_twins():
    twins = zip(select(WORKLOADS, ["offsets"]), select(WORKLOADS, ["contiguous"]), strict=True)
    for offsets, padded in twins:
        case = offsets.case
        assert offsets.peer_case == padded.case
        assert offsets.flops == padded.flops == 2 * case.m * case.n * case.k
        assert case.m < padded.case.m


def test_every_workload_has_a_schedule():
    for workload in WORKLOADS:
        assert "tile_m" in kernel_of(workload.case).schedule


def test_cublaslt_takes_only_dense_cases():
    for workload in WORKLOADS:
        names = [entry.name for entry in contenders_for(workload, ["deepgemm", "cublaslt"], [])]
        is_dense = workload.suite in ("decode", "mid", "prefill")
        if workload.suite.startswith("per-"):
            assert names == ["fp8gemm", "cublaslt"]
        else:
            assert names == ["fp8gemm", "deepgemm", "cublaslt"][: 2 + is_dense]


@pytest.mark.parametrize("layout", ["dense", "contiguous", "masked", "wgrad", "k_grouped"])
def test_the_stand_in_passes_the_checks_of_our_own_api(device, layout, monkeypatch):
    monkeypatch.setattr("fp8gemm.bench.workloads._MAX_M", 16)
    (contender,) = stand_in_for(make_workload("tiny", layout, 2, 9, 16, 128))
    assert Contest(device).check(contender) < 3e-3


def test_a_training_step_is_checked_before_it_is_timed(device, monkeypatch):
    monkeypatch.setattr(training, "Graph", lambda step, layers: step(*layers))
    monkeypatch.setattr(training, "take_turns", lambda graphs: {"fp8gemm": 2, "bf16": 3})
    assert training.measure(16, 24, 32, device) == (2, 3)
    monkeypatch.setattr(training.Fp8Linear, "forward", lambda self, x: 2 * x @ self.weight.T)
    with pytest.raises(CheckError, match="16x24x32 is wrong"):
        training.measure(16, 24, 32, device)


def test_a_wrong_result_is_not_timed(device):
    def all_but_the_last_row(case, inputs, out):
        run(case, inputs._replace(a=inputs.a[:-1], a_scales=inputs.a_scales[:-1]), out[:-1])

    case = Case(64, 136, 384)
    assert 1e-3 < Contest(device).check(Contender("fp8gemm", case, run)) < 2e-3
    with pytest.raises(CheckError, match="in rows 63 to 63"):
        Contest(device).check(Contender("fp8gemm", case, all_but_the_last_row))


def test_contenders_share_a_reference_but_not_a_verdict(device, monkeypatch):
    def with_a_stray_write(case, inputs, out):
        run(case, inputs, out)
        all_bytes(out)[0] = 0

    references, compute = [], Output.compute_reference
    monkeypatch.setattr(
        Output, "compute_reference", lambda *given: references.append(given[2]) or compute(*given)
    )
    case, contest = Case(24, 72, 384), Contest(device)
    for split_k in (1, 1, 3):
        schedule = {"tile_m": 64, "tile_n": 64, "stages": 3, "split_k": split_k}
        contest.check(Contender("given", case.but(schedule=schedule), run))
    with pytest.raises(CheckError, match="a guard band is wrong"):
        contest.check(Contender("given", case, with_a_stray_write))
    assert references == ["exact", "random"]


def test_floor():
    decode, prefill = select(WORKLOADS, ["decode/1x576x7168", "prefill/4096x4096x7168"])
    assert decode.bytes == 577 * 7168 + 4 * (1 + 5) * 56 + 2 * 576
    assert floor_seconds(decode, "NVIDIA H200") == pytest.approx(2.501e-6, 1e-3)
    assert floor_seconds(decode, "NVIDIA H100 80GB HBM3") == pytest.approx(2.929e-6, 1e-3)
    assert floor_seconds(prefill, "NVIDIA H200") == pytest.approx(156.7e-6, 1e-3)


def test_the_models_suite_follows_its_seed():
    drawn = draw_workloads(1)
    assert drawn == draw_workloads(1) != draw_workloads(2)
    assert len({workload.name for workload in drawn}) == 20
    assert {3, 48, 333, 2500} <= {workload.case.m for workload in drawn}
    assert all("tile_m" in kernel_of(workload.case).schedule for workload in drawn)


@pytest.fixture
def tiny_run(mock_gpu, monkeypatch, tmp_path):
    """Runs the benchmark in this process, on one small case. Returns the rows of its CSV."""

    def run_here(jobs, start, timeout):
        with start(jobs) as measure:
            yield from map(measure, jobs)

    def run_with(*options):
        cases, out = tmp_path / "cases.csv", tmp_path / "out.csv"
        cases.write_text(HEADER + "tiny,dense,1,8,64,256\n")
        assert main([*options, "--workloads", str(cases), "--csv", str(out), "--peers"]) == 0
        return list(csv.DictReader(out.read_text().splitlines()))

    monkeypatch.setattr("fp8gemm.bench.__main__.supervise", run_here)
    return run_with


def test_what_tuning_adds_and_batch_invariant_costs(tiny_run, mock_gpu, capsys):
    mock_gpu.update({"candidate 2": 8e-6, "batch_invariant": 11e-6})
    rows = tiny_run("--candidates", "2", "--batch-invariant")
    assert [(row["contender"], row["us"], bool(row["estimate_us"])) for row in rows] == [
        ("fp8gemm", "10.000", False),
        ("batch_invariant", "11.000", False),
        ("candidate", "10.000", True),
        ("candidate", "8.000", True),
    ]
    assert (rows[0]["floor_us"], rows[0]["over_floor"]) == ("1.554", "6.433")
    assert capsys.readouterr().out.splitlines()[-3:-1] == [
        "tiny: tuning gives 1.250 times the speed",
        "tiny: batch_invariant takes 1.100 times as long",
    ]


def test_the_stand_in_and_dependent_launch_have_rows_of_their_own(tiny_run, mock_gpu):
    mock_gpu.update({"stand_in": 12e-6, "dependent_launch": 9e-6})
    rows = tiny_run("--stand-in", "--dependent-launch")
    times = {row["contender"]: row["us"] for row in rows}
    assert times == {"fp8gemm": "10.000", "dependent_launch": "9.000", "stand_in": "12.000"}


def test_what_epilogues_cost(tiny_run, mock_gpu, capsys):
    mock_gpu["bias+gelu"] = 10.4e-6
    rows = tiny_run("--epilogues")
    assert (rows[2]["contender"], rows[2]["us"]) == ("bias+gelu", "10.400")
    assert "bias+relu +0.0%, bias+gelu +4.0%, bias+gelu_tanh +0.0%" in capsys.readouterr().out


def test_a_tuning_file_counts_only_if_it_is_named(tiny_run):
    path = fp8gemm.default_tuning_file()
    store_winner(path, Case(8, 64, 256), ODD_SCHEDULE)
    assert tiny_run()[0]["schedule"] != ODD_SCHEDULE
    assert tiny_run("--tuning-file", str(path))[0]["schedule"] == ODD_SCHEDULE


def test_a_negative_number_of_candidates(capsys):
    assert main(["--candidates=-1"]) == 2
    assert "--candidates takes a positive count" in capsys.readouterr().err


def test_report():
    def result(ours, deepgemm, cublaslt):
        times = {"fp8gemm": ours, "deepgemm": deepgemm, "cublaslt": cublaslt}
        outcomes = {name: Outcome(us * 1e-6) for name, us in times.items()}
        return Result(outcomes, {"card": "Some card"}, load_seconds=0.5)

    table, csv_file = io.StringIO(), io.StringIO()
    report = Report(table, csv_file, total=3)
    report.add(WORKLOADS[0], result(10, 20, 40))
    report.add(WORKLOADS[1], result(10, 80, 5))
    report.add(WORKLOADS[2], Result({"fp8gemm": Outcome(failure="it broke")}))
    report.finish()

    lines = table.getvalue().splitlines()
    ratios = "4.000", "1.414", "-", "-", "1.000"
    assert lines[-1].split() == ["decode", "2/3", "0.500", "-", "0.50", *ratios]
    assert "The floor of this card has not been measured." in lines
    assert "FAILED fp8gemm: it broke" in table.getvalue()
    assert report.failures == 1
    first = next(csv.DictReader(io.StringIO(csv_file.getvalue())))
    assert (first["us"], first["vs_faster"], first["card"]) == ("10.000", "2.0000", "Some card")


def test_any_failure_of_fp8gemms_own_making_counts():
    def failures(name, **fields):
        report = Report(io.StringIO(), io.StringIO(), total=1)
        outcomes = {"fp8gemm": Outcome(1e-6), name: Outcome(failure="wrong", **fields)}
        report.add(WORKLOADS[0], Result(outcomes))
        return report.failures

    assert failures("batch_invariant") == failures("candidate 1", estimate_us=1) == 1
    assert failures("bias+gelu") == 1
    assert failures(ODD_SCHEDULE) == failures("bias+gelu", refused=True) == 1
    assert failures("deepgemm") == failures(ODD_SCHEDULE, refused=True) == 0


def test_a_list_of_cases_that_lacks_a_column(tmp_path, capsys):
    (path := tmp_path / "cases.csv").write_text("suite,m\ntiny,1\n")
    assert main(["--list", "--workloads", str(path)]) == 2
    assert "needs the columns suite, layout" in capsys.readouterr().err


def test_preparing_outlasts_failures_and_hangs(tmp_path):
    def prepare(job):
        time.sleep(600 if job == "hang" else 0)
        (tmp_path / str(1 / job)).touch()

    prepare_in_parallel([0, 1, 2, "hang"], prepare, processes=2, timeout=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.5", "1.0"]


@contextlib.contextmanager
def _start(jobs):
    def work(job):
        if job == "die":
            os._exit(1)
        if job == "hang":
            time.sleep(600)
        return 1 / job

    yield work


def test_a_lost_job_does_not_stop_the_others():
    assert list(supervise([1, 0, 2, "die", 4], _start, timeout=600)) == [
        *(1, Lost("ZeroDivisionError: division by zero")),
        *(0.5, Lost("the process died"), 0.25),
    ]
    assert list(supervise(["hang"], _start, timeout=0.1)) == [Lost("no result after 0.1 s")]


def test_a_failed_start_stops_the_run():
    with pytest.raises(StartError, match="IndexError"):
        list(supervise([1, 2], lambda jobs: jobs[2], timeout=600))


def test_patterns(capsys):
    assert main(["--list", "wgrad/4x*", "*/128x64x2048x768"]) == 0
    assert capsys.readouterr().out.split() == [
        "contiguous/128x64x2048x768",
        "offsets/128x64x2048x768",
        "wgrad/4x4096x7168x8192",
        "moe/128x64x2048x768",
        "moe-mxfp4/128x64x2048x768",
    ]


def test_unknown_pattern(capsys):
    assert main(["prefil"]) == 2
    assert "'prefil' matches no suite or case" in capsys.readouterr().err


def test_unknown_layout(capsys, tmp_path):
    (path := tmp_path / "cases.csv").write_text(HEADER + "mine,sparse,2,8,8,8\n")
    assert main(["--workloads", str(path)]) == 2
    assert "mine/2x8x8x8 has the unknown layout 'sparse'" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_without_a_gpu(tmp_path):
    done = run_bench("decode", "--csv", tmp_path / "out.csv")
    assert done.returncode == 2
    assert "NoDeviceError" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.gpu
def test_a_whole_run(tmp_path):
    legal, illegal = ({"tile_m": 64, "tile_n": n, "stages": 4} for n in (64, 12))
    (schedules := tmp_path / "schedules.json").write_text(json.dumps({"decode": [legal, illegal]}))
    out = tmp_path / "out.csv"
    done = run_bench(
        "decode/1x576x*", "--peers", "cublaslt", "--schedules", schedules, "--csv", out
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rows = csv.DictReader(out.read_text().splitlines())
    assert [(row["contender"], bool(row["us"]), bool(row["failure"])) for row in rows] == [
        ("fp8gemm", True, False),
        ("given", True, False),
        ("given", False, True),
        ("cublaslt", True, False),
    ], done.stdout
