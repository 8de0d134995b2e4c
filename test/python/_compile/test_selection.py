"""Which kernel a call gets: by its M, its SM limit and the tuning file."""

import json
import re

import pytest
import torch

import fp8gemm
from common import E4M3, ODD_SCHEDULE, ONE_OF_EACH, store_winner
from fp8gemm._native import capi
from fp8gemm.testing import Case, grouped_case, kernel_of, run_and_check
from fp8gemm.testing.running import query_of

MAX_KERNELS = 20


def field(schedule: str, name: str) -> int:
    """One whose default is 1."""
    match = re.search(rf"\b{name} = (\d+)", schedule)
    return int(match[1]) if match else 1


def test_every_m_needs_one_table_and_few_kernels(compilations):
    n, k, most = 2112, 7168, 16384
    a, b = (torch.empty(rows, k, dtype=E4M3, device="meta") for rows in (most, n))
    a_scales, b_scales = (torch.empty(rows, k // 128, device="meta") for rows in (most, 17))
    kernels = {
        fp8gemm.explain(fp8gemm.matmul, a[:m], a_scales[:m], b, b_scales)
        for m in range(1, most + 1)
    }
    assert compilations == ["TABLE"]
    assert 1 < len(kernels) <= MAX_KERNELS
    assert all(".entry" in kernel.ptx for kernel in kernels)
    assert compilations.count("ARTIFACT") <= MAX_KERNELS


@pytest.mark.parametrize("m", [1, 8, 9, 333, 2500, 16384, 16385, 2**30])
def test_python_agrees_with_the_compiler(m):
    kernel = kernel_of(Case(m, 4096, 1024))
    ir = kernel._problem.to_ir(expected_m=m)
    assert capi.compile_ir(ir, capi.OutputKind.SCHEDULE).decode() == kernel.schedule + "\n"


@pytest.mark.parametrize(
    ("grouping", "options", "rows"),
    [("contiguous", {}, 192), ("offsets", {"alignment": 64}, 224), ("offsets", {}, 256)],
)
def test_padding_does_not_count_as_a_groups_rows(grouping, options, rows):
    query, m = query_of(grouped_case(grouping, [256] * 4, n=128, k=256, **options))
    assert m == rows
    static = (
        query.problem.to_ir().replace("tensor<?x", "tensor<1024x").replace("<?xi32", "<1024xi32")
    )
    assert json.loads(capi.compile_ir(static, capi.OutputKind.CANDIDATES))["m"] == rows


def test_an_entry_that_counts_padding_still_serves_its_call(tmp_path):
    case, file = grouped_case("contiguous", [256] * 4, n=2048, k=1024), tmp_path / "tuning.json"
    store_winner(file, case.but(expected_m=256), ODD_SCHEDULE)
    fp8gemm.use_tuning_file(file)
    assert kernel_of(case).schedule == kernel_of(case.but(expected_m=256)).schedule == ODD_SCHEDULE
    assert kernel_of(case.but(expected_m=128)).schedule != ODD_SCHEDULE


@pytest.mark.parametrize("size", ["m", "n", "k"])
def test_sizes_end_at_2_to_the_30(size):
    case = Case(16, 16, 16)
    assert "tile_m" in kernel_of(case.but(**{size: 2**30})).schedule
    with pytest.raises(fp8gemm.ArgumentError, match=r"M, N and K are at most 2\*\*30"):
        kernel_of(case.but(**{size: 2**30 + 1}))


def test_similar_token_counts_of_a_weight_gradient_share_a_table(compilations):
    for k in (3072, 3200, 4096):
        kernel_of(ONE_OF_EACH["k_grouped"].but(k=k))
    assert compilations == ["TABLE"]


@pytest.mark.parametrize("max_sms", [1, 3, 16])
@pytest.mark.parametrize("m", [1, 64, 4096])
def test_a_chosen_schedule_obeys_the_sm_limit(m, max_sms):
    schedule = kernel_of(Case(m, 576, 7168, max_sms=max_sms)).schedule
    cluster = [field(schedule, name) for name in ("cluster_m", "cluster_n", "split_k")]
    assert max(cluster) <= max_sms
    assert field(schedule, "ctas_per_sm") == 1


def test_a_given_schedule_that_breaks_the_sm_limit_is_refused():
    case = Case(1, 576, 7168, schedule="tile_m = 64, tile_n = 64, stages = 3, split_k = 4")
    with pytest.raises(fp8gemm.CompileError, match="cluster of 4 CTAs exceeds the SM limit of 3"):
        kernel_of(case.but(max_sms=3))


@pytest.mark.parametrize("m", [1, 16, 64, 333])
def test_batch_invariant_never_splits_k(m):
    assert field(kernel_of(Case(m, 576, 7168, batch_invariant=True)).schedule, "split_k") == 1


def test_a_tuned_entry_overrides_its_bucket_alone(device):
    case = Case(20, 72, 256)
    others = [case.but(m=16), case.but(m=25), case.but(n=80), case.but(out_dtype=torch.float32)]
    untuned = list(map(kernel_of, others))
    store_winner(path := fp8gemm.default_tuning_file(), case, ODD_SCHEDULE)
    fp8gemm.use_tuning_file(path)
    assert {kernel_of(case.but(m=m)).schedule for m in (17, 24)} == {ODD_SCHEDULE}
    assert list(map(kernel_of, others)) == untuned
    run_and_check(case, device)

    fp8gemm.use_tuning_file(None)
    assert kernel_of(case).schedule != ODD_SCHEDULE


def test_the_default_tuning_file(monkeypatch, tmp_path):
    assert fp8gemm.default_tuning_file() == tmp_path / "cache" / "tuning.json"
    monkeypatch.delenv("FP8GEMM_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert fp8gemm.default_tuning_file() == tmp_path / "fp8gemm" / "tuning.json"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert fp8gemm.default_tuning_file() == tmp_path / ".cache" / "fp8gemm" / "tuning.json"


@pytest.mark.parametrize("named", [False, True])
def test_a_relative_tuning_file_outlasts_a_change_of_directory(monkeypatch, tmp_path, named):
    case = Case(20, 72, 256)
    monkeypatch.chdir(tmp_path)
    if named:
        fp8gemm.use_tuning_file("relative/tuning.json")
    else:
        monkeypatch.setenv("FP8GEMM_CACHE_DIR", "relative")
        assert fp8gemm.default_tuning_file() == tmp_path / "relative/tuning.json"
    store_winner(tmp_path / "relative/tuning.json", case, ODD_SCHEDULE)
    monkeypatch.chdir(tmp_path / "relative")
    assert kernel_of(case).schedule == ODD_SCHEDULE


def test_a_named_tuning_file_must_exist(tmp_path):
    fp8gemm.use_tuning_file(tmp_path / "absent.json")
    with pytest.raises(fp8gemm.CompileError, match=r"absent\.json cannot be read"):
        kernel_of(Case(20, 72, 256))


def test_a_stale_entry_fails_only_its_own_problem(capfd):
    case = Case(20, 72, 256)
    store_winner(fp8gemm.default_tuning_file(), case, "#fp8gemm.schedule<wings = 2>")
    with pytest.raises(fp8gemm.CompileError, match=r"(?s)no longer fits.*tune that problem again"):
        kernel_of(case)
    assert "tile_m" in kernel_of(case.but(n=80)).schedule
    assert capfd.readouterr().err == ""


def test_an_artifact_for_every_m_holds_the_kernels_of_the_table():
    ir = kernel_of(Case(1, 256, 256))._problem.to_ir()
    table, plan = (
        json.loads(capi.compile_ir(ir, kind))
        for kind in (capi.OutputKind.TABLE, capi.OutputKind.PLAN)
    )
    schedules = list(dict.fromkeys(entry["schedule"] for entry in table))
    assert [launch["schedule"] for launch in plan["launches"]] == schedules
    assert len(schedules) <= MAX_KERNELS
