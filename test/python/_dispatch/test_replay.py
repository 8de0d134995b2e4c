"""The native replay of plans must do just what Python would have done."""

import gc
import sys
import weakref

import pytest
import torch

import fp8gemm
from common import E4M3, same_bits
from fp8gemm._compile.selection import select_kernel
from fp8gemm._dispatch import replay
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm.bench.moe_layers import Layer
from fp8gemm.nn import convert
from fp8gemm.testing import (
    Case,
    FusedCall,
    Fusion,
    Output,
    grouped_case,
    make_inputs,
    reference_quantize,
    run,
    run_and_check,
)
from fp8gemm.testing.inputs import allocate_inputs

pytestmark = pytest.mark.skipif(
    not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"), reason="needs a later PyTorch"
)

CASE = Case(20, 32, 256)
# With a given schedule, one kernel serves every M.
FIXED = {"schedule": {"tile_m": 64, "tile_n": 128, "stages": 2}}


@pytest.fixture
def python_runs(monkeypatch):
    """The plans that Python itself has run."""
    plans, run_plan = [], Plan.run
    monkeypatch.setattr(Plan, "run", lambda p, *rest: plans.append(p) or run_plan(p, *rest))
    return plans


def test_the_extension_is_there():
    assert replay.extension()


def test_a_converted_layers_weight_is_replayed(device, python_runs):
    convert(model := torch.nn.Sequential(torch.nn.Linear(256, 32, device=device)), frozen=True)
    a = reference_quantize(torch.randn(20, 256, device=device), "1x128")
    first = fp8gemm.matmul(*a, model[0].weight, model[0].weight_scale_inv)
    python_runs.clear()
    assert same_bits(fp8gemm.matmul(*a, model[0].weight, model[0].weight_scale_inv), first)
    assert not python_runs


