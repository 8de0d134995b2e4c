"""`moe` against FP64, and its routing against a stable sort."""

import math
import warnings

import pytest
import torch

import fp8gemm
from common import same_bits, short_name
from fp8gemm._dispatch.operation import Operation
from fp8gemm._ops.moe_planner import launch_route
from fp8gemm.testing import reference_moe, reference_quantize
from fp8gemm.testing.storage import poisoned


def make_layer(device, tokens=9, choices=2, experts=3, hidden=256, inner=128, seed=0):
    """The arguments of `moe`, by name."""
    generator = torch.Generator(device).manual_seed(seed)
    options = {"generator": generator, "device": device}
    w1, w2 = (
        reference_quantize(torch.randn(experts, n, k, **options) / k**0.5, "128x128")
        for n, k in ((2 * inner, hidden), (hidden, inner))
    )
    return {
        "x": torch.randn(tokens, hidden, **options).bfloat16(),
        "topk_ids": torch.randint(experts, (tokens, choices), **options).int(),
        "topk_weights": torch.rand(tokens, choices, **options) + 0.5,
        **dict(zip(("w1", "w1_scales", "w2", "w2_scales"), (*w1, *w2), strict=True)),
    }


def assert_close(out, expected):
    """The tensor core's error moves a few hidden values to the next FP8 step.

    That costs a token up to a few percent. A wrong or a missing expert costs it a third or more.
    """
    error = out.double() - expected
    assert (error.norm(dim=1) <= 0.05 * expected.norm(dim=1)).all()
    if len(out) >= 100:
        assert error.norm() <= 0.01 * expected.norm()


def check(layer, **options):
    out = fp8gemm.moe(**layer, **options)
    assert (out.shape, out.dtype) == (layer["x"].shape, layer["x"].dtype)
    assert_close(out, reference_moe(**layer, **options))
    return out


@pytest.mark.parametrize("tokens", [0, 1, 9, 100])
def test_layer(device, tokens):
    check(make_layer(device, tokens))


@pytest.mark.parametrize("tokens", [1, 9])
def test_has_the_bits_of_its_parts(device, tokens):
    layer = make_layer(device, tokens, choices=3)
    x, ids, weights, w1, w1_scales, w2, w2_scales = layer.values()
    order = ids.flatten().sort(stable=True).indices
    ends = ids.flatten().bincount(minlength=len(w1)).cumsum(0).int()
    offsets = {"groups": ends, "grouping": "offsets", "batch_invariant": True}
    gated = {"activation": "swiglu", "out_dtype": torch.float8_e4m3fn}
    hidden = fp8gemm.grouped_matmul(
        *reference_quantize(x[order // 3]), w1, w1_scales, **offsets, **gated
    )
    y = fp8gemm.grouped_matmul(*hidden, w2, w2_scales, **offsets)[order.argsort()]

    total = torch.zeros_like(x, dtype=torch.float32)
    for weight, term in zip(weights.T, y.view(tokens, 3, -1).unbind(1), strict=True):
        total = (weight[:, None].double() * term + total).float()
    assert same_bits(fp8gemm.moe(**layer, batch_invariant=True), total.bfloat16())


def test_ragged_sizes(device):
    layer = make_layer(device, choices=3, hidden=203, inner=72)
    with pytest.warns(fp8gemm.ScalingWarning, match="pass w1_scaling='128x128'"):
        out = check(layer)
    with warnings.catch_warnings():
        warnings.simplefilter("error", fp8gemm.ScalingWarning)
        assert same_bits(fp8gemm.moe(**layer, w1_scaling="128x128"), out)


def test_clamp(device):
    check(make_layer(device), clamp=0.5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=short_name)
def test_other_types(device, dtype):
    layer = make_layer(device)
    layer["x"], layer["topk_weights"] = layer["x"].to(dtype), layer["topk_weights"].bfloat16()
    check(layer)


@pytest.mark.parametrize("weights", [[2**-6, 2**-7], [1, -63 / 64]], ids=["small", "cancelling"])
def test_only_the_weighted_sum_need_fit_fp16(device, weights):
    layer = make_layer(device, experts=1)
    layer["x"], layer["w2_scales"] = layer["x"].half(), layer["w2_scales"] * 2**17
    layer["topk_weights"][:] = torch.tensor(weights)
    assert check(layer).abs().max().item() / sum(weights) > torch.finfo(torch.float16).max


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=short_name)
def test_other_experts_are_skipped(device, dtype):
    layer, limits = make_layer(device, tokens=6), torch.iinfo(dtype)
    wraps_to_5 = 2**32 + 5 if dtype == torch.int64 else 0
    ids = [[4, 6], [3, 7], [-1, 5], [5, 5], [limits.min, limits.max], [wraps_to_5, 4]]
    layer["topk_ids"] = ids = torch.tensor(ids, dtype=dtype, device=device)
    layer["topk_weights"][(ids < 4) | (ids > 6)] = math.nan
    out = check(layer, first_expert=4)
    assert not out[[1, 4]].any()
    assert not fp8gemm.moe(**layer, first_expert=8).any()


def test_a_bad_token_harms_no_other(device):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer)
    layer["x"][4, 7] = math.inf
    out = fp8gemm.moe(**layer)
    assert out[4].isnan().all()
    out[4] = expected[4]
    assert same_bits(out, expected)


