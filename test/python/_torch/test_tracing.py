"""The public functions under torch.compile and torch.export."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    create_selective_checkpoint_contexts,
)
from torch.utils.flop_counter import FlopCounterMode

import fp8gemm
from common import E4M3, ONE_OF_EACH
from fp8gemm.bench.moe_layers import Layer
from fp8gemm.testing import Case, Output, make_inputs, run


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_stride=True)


def through_the_compiler(compile_, function, *arguments):
    assert_same(compile_(function)(*arguments), function(*arguments))


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_grouping(device, compile_, name):
    case = ONE_OF_EACH[name].but(out_dtype=torch.float16)
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    compile_(run)(case, inputs, output.tensor)
    output.check(inputs, "exact")
    through_the_compiler(compile_, lambda: run(case, inputs))


def test_keywords_in_all_their_forms(device, compile_):
    a, a_scales, b, b_scales, _ = make_inputs(Case(20, 64, 256), "random", device)
    schedule = {"tile_m": 64, "tile_n": 32, "stages": 3, "split_k": 2}

    def function():
        first = fp8gemm.matmul(a, a_scales, b, b_scales, out_dtype="float32", schedule=schedule)
        twice = first + 1
        fp8gemm.matmul(a, b=b, a_scales=a_scales, b_scales=b_scales, out=twice, accumulate=True)
        return first, twice

    through_the_compiler(compile_, function)


def test_epilogues_and_an_fp8_result(device, compile_):
    a, a_scales, b, b_scales, _ = make_inputs(Case(21, 272, 256), "random", device)
    bias = torch.randn(272, device=device, requires_grad=True)

    def function(alpha):
        fused = {"alpha": alpha, "bias": bias, "activation": "swiglu", "clamp": 7}
        first = fp8gemm.matmul(a, a_scales, b, b_scales, out_dtype=E4M3, **fused)
        second = torch.empty_like(first[0]), torch.empty_like(first[1])
        fp8gemm.matmul(a, a_scales, b, b_scales, out=second, **fused)
        residual = first[0].bfloat16()
        fp8gemm.matmul(a, a_scales, b, b_scales, out=residual, residual=residual, **fused)
        return first, second, residual

    for alpha in (0.5, 0.25, torch.tensor(2.0, device=device)):
        through_the_compiler(compile_, function, alpha)


def test_one_graph_serves_every_m(device, compile_):
    def function(a, a_scales, b, b_scales, ends):
        return fp8gemm.grouped_matmul(
            a, a_scales, b, b_scales, ends, grouping="offsets", expected_m=a.shape[0] // 2
        )

    compiled = compile_(function, dynamic=True)
    for m in (5, 33, 130):
        case = Case(m, 64, 256, "offsets", 3, (2, 2, m), scale_storage="dense")
        inputs = make_inputs(case, "random", device)
        assert_same(compiled(*inputs), function(*inputs))
        torch.compiler.set_stance("fail_on_recompile")


def test_a_bad_argument_is_named(device, compile_):
    a, a_scales, b, b_scales, _ = make_inputs(Case(20, 64, 256), "random", device)
    with pytest.raises(fp8gemm.ArgumentError, match="a_scales has shape"):
        compile_(fp8gemm.matmul)(a, a_scales[:5], b, b_scales)


def test_what_is_refused_while_tracing(device):
    x = torch.ones(4, 128, device=device)
    data, scales = fp8gemm.quantize(x)

    def trace(**keywords):
        make_fx(lambda x: fp8gemm.quantize(x, **keywords))(x)

    for keywords, message in [
        ({"out": (data, scales.requires_grad_())}, "out_scales requires grad"),
        ({"colour": 1}, "quantize has no keyword 'colour'"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            trace(**keywords)


@pytest.mark.parametrize("scaling", ["1x128", "128x128", "row", "tensor"])
def test_quantize(device, compile_, scaling):
    def function(x, rows):
        gathered = fp8gemm.quantize(x[0], scaling, transpose=True, gather=rows, min_amax=1e-4)
        return fp8gemm.quantize(x, scaling, dtype="float8_e5m2"), gathered

    compiled = compile_(function, dynamic=True)
    for m in (130, 261):
        x, rows = torch.randn(2, m, 136, device=device), torch.arange(m + 5, device=device).int()
        assert_same(compiled(x, rows), function(x, rows))
        torch.compiler.set_stance("fail_on_recompile")


def test_m_may_depend_on_data(device, compile_):
    weight = fp8gemm.quantize(torch.randn(64, 136, device=device), "128x128")

    def function(x):
        return fp8gemm.matmul(*fp8gemm.quantize(x[x[:, 0] > 0]), *weight)

    for x in (torch.randn(20, 136, device=device), torch.zeros(20, 136, device=device)):
        through_the_compiler(compile_, function, x)


def test_moe(device, compile_):
    def function(x, *others):
        y = fp8gemm.moe(x, *others, first_expert=1)
        return fp8gemm.moe(y, *others, out=y, clamp=7.0)

    through_the_compiler(compile_, function, *Layer(2, 5, 128, 128, top_k=2).make_inputs(device))


def test_moe_with_every_tensor(device, compile_):
    def function(x, *others):
        bias, expert_map = x[:2], torch.tensor([1, 0], device=x.device)
        options = {"w1_bias": bias.repeat(1, 2), "w2_bias": bias, "expert_map": expert_map}
        options |= {"activation": "geglu", "weights_on_input": True, "addend": x}
        return [
            fp8gemm.moe(fp8gemm.quantize(x), *others, out_dtype=dtype, **options)
            for dtype in (None, torch.float32)
        ]

    through_the_compiler(compile_, function, *Layer(2, 5, 128, 128, top_k=2).make_inputs(device))


def test_moe_keeps_the_positions_that_graphs_of_release_0_1_use():
    importlib.import_module("fp8gemm.torch_ops")
    names = " ".join(x.name for x in torch.ops.fp8gemm.moe.default._schema.arguments)
    assert names.startswith(
        "x topk_ids topk_weights w1 w1_scales w2 w2_scales first_expert clamp expected_m "
        "batch_invariant max_sms dependent_launch w1_scaling "
    )


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("name", ["matmul", "grouped_matmul", "quantize", "moe"])
def test_opcheck(device, monkeypatch, name, writes):
    # It looks for mutations with allclose, which PyTorch lacks for FP8.
    allclose = torch.allclose
    monkeypatch.setattr(torch, "allclose", lambda x, y, **k: allclose(x.float(), y.float(), **k))
    importlib.import_module("fp8gemm.torch_ops")
    x, *_, w2, w2_scales = layer = Layer(2, 5, 128, 128, top_k=2).make_inputs(device)
    a, ends = fp8gemm.quantize(x), torch.tensor([2, 5], dtype=torch.int32, device=device)
    arguments = {
        "matmul": (*a, w2[0], w2_scales[0]),
        "grouped_matmul": (*a, w2, w2_scales, ends, "offsets"),
        "quantize": (x,),
        "moe": tuple(layer),
    }[name]
    if writes:
        out = [torch.zeros_like(y) for y in getattr(torch.ops.fp8gemm, name)(*arguments)]
        name, arguments = f"{name}_out", (out, *arguments)
    torch.library.opcheck(getattr(torch.ops.fp8gemm, name).default, arguments)


@pytest.mark.parametrize(
    "options", [{}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}], ids=str
)
def test_make_fx_records_the_calls(device, options):
    def function(x):
        a = fp8gemm.quantize(x)
        return fp8gemm.matmul(*a, *a, b_scaling="1x128", out=x.new_empty(8, 8))

    first, second = torch.randn(2, 8, 128, device=device)
    assert_same(make_fx(function, **options)(first)(second), function(second))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no jit.trace")
def test_jit_trace_is_refused(device):
    with pytest.raises(fp8gemm.ArgumentError, match=r"cannot record fp8gemm\.quantize"):
        torch.jit.trace(lambda x: fp8gemm.quantize(x)[1], torch.ones(8, 128, device=device))


@pytest.mark.emulator
@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs g++ on the CPU")
def test_another_process_registers_the_ops_and_runs_inductors_code(device, tmp_path):
    def function(x):
        return fp8gemm.quantize(x)[1]

    _, (code,) = run_and_get_code(torch.compile(function, fullgraph=True), torch.ones(8, 128))
    torch.compiler.reset()
    assert "torch.ops.fp8gemm.quantize" in code
    (tmp_path / "cached.py").write_text(code)
    script = f"""
