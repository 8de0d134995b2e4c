"""`torch.compile` runs PyTorch's scaled matmuls on the kernels, and gives the same results."""

import copy
import logging

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch._inductor import config, ir
from torch._inductor.codegen.common import custom_backend_passes
from torch._inductor.custom_graph_pass import CustomGraphModulePass, CustomGraphPass
from torch._inductor.utils import run_and_get_code
from torch.utils._pytree import tree_leaves
from torchao.float8 import Float8LinearConfig, convert_to_float8_training
from torchao.float8.inference import Float8MMConfig
from torchao.quantization import Float8Tensor, PerRow, PerTensor
from torchao.quantization.quantize_.workflows import QuantizeTensorToFloat8Kwargs

from fp8gemm.integrations import inductor

M, N, K = 48, 256, 384
BF16, FP32 = torch.bfloat16, torch.float32
OURS = "torch.ops.fp8gemm.fused_matmul.default("
Recipe = F.ScalingType


@pytest.fixture(autouse=True)
def _enabled():
    torch.manual_seed(0)
    inductor.enable()
    # Inductor would spend seconds on probing for vector instructions, and on precompiling headers.
    options = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False, "compile_threads": 1}
    with config.patch(options):
        yield
    inductor.disable()
    torch.compiler.reset()


def fp8(*shape):
    return torch.randn(shape).to(torch.float8_e4m3fn)


def scales(*shape):
    return torch.rand(shape) / 4 + 0.05


def by_rows(m=M):
    return fp8(m, K), fp8(N, K), scales(m, 1), scales(1, N)


def scaled_mm(a, b, a_scales, b_scales, **keywords):
    return torch._scaled_mm(a, b.t(), a_scales, b_scales, **{"out_dtype": BF16} | keywords)


def product(a, b, a_scales, b_scales):
    """PyTorch has few of these scalings on the CPU. The scales have the rank of their operands."""

    def dequantize(data, scales):
        for dimension in (-2, -1):
            count, size = scales.shape[dimension], data.shape[dimension]
            scales = scales.repeat_interleave(size // count, dimension)
        return data.float() * scales

    return dequantize(a, a_scales) @ dequantize(b, b_scales).mT


def compile_and_run(function, *arguments, **options):
    """The result, and the body of Inductor's code for it."""
    result, code = run_and_get_code(torch.compile(function, fullgraph=True, **options), *arguments)
    return result, "".join(x.partition("def call(")[2].partition("def benchmark")[0] for x in code)


def is_only_ours(code, count=1):
    return code.count(OURS) == count and "cpp_fused" not in code and "extern_kernels" not in code


def assert_close(actual, expected, bound=3e-3):
    assert actual.shape == expected.shape
    assert (actual.float() - expected.float()).norm() <= bound * expected.float().norm()


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((1, 1), (1, 1)), ((M, 1), (N, 1)), ((M, 3), (2, 3)), ((M, 3), (N, 3))],
    ids=["tensor", "row", "128x128", "1x128"],
)
@pytest.mark.parametrize("fast", [False, True])
def test_scalings(a_shape, b_shape, fast):
    operands, bias = (fp8(M, K), fp8(N, K), scales(*a_shape), scales(*b_shape)), scales(N).to(BF16)

    def function(a, b, a_scales, b_scales):
        return scaled_mm(a, b, a_scales, b_scales.t(), bias=bias, use_fast_accum=fast)

    result, code = compile_and_run(function, *operands)
    assert is_only_ours(code)
    assert_close(result, product(*operands) + bias)


@pytest.mark.parametrize("recipe", ["TensorWise", "RowWise", "BlockWise1x128", "BlockWise128x128"])
def test_recipes(recipe):
    a, b, theirs = fp8(M, K), fp8(N, K), getattr(Recipe, recipe)
    a_shape, b_shape = {
        "TensorWise": ((1, 1), (1, 1)),
        "RowWise": ((M, 1), (N, 1)),
        "BlockWise1x128": ((M, 3), (N, 3)),
        "BlockWise128x128": ((M, 3), (2, 3)),
    }[recipe]
    a_scales, b_scales = (scales(*shape[::-1]).t() for shape in (a_shape, b_shape))
    stored = b_scales.t() if recipe == "RowWise" else b_scales
    if recipe == "BlockWise128x128":
        stored = F.pad(b_scales, (0, 1), value=torch.nan).contiguous().t()
    a_recipe = Recipe.BlockWise1x128 if "Block" in recipe else theirs

    def function(a, b, a_scales, b_scales):
        return F.scaled_mm(a, b.t(), a_scales, a_recipe, b_scales, theirs).relu()

    result, code = compile_and_run(function, a, b, a_scales, stored)
    assert is_only_ours(code)
    assert_close(result, product(a, b, a_scales, b_scales).relu())


