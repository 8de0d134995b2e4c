"""The survey of timings, and the card that schedules are chosen for. The times are made up."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from fp8gemm._compile.selection import rank_schedules
from fp8gemm._compile.tuning import read_entries, store_entry
from fp8gemm._dispatch.operation import forget_choices
from fp8gemm.bench.moe_layers import Layer
from fp8gemm.bench.workloads import make_workload
from fp8gemm.testing import Case, kernel_of
from fp8gemm.testing.running import query_of
from fp8gemm.tune import survey

FIT = Path(__file__).parents[3] / "build/bin/fp8-fit"


@pytest.fixture
def surveyed(device, monkeypatch, tmp_path):
    def time(launch, rotation):
        launch(rotation[0])
        return 5e-6

    shapes = [make_workload("tiny", "dense", 1, 8, 64, 256)]
    monkeypatch.setattr(survey.workloads, "load_workloads", lambda _: shapes)
    monkeypatch.setattr(survey, "LAYERS", [Layer(4, 1, 128, 128, top_k=2)])
    monkeypatch.setattr(survey, "open_gpu", lambda: contextlib.nullcontext((device, "A card")))
    monkeypatch.setattr(survey, "weight_rotation", lambda inputs: [inputs])
    monkeypatch.setattr(survey, "time_briefly", time)
    file = tmp_path / "survey.jsonl"
    assert survey.main([str(file), "tiny", "--top", "3", "--max-sms", "78"]) == 0
    assert survey.main([str(file), "tiny", "--top", "1", "--format", "mxfp4", "--held-out"]) == 0
    assert survey.main([str(file), "moe", "--top", "1"]) == 0
    return file


def test_each_run_adds_its_shapes(surveyed):
    limited, packed, up, down = map(json.loads, surveyed.read_text().splitlines())
    assert (up["name"], up["matmul"], down["matmul"]) == ("moe/4x1x128x128", 0, 1)
    assert (limited["name"], limited["sm_limit"], limited["held_out"]) == (
        "tiny/8x64x256",
        78,
        False,
    )
    assert len(limited["us"]) >= 3
    assert set(limited["us"].values()) == {5}
    assert packed["held_out"]
    assert "packed<mxfp4" in packed["ir"]


@pytest.mark.skipif(not FIT.exists(), reason="fp8-fit is only in a build of the sources")
def test_fp8_fit_reads_it(surveyed):
    report = subprocess.run([FIT, surveyed], capture_output=True, text=True, check=True).stdout
    assert "A card, tiny, 78 SMs" in report
    assert "A card, mxfp4, held out" in report
    assert re.search(r"A card, moe +2 shapes", report)


def test_schedules_follow_the_card(monkeypatch):
    case, schedules = Case(512, 2112, 7168), set()
    for sms in (132, 78):
        monkeypatch.setenv("FP8GEMM_TARGET", f"sm_90a,sm_count={sms},bandwidth=3300")
        ranking = rank_schedules(*query_of(case), 1)
        assert (ranking.sm_count, ranking.bandwidth) == (sms, 3300)
        schedules.add(kernel_of(case).schedule)
    forget_choices()
    assert len(schedules) == 2


def test_a_tuning_file_keeps_cards_apart(tmp_path):
    file = tmp_path / "tuning.json"
    for sms, schedule in ((132, "old"), (78, "other"), (132, "new")):
        entry = {"problem": "p", "m": 4, "schedule": schedule, "sm_count": sms, "bandwidth": 4000}
        store_entry(file, entry, (1, 8))
    assert {x["sm_count"]: x["schedule"] for x in read_entries(file)} == {132: "new", 78: "other"}