import runpy, torch, fp8gemm.torch_ops
for name in ("matmul", "grouped_matmul", "quantize", "moe"):
    getattr(torch.ops.fp8gemm, name), getattr(torch.ops.fp8gemm, name + "_out")
torch.ops.fp8gemm.linear
(scales,) = runpy.run_path({str(tmp_path / "cached.py")!r})["call"]([torch.full((8, 128), 896.0)])
print(scales.flatten().tolist())
"""
    folder = Path(fp8gemm.__file__).parent.parent
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert output.strip() == str([2.0] * 8)


@pytest.mark.parametrize("has_out", [False, True])
def test_a_tensor_that_was_left_on_meta_is_refused(device, has_out):
    data, scales = fp8gemm.quantize(torch.ones(16, 128, device=device))
    out = torch.empty(16, 16, device=device) if has_out else None
    with (
        pytest.raises(fp8gemm.ArgumentError, match="are on meta, and others are not"),
        FlopCounterMode(display=False),
    ):
        fp8gemm.matmul(data, scales, data, scales.to("meta"), out=out)


def test_selective_checkpointing_writes_out_again(device):
    operands = fp8gemm.quantize(torch.ones(16, 128, device=device)) * 2

    def policy(_, op, *args, **kwargs):
        saves = op.namespace == "fp8gemm"
        return CheckpointPolicy.MUST_SAVE if saves else CheckpointPolicy.PREFER_RECOMPUTE

    def scaled(x):
        return x * fp8gemm.matmul(*operands, out=torch.zeros(16, 16, device=device))

    x = torch.ones(16, 16, device=device, requires_grad=True)
    contexts = create_selective_checkpoint_contexts(policy)
    checkpoint(scaled, x, use_reentrant=False, context_fn=lambda: contexts).sum().backward()
    assert torch.equal(x.grad, fp8gemm.matmul(*operands, out_dtype="float32"))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("view", [lambda x, m: x[m:], lambda x, m: x.view(2, m, 16)[1]])
def test_inductor_writes_a_view_where_it_lies(device, view, dynamic):
    if device.type == "cpu" and not shutil.which("g++"):
        pytest.skip("Inductor needs g++")
    a, b = (fp8gemm.quantize(torch.randn(rows, 128, device=device)) for rows in (24, 16))

    def add(data, scales, buffer):
        fp8gemm.matmul(data, scales, *b, out=view(buffer, len(data)), accumulate=True)

    expected = (actual := torch.randn(72, 16, device=device)).clone()
    add(*a, expected[24:])
    torch.compiler.reset()
    torch.compile(add, dynamic=dynamic, fullgraph=True)(*a, actual[24:])
    assert torch.equal(actual, expected)


def test_inductor_accumulates_into_a_copy_of_a_slice(device):
    a, b = (fp8gemm.quantize(torch.randn(rows, 128, device=device)) for rows in (24, 16))

    def add(data, scales, residuals, total):
        fp8gemm.matmul(data, scales, *b, out=total, accumulate=True)
        return fp8gemm.matmul(data, scales, *b, out=residuals[1].clone(), accumulate=True)

    residuals, totals = torch.randn(2, 24, 16, device=device), torch.ones(2, 24, 16, device=device)
    torch.compiler.reset()
    compiled, total = torch.compile(add, fullgraph=True), totals[0].clone()
    actual, (code,) = run_and_get_code(compiled, *a, residuals, total)
    assert torch.equal(actual, add(*a, residuals, totals[1]))
    assert torch.equal(total, totals[1])
    # An argument is written in place.
    assert code.count("= torch.ops.fp8gemm.copy.default(") == 1