def test_groups():
    a, b, a_scales, b_scales = fp8(M, K), fp8(3, N, K), scales(M), scales(3, N)
    ends, weights = torch.tensor([16, 16, M], dtype=torch.int32), scales(M, 1).to(BF16)

    def function(ends):
        y = torch._scaled_grouped_mm(a, b.mT, a_scales, b_scales, ends, out_dtype=BF16)
        gate, up = y.chunk(2, -1)
        return F.silu(gate) * up * weights

    result, code = compile_and_run(function, ends)
    assert is_only_ours(code)
    each = product(a, b, a_scales[:, None], b_scales[..., None]).to(BF16)
    gate, up = torch.cat([each[0, :16], each[2, 16:]]).chunk(2, -1)
    assert_close(result, F.silu(gate) * up * weights)


def test_a_batch():
    a, b, a_scales, b_scales = fp8(3, M, K), fp8(3, N, K), scales(3, M), scales(3, N)

    def function(residual):
        return torch._scaled_grouped_mm(a, b.mT, a_scales, b_scales, out_dtype=BF16) + residual

    result, code = compile_and_run(function, residual := torch.randn(3, M, N, dtype=BF16))
    assert is_only_ours(code)
    assert_close(result, product(a, b, a_scales[..., None], b_scales[..., None]) + residual)


