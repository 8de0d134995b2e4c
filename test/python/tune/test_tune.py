"""The tuner and its file. Results are really checked, but the times are made up."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fp8gemm
from common import ODD_SCHEDULE, store_winner
from fp8gemm._compile.selection import rank_schedules
from fp8gemm._compile.tuning import read_entries, store_entry
from fp8gemm.testing import Case, kernel_of, run
from fp8gemm.testing.running import query_of
from fp8gemm.tune import ExpertCase, tune
from fp8gemm.tune.__main__ import main

CASE = Case(20, 72, 256)


def rival_of(case):
    """A candidate, among the best two, that the model does not choose."""
    schedules = [c.schedule for c in rank_schedules(*query_of(case), 2).candidates]
    return next(schedule for schedule in schedules if schedule != kernel_of(case).schedule)


def test_candidates_come_fastest_first():
    everything, best = (rank_schedules(*query_of(CASE), count) for count in (None, 3))
    estimates = [candidate.us for candidate in everything.candidates]
    assert estimates == sorted(estimates)
    assert best == everything._replace(candidates=everything.candidates[:3])
    assert (best.m, best.bucket) == (20, (17, 24))


def test_the_winner_is_stored_and_used_at_once(mock_gpu):
    rival, lines = rival_of(CASE), []
    mock_gpu[rival] = 8e-6
    assert tune([CASE], top=2, progress=lines.append) == [(CASE, rival, 8e-6, 10e-6)]
    assert kernel_of(CASE).schedule == rival
    assert lines[0].startswith("[1/1] M = 20, dense n=72 k=256")
    assert lines[1] == f"  8.00 us, 1.250 times the speed of the model's choice: {rival}"
    (entry,) = read_entries(fp8gemm.default_tuning_file())
    assert (entry["m"], entry["us"], entry["card"]) == (20, 8, "NVIDIA H200")


@pytest.mark.parametrize("tokens", [2, 70], ids=["direct", "sorted"])
def test_both_matmuls_of_an_expert_layer(mock_gpu, tokens):
    case = ExpertCase(2, tokens, 512, 256, top_k=2, max_sms=8)

    def schedules():
        inputs = case.make_inputs(torch.device("meta"))
        return fp8gemm.explain(fp8gemm.moe, *inputs, max_sms=8).schedule.splitlines()

    untuned = schedules()
    mock_gpu.update(dict.fromkeys(untuned, 20e-6))
    winners = [winner.schedule for winner in tune([case], top=3)]
    assert schedules() == winners
    assert not {*winners} & {*untuned}


def test_noise_does_not_unseat_the_models_choice(mock_gpu):
    choice = kernel_of(CASE).schedule
    mock_gpu[rival_of(CASE)] = 9.99e-6
    assert tune([CASE], top=2)[0].schedule == choice


def test_a_wrong_result_cannot_win(mock_gpu, monkeypatch):
    rival, lines = rival_of(CASE), []
    mock_gpu[rival] = 1e-6
    monkeypatch.setattr(
        "fp8gemm.tune._races.run", lambda case, *rest: case.schedule == rival or run(case, *rest)
    )
    assert tune([CASE], top=2, progress=lines.append)[0].schedule != rival
    assert lines[1].startswith(f"  FAILED {rival}: CheckError")

    monkeypatch.setattr("fp8gemm.tune._races.run", lambda *_: None)
    with pytest.raises(fp8gemm.TuningError, match="no schedule ran correctly"):
        tune([CASE], top=1)


def test_tuning_replaces_its_bucket_and_keeps_the_rest(mock_gpu):
    path = fp8gemm.default_tuning_file()
    store_winner(path, CASE.but(m=17), "#fp8gemm.schedule<stale = 1>")
    store_winner(path, CASE.but(m=100), ODD_SCHEDULE)
    (winner,) = tune([CASE], top=1)
    stored = [(entry["m"], entry["schedule"]) for entry in read_entries(path)]
    assert stored == [(20, winner.schedule), (100, ODD_SCHEDULE)]


def test_concurrent_tuners_lose_no_entry(tmp_path):
    def store(m):
        store_entry(tmp_path / "file.json", {"problem": "p", "m": m, "schedule": ""}, (m, m))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store, range(1, 33)))
    assert [entry["m"] for entry in read_entries(tmp_path / "file.json")] == list(range(1, 33))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "fp8gemm-tu', "is damaged"),
        ('{"format": "fp8gemm-tuning", "version": 1, "entries": [{}]}', "is damaged"),
        ('{"format": "fp8gemm-artifact"}', "lacks the format 'fp8gemm-tuning'"),
        ('{"format": "fp8gemm-tuning", "version": 2}', "has version 2, but this release writes 1"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_alone(tmp_path, text, message):
    (path := tmp_path / "file.json").write_text(text)
    with pytest.raises(fp8gemm.TuningError, match=message):
        tune([CASE], path=path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ["1,20x72x256", "--out-dtype", "float32", "--max-sms", "2"],
            [
                ("dense n=72 k=256 a=f8E4M3FN/1x128 b=f8E4M3FN/128x128 d=f32 sms=2", m)
                for m in (1, 20)
            ],
        ),
        (
            ["4x64x256", "--b-format", "int4", "--b-scale-dtype", "bfloat16"],
            [("dense n=64 k=256 a=f8E4M3FN/1x128 b=int4/1x32/bf16 d=bf16", 4)],
        ),
        (
            ["2x9x72x256", "--layout", "offsets", "--b-scaling", "row"],
            [
                (
                    "offsets g=2 n=72 k=256 a=f8E4M3FN/1x128 b=f8E4M3FN/row d=bf16",
                    pytest.approx(9, 0.3),
                )
            ],
        ),
    ],
)
def test_the_command(mock_gpu, tmp_path, arguments, expected):
    assert main([*arguments, "--top", "1", "--file", str(tmp_path / "file.json")]) == 0
    document = json.loads((tmp_path / "file.json").read_text())
    assert [(entry["problem"], entry["m"]) for entry in document["entries"]] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["16x0x256"], "'16x0x256' is not MxNxK"),
        (["16x72x256", "--layout", "masked"], "is not GxMxNxK, as the layout 'masked' needs"),
        (["8x1x256x128", "--layout", "moe", "--top-k", "9"], "top_k is 9, but there are 8"),
        (["8x1x256x128", "--layout", "moe", "--b-scaling", "row"], "--b-scaling does not apply"),
        (["16x72x256", "--top-k", "2"], "--top-k does not apply to the layout 'dense'"),
        (["16x72x256", "--top=-1"], "top is -1; pass a positive count"),
    ],
)
def test_bad_arguments(capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_without_a_gpu():
    with pytest.raises(fp8gemm.NoDeviceError):
        tune([CASE])


@pytest.mark.gpu
def test_on_a_gpu():
    case = Case(16, 576, 7168)
    (winner,) = tune([case], top=4)
    assert 1e-6 < winner.seconds <= winner.untuned_seconds
    assert kernel_of(case).schedule == winner.schedule