@pytest.mark.parametrize("storage", ["column", "misaligned"])
def test_layouts(device, storage):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer)
    for name in ("x", "topk_ids", "topk_weights"):
        layer[name] = poisoned(layer[name].shape, layer[name].dtype, storage, device).copy_(
            layer[name]
        )
    out = poisoned(expected.shape, expected.dtype, storage, device)
    assert fp8gemm.moe(**layer, out=out) is out
    assert same_bits(out, expected)


def test_in_place(device):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer)
    assert same_bits(fp8gemm.moe(**layer, out=layer["x"]), expected)


def test_batch_invariant(device):
    layer = make_layer(device, tokens=40)
    whole = fp8gemm.moe(**layer, batch_invariant=True)
    first = {name: layer[name][:1] for name in ("x", "topk_ids", "topk_weights")}
    assert same_bits(fp8gemm.moe(**layer | first, batch_invariant=True), whole[:1])


def plan_route(plan, options, ids):
    experts, first = options
    rows, ends = (
        plan.allocate("rows", ids.shape, "int32"),
        plan.allocate("ends", (experts,), "int32"),
    )
    launch_route(plan, ids, rows, ends, first_expert=first, dependent_launch=False)
    return rows, ends


ROUTE = Operation(plan_route, ["ids"])


@pytest.mark.parametrize(
    ("tokens", "choices", "experts"),
    [
        (0, 8, 2),
        (37, 1, 1),
        (300, 6, 5),
        (2100, 8, 3),
        pytest.param(4096, 8, 128, marks=pytest.mark.gpu),
        pytest.param(70001, 32, 1024, marks=pytest.mark.gpu),
    ],
)
def test_routing_is_a_stable_sort(device, tokens, choices, experts):
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(-1, experts + 4, (tokens, choices), generator=generator).int().to(device)
    rows, ends = ROUTE((experts, 2), ids)

    local = ids.flatten().long() - 2
    local[(local < 0) | (local >= experts)] = experts
    places = local.sort(stable=True).indices.argsort()
    assert torch.equal(rows.flatten(), places.masked_fill(local == experts, -1).int())
    assert torch.equal(ends, local.bincount(minlength=experts + 1).cumsum(0)[:-1].int())


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("x", torch.Tensor.double, "x is float64; pass one of bfloat16"),
        ("x", lambda x: x[None], r"x has shape \[1, 9, 256\], but must be \[T, H\]"),
        ("topk_ids", torch.Tensor.float, "topk_ids is float32; pass one of int32, int64"),
        ("topk_ids", lambda x: x[1:], r"topk_ids has shape \[8, 2\], .* \[T, k\] = \[9, 2\]"),
        ("topk_weights", lambda x: x[:, :1], r"topk_weights has shape \[9, 1\]"),
        ("w1", torch.Tensor.bfloat16, "w1 is bfloat16"),
        ("w1", lambda x: x[:, :128], r"w1 has shape .* \[G, 2I, H\] = \[3, 256, 256\]"),
        ("w2", lambda x: x.mT, r"w2 has shape \[3, 128, 256\]"),
        ("w2_scales", lambda x: x[1:], "w2_scales has shape .* does not fit w2"),
        ("first_expert", lambda _: -1, "first_expert is -1"),
        ("w1_scaling", lambda _: "64x64", "w1_scaling is '64x64'"),
        ("clamp", lambda _: 0, "clamp is 0"),
        ("out", lambda _: torch.empty(9, 128), r"out has shape \[9, 128\]"),
    ],
)
def test_refusals(device, name, change, message):
    layer = make_layer(device)
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.moe(**layer | {name: change(layer.get(name))})


@pytest.mark.emulator
def test_too_many_choices(device):
    with pytest.raises(fp8gemm.ArgumentError, match=r"33 choices for each token, .* 1 to 32"):
        fp8gemm.moe(**make_layer(device, choices=33))


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [16, 256, 4096])
def test_graph_replays_with_other_routing(device, tokens):
    sizes = {"tokens": tokens, "choices": 8, "experts": 32, "hidden": 2048, "inner": 768}
    layer = make_layer(device, **sizes)
    check(layer)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = fp8gemm.moe(**layer)

    ids = layer["topk_ids"]
    for routing in (ids.flip(0), ids - 20, ids % 3, torch.full_like(ids, -1), ids.clone()):
        ids.copy_(routing)
        layer["x"].neg_()
        graph.replay()
        assert_close(out, reference_moe(**layer))
        assert same_bits(out, fp8gemm.moe(**layer))