FOLDED = {
    "gelu": lambda y, x: F.gelu(y + x[0]),
    "gelu_tanh": lambda y, x: F.gelu(y, approximate="tanh"),
    "silu_and_residual": lambda y, x: x - F.silu(y) * 0.3,
    "sequences": lambda y, x: y.view(2, -1, N).relu().square() + x.view(2, -1, N),
    "row_and_scalar": lambda y, x: torch.add(y / (x[:, :1]), x[0, 0], alpha=3).clamp(-4, 5),
    "leaky_relu": lambda y, x: F.leaky_relu(y, 0.1).clamp(max=torch.inf),
    "widened": lambda y, x: y.float() * x.float().sigmoid(),
    "outer_product": lambda y, x: (y * (x[:, :1].float() * x[:1].float())).to(BF16),
    "slices": lambda y, x: y[:, N // 2 :].tanh() * y[:, : N // 2] + x[:, : N // 2],
    "transposed_residual": lambda y, x: y + x.view(N, M).t(),
}
LEFT = {
    "two_results": lambda y, x: (y.relu() + x, y),
    "reduction": lambda y, x: (y + x).float().softmax(-1),
    "position_embedding": lambda y, x: y.view(2, -1, N) + x[: M // 2],
    "heads": lambda y, x: y.view(M, 4, -1) * x[0, : N // 4],
    "thirds": lambda y, x: y[:, 64:192] * y[:, :128],
}


@pytest.mark.parametrize("name", [*FOLDED, *LEFT])
def test_consumers(name):
    def function(x, *operands):
        return (FOLDED | LEFT)[name](scaled_mm(*operands), x)

    x, (a, b, a_scales, b_scales) = torch.randn(M, N, dtype=BF16), by_rows()
    result, code = compile_and_run(function, x, a, b, a_scales, b_scales)
    assert code.count(OURS) == 1
    assert is_only_ours(code) == (name in FOLDED)
    expected = (FOLDED | LEFT)[name](product(a, b, a_scales, b_scales.t()).to(BF16), x)
    for actual, wanted in zip(tree_leaves(result), tree_leaves(expected), strict=True):
        assert (actual.dtype, actual.stride()) == (wanted.dtype, wanted.stride())
        assert_close(actual, wanted)


def test_only_the_result_need_fit_fp16():
    def finish(y):
        gate, up = y.chunk(2, -1)
        return F.silu(gate) * up * 2.0**-10

    def function(*operands):
        return finish(scaled_mm(*operands, out_dtype=torch.float16))

    a, b, a_scales, b_scales = by_rows()
    y = product(a, b, a_scales, b_scales.t())
    a_scales, y = a_scales * 2000 / y.abs().max(), y * 2000 / y.abs().max()
    result, code = compile_and_run(function, a, b, a_scales, b_scales)
    assert is_only_ours(code)
    assert finish(y.half()).isinf().any()
    assert_close(result, finish(y))


@pytest.mark.parametrize("everything", [False, True])
def test_one_graph_serves_every_m(everything):
    def function(x, a, b, a_scales, b_scales):
        y = scaled_mm(a.flatten(0, 1), b, a_scales.flatten(0, 1), b_scales, use_fast_accum=True)
        return F.silu(y.view(*a.shape[:-1], -1)) + x

    compiled = torch.compile(function, fullgraph=True, dynamic=everything or None)
    counters.clear()
    for m in (20, 21, 19, 150, 3):
        x, (a, b, a_scales, b_scales) = torch.randn(2, m, N, dtype=BF16), by_rows(2 * m)
        with torch.profiler.profile() as profile:
            result = compiled(
                x, a.view(2, m, K).clone(), b, a_scales.view(2, m, 1).clone(), b_scales
            )
        assert "fp8gemm::fused_matmul" in {event.name for event in profile.events()}
        y = product(a, b, a_scales, b_scales.t()).to(BF16)
        assert_close(result, F.silu(y.view(x.shape)) + x)
    assert counters["stats"]["unique_graphs"] == (1 if everything else 2)


def test_a_matmul_reads_another_in_its_epilogue():
    def function(a, gate, a_scales, gate_scales, up):
        y = F.silu(scaled_mm(a, gate, a_scales, gate_scales).view(2, -1, N))
        return y * scaled_mm(a, up, a_scales, gate_scales).view(2, -1, N).relu()

    (a, gate, a_scales, b_scales), up = by_rows(), fp8(N, K)
    result, code = compile_and_run(function, a, gate, a_scales, b_scales, up)
    assert is_only_ours(code, count=2)
    gate, up = (product(a, b, a_scales, b_scales.t()).to(BF16) for b in (gate, up))
    assert_close(result, (F.silu(gate) * up.relu()).view(2, -1, N))


def test_the_op_fits_in_the_comment_of_a_gpu_kernel(monkeypatch):
    comments, get_kernel_metadata = [], ir.get_kernel_metadata

    def record(*arguments):
        comments.append(get_kernel_metadata(*arguments))
        return comments[-1]

    monkeypatch.setattr(ir, "get_kernel_metadata", record)
    compile_and_run(lambda *operands: scaled_mm(*operands).tanh() * 3, *by_rows(24))
    (lines,) = (details.splitlines() for _, details in comments)
    assert any("math.tanh" in line for line in lines)
    assert all(line.startswith("#") for line in lines)


def test_an_operand_is_read_before_it_is_overwritten():
    def function(a, b, a_scales, b_scales):
        y = scaled_mm(a, b, a_scales, b_scales)
        a_scales.mul_(2)
        return y * a_scales.to(BF16)

    operands = fp8(M, K), fp8(N, K), scales(), scales()
    expected = function(*copy.deepcopy(operands))
    assert_close(compile_and_run(function, *operands)[0], expected)


@pytest.mark.parametrize(
    ("keywords", "b", "reason"),
    [
        ({"out_dtype": torch.float8_e4m3fn}, fp8(N, K), "its result is FP8"),
        ({"scale_result": scales()}, fp8(N, K), "scale_result"),
        ({}, fp8(N, K + 8)[:, :K], "b would be copied"),
        ({}, fp8(N, K).float().to(torch.float8_e4m3fnuz), "must be float8_e4m3fn"),
    ],
)
def test_what_no_kernel_serves_is_left_alone(keywords, b, reason, caplog):
    operands = fp8(M, K), b, scales(), scales()
    caplog.set_level(logging.INFO, inductor.__name__)
    result, code = compile_and_run(lambda *x: scaled_mm(*x, **keywords), *operands)
    assert OURS not in code
    assert reason in caplog.text
    assert_close(result, scaled_mm(*operands, **keywords))


def test_caches_tell_the_integration_from_its_absence(monkeypatch):
    operands = fp8(16, K), fp8(N, K), scales(), scales()

    def uses_ours():
        torch.compiler.reset()
        return OURS in compile_and_run(scaled_mm, *operands)[1]

    counters.clear()
    for _ in range(2):
        inductor.enable()
        assert uses_ours()
        with monkeypatch.context() as patch:
            patch.delenv("FP8GEMM_DEVICE")
            assert not uses_ours()
        inductor.disable()
        assert not uses_ours()
    assert counters["inductor"]["fxgraph_cache_hit"] == 3


def test_other_passes_still_run_and_come_first(monkeypatch):
    seen = []

    def look(graph):
        seen.extend(x for x in graph.nodes if x.target == torch.ops.aten._scaled_mm.default)

    class OfUser(CustomGraphPass):
        __call__, uuid = staticmethod(look), lambda self: "user"

    class OfDevice(CustomGraphModulePass):
        __call__, uuid = lambda self, module: look(module.graph), lambda self: "device"

    inductor.disable()
    monkeypatch.setitem(custom_backend_passes, "cpu", of_device := OfDevice())
    inductor.enable()
    inductor.enable()
    with config.patch(post_grad_custom_post_pass=OfUser()):
        assert is_only_ours(compile_and_run(scaled_mm, *by_rows())[1])
    assert len(seen) == 2
    inductor.disable()
    assert custom_backend_passes["cpu"] is of_device


@torch.library.custom_op("reference::scaled_mm", mutates_args=())
def reference_scaled_mm(
    a: torch.Tensor,
    b: torch.Tensor,
    a_scales: torch.Tensor,
    b_scales: torch.Tensor,
    bias: torch.Tensor | None = None,
    scale_result: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> torch.Tensor:
    y = (a.float() * a_scales) @ (b.float() * b_scales)
    return (y if bias is None else y + bias).to(out_dtype)


reference_scaled_mm.register_fake(torch._scaled_mm)


def check_against_inductor_alone(step, model, *, matmuls):
    """Inductor quantises with other roundings than eager code, so both sides are compiled."""

    def use_reference(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten._scaled_mm.default):
            node.target = torch.ops.reference.scaled_mm.default

    results, code = run_and_get_code(step, torch.compile(model, fullgraph=True))
    assert "".join(code).count(OURS) == matmuls
    inductor.disable()
    torch.compiler.reset()
    with config.patch(post_grad_custom_post_pass=use_reference):
        expected = step(torch.compile(model, fullgraph=True))
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, bound=5e-3)


def make_layer():
    layer = torch.nn.Sequential(torch.nn.Linear(K, N), torch.nn.GELU())
    return layer.to(BF16), torch.randn(2, 16, K, dtype=BF16)


@pytest.mark.parametrize("granularity", [PerTensor(), PerRow()], ids=["tensor", "row"])
def test_torchao_inference(granularity):
    model, x = make_layer()
    # `quantize_` does just this, but asks for a GPU.
    weight = Float8Tensor.from_hp(
        model[0].weight.detach(),
        granularity=granularity,
        act_quant_kwargs=QuantizeTensorToFloat8Kwargs(granularity=granularity),
        mm_config=Float8MMConfig(use_fast_accum=True),
    )
    model[0].weight = torch.nn.Parameter(weight, requires_grad=False)
    with torch.no_grad():
        check_against_inductor_alone(lambda model: [model(x)], model, matmuls=1)


@pytest.mark.parametrize("recipe", ["tensorwise", "rowwise"])
def test_torchao_training(recipe):
    model, x = make_layer()
    model = convert_to_float8_training(
        model[:1], config=Float8LinearConfig.from_recipe_name(recipe)
    )
    x, gradient = x.requires_grad_(), torch.randn(2, 16, N, dtype=BF16)

    def step(model):
        y = model(x)
        return y, *torch.autograd.grad(y, [x, *model.parameters()], gradient)

    check_against_inductor_alone(step, model, matmuls=3)