@pytest.mark.parametrize("grouping", [None, "contiguous", "offsets"])
@pytest.mark.parametrize("allocates", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3], ids=["bf16", "fp8"])
def test_one_plan_serves_every_m(device, python_runs, dtype, allocates, grouping):
    fusion = Fusion("shared", "shared", "swiglu", row_weights=True, residual=True)
    for m in (20, 2, 67, 20):
        case = grouped_case(grouping, [m], n=64, k=256) if grouping else Case(m, 64, 256)
        call = FusedCall(case.but(out_dtype=dtype, **FIXED), fusion, device, seed=m)
        if not allocates:
            call.run()
        elif call.scales:
            data, scales = call.run(out=None)
            assert scales.stride() == (1, -(-m // 4) * 4)
            call.output.tensor.copy_(data)
            call.scales.tensor.copy_(scales)
        else:
            call.output.tensor.copy_(call.run(out=None))
        call.check()
    assert len(python_runs) == 1


def test_one_plan_serves_every_number_of_tokens_with_heads(device, python_runs):
    fusion = Fusion("per_group", "per_group")
    for m in (20, 2, 67, 20):
        case = Case(m, 64, 256, "batched", 3, a_storage="interleaved", **FIXED)
        call = FusedCall(case, fusion, device, seed=m)
        call.output.tensor.copy_(call.run(out=None))
        call.check()
    assert len(python_runs) == 1


@pytest.mark.usefixtures("guarded_workspaces")
@pytest.mark.parametrize("allocates", [False, True])
def test_an_expert_layer_is_replayed_with_its_workspace(device, python_runs, allocates):
    inputs = Layer(2, 5, 128, 128, top_k=2).make_inputs(device)
    bias, outs = torch.ones(2, 256, device=device), [torch.empty_like(inputs.x) for _ in range(2)]
    first, second = (fp8gemm.moe(*inputs, w1_bias=bias, out=None if allocates else x) for x in outs)
    assert first.isfinite().all()
    assert same_bits(first, second)
    assert len(python_runs) == 1


@pytest.mark.parametrize("scaling", ["1x128", "128x128", "row", "tensor"])
def test_one_plan_quantizes_every_m(device, python_runs, scaling):
    x = torch.randn(150, 200, generator=torch.Generator().manual_seed(0)).to(device)
    for m in (5, 150, 2):
        expected = reference_quantize(x[:m], scaling)
        given = tuple(map(torch.empty_like, fp8gemm.quantize(x[:m], scaling)))
        for data, scales in (fp8gemm.quantize(x[:m], scaling, out=out) for out in (None, given)):
            assert torch.equal(data.float(), expected[0].float())
            assert torch.equal(scales, expected[1])
    assert len(python_runs) == 2
    with pytest.raises(fp8gemm.ArgumentError, match="out must be a pair"):
        fp8gemm.quantize(x[:3], scaling, out=given)


def test_one_plan_serves_every_alpha(device, python_runs):
    inputs = make_inputs(CASE, "exact", device)
    results = [run(CASE, inputs, alpha=alpha) / alpha for alpha in (2, 0.25, 2)]
    assert all(same_bits(result, results[0]) for result in results)
    assert len(python_runs) == 1


def test_a_transposing_plan_serves_its_own_m(device, python_runs):
    x = torch.ones(9, 32, device=device)
    for m in (5, 9, 5):
        assert fp8gemm.quantize(x[:m], transpose=True)[0].shape == (32, m)
    assert len(python_runs) == 2


@pytest.mark.parametrize("grouping", [None, "offsets"])
def test_a_plan_serves_just_the_m_of_its_kernel(grouping):
    def plan_for(m):
        case = grouped_case(grouping, [m, 0, 0], n=576, k=7168) if grouping else Case(m, 576, 7168)
        return find_plans(lambda: run(case, allocate_inputs(case, torch.device("meta"))))[0]

    m, count = 2, 0
    while m <= 2**30:
        first = plan_for(m)
        rows = first.rows()
        assert rows[0] == m
        assert select_kernel(*plan_for(rows[-1]).matmuls[0]) == first.launches[0].kernel
        m, count = rows.stop, count + 1
    assert count > 3
    assert plan_for(1).rows() == range(1, 2)


def test_scalings_that_share_a_signature(device):
    for m, scaling in [(200, "128x128"), (200, "1x128"), (1, "1x128"), (9, "128x128")] * 2:
        case = CASE.but(m=m, a_scaling=scaling, **FIXED)
        inputs, output = make_inputs(case, "exact", device), Output(case, device)
        run(case, inputs, output.tensor, a_scaling=None)
        output.check(inputs, "exact")


def test_a_view_of_the_scales_does_not_outlive_its_strides(device, python_runs):
    for m, storage in [(20, "dense"), (20, "spread"), (21, "dense"), (20, "dense")]:
        case = CASE.but(m=m, a_scaling="row", scale_storage=storage, **FIXED)
        inputs, output = make_inputs(case, "exact", device), Output(case, device)
        run(case, inputs._replace(a_scales=inputs.a_scales[:, 0]), output.tensor)
        output.check(inputs, "exact")
    assert len(python_runs) == 3


def test_misfits_are_still_refused_in_pythons_words(device):
    case = CASE.but(**FIXED)
    inputs, columns = make_inputs(case, "exact", device), torch.empty(1000, device=device)

    def multiply(m=8, scales=8, out=8):
        part = inputs._replace(a=inputs.a[:m], a_scales=inputs.a_scales[:scales])
        run(case, part, columns.as_strided((out, 32), (1, 8)), out_dtype=None)

    multiply()
    for sizes, message in [
        ({"scales": 7}, "a_scales has shape"),
        ({"out": 7}, "out has shape"),
        ({"m": 9, "scales": 9, "out": 9}, "its elements may share memory"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            multiply(**sizes)


def test_overlap_that_only_more_rows_bring_about(device):
    inputs, memory = make_inputs(CASE, "exact", device), torch.zeros(2000, device=device).bfloat16()
    scales = memory[320:400].view(torch.float32).view(20, 2)

    def multiply(m):
        out = memory[: m * 32].view(m, 32)
        fp8gemm.matmul(inputs.a[:m], scales[:m], *inputs[2:4], out=out, **FIXED)

    multiply(10)
    with pytest.raises(fp8gemm.ArgumentError, match="out overlaps a_scales"):
        multiply(11)


def test_parameters_and_a_residual_in_place(device, python_runs):
    a, a_scales, b, b_scales, _ = make_inputs(CASE, "exact", device)
    weights = [torch.nn.Parameter(tensor) for tensor in (b, b_scales)]
    total = torch.zeros(20, 32, device=device)
    for _ in range(3):
        assert fp8gemm.matmul(a, a_scales, *weights, residual=total, out=total) is total
    assert len(python_runs) == 1
    assert torch.equal(total, 3 * fp8gemm.matmul(a, a_scales, b, b_scales, out_dtype=total.dtype))


@pytest.mark.emulator
def test_the_emulators_settings_still_count(device, python_runs, monkeypatch):
    inputs = make_inputs(CASE, "exact", device)
    for seed in (1, 1, 2, 2):
        fp8gemm.configure_emulator(seed=seed)
        run(CASE, inputs)
    assert len(python_runs) == 2
    monkeypatch.delenv("FP8GEMM_DEVICE")
    with pytest.raises(fp8gemm.ArgumentError, match="set FP8GEMM_DEVICE=emulator"):
        run(CASE, inputs)


def test_explain_launches_nothing(device):
    inputs = make_inputs(CASE, "exact", device)
    run(CASE, inputs)
    assert isinstance(fp8gemm.explain(run, CASE, inputs), fp8gemm.Kernel)


def test_no_reference_leaks(device):
    inputs, out = make_inputs(CASE, "exact", device), Output(CASE, device).tensor
    first, before = run(CASE, inputs), [sys.getrefcount(x) for x in (inputs.a, out)]
    for _ in range(3):
        run(CASE, inputs, out)
        result = run(CASE, inputs)
    assert same_bits(result, first)
    result = weakref.ref(result)
    gc.collect()
    assert result() is None
    assert [sys.getrefcount(x) for x in (inputs.a, out)] == before


def test_declining_a_call_takes_a_reference_to_none():
    """Before Python 3.12, None is freed once its count has drained."""
    extension, not_tensors = replay.extension(), (1,)
    before = sys.getrefcount(None)
    for _ in range(1000):
        assert extension.sign(b"", not_tensors) is extension.replay({}, b"", not_tensors) is None
    assert abs(sys.getrefcount(None) - before) < 100


def test_python_alone_does_the_same(device, python_runs, monkeypatch):
    monkeypatch.setattr(replay, "extension", lambda: None)
    run_and_check(CASE, device)
    assert len(python_runs) == 2
