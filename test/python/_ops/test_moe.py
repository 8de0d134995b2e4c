"""`moe` against FP64, on each path. test_property_moe.py draws whole layers."""

import functools
import math
import warnings
from typing import get_args

import numpy as np
import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, same_bits, short_name
from expert_parts import Parts, fused_multiply_add
from fp8gemm._compile.selection import rank_layer_schedules
from fp8gemm._compile.tuning import store_entry
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS
from fp8gemm._ir.experts import ExpertPath
from fp8gemm._native.devices import Location, select_device
from fp8gemm.testing import reference_moe, reference_quantize
from fp8gemm.testing.storage import poisoned

PATHS = get_args(ExpertPath)
on_each_path = pytest.mark.parametrize("path", PATHS)


def make_layer(device, tokens=9, choices=2, experts=3, hidden=256, inner=128, halves=2, seed=0):
    """The arguments of `moe`, by name."""
    generator = torch.Generator(device).manual_seed(seed)
    options = {"generator": generator, "device": device}
    w1, w2 = (
        reference_quantize(torch.randn(experts, n, k, **options) / max(k, 1) ** 0.5, "128x128")
        for n, k in ((halves * inner, hidden), (hidden, inner))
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


def check(layer, path=None, **options):
    out, x = fp8gemm.moe(**layer, path=path, **options), layer["x"]
    shape, dtype = (x[0].shape, torch.bfloat16) if isinstance(x, tuple) else (x.shape, x.dtype)
    assert (out.shape, out.dtype) == (shape, dtype)
    assert_close(out, reference_moe(**layer, **options))
    return out


def normal(device, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(device)


def first_tokens(layer, count):
    return layer | {name: layer[name][:count] for name in ("x", "topk_ids", "topk_weights")}


def query_of(layer, **options):
    (plan,) = find_plans(lambda: fp8gemm.moe(**layer, **options))
    return plan.layers[0][0]


@pytest.mark.parametrize("tokens", [0, 1, 9, 100])
def test_layer(device, tokens):
    check(make_layer(device, tokens))


@on_each_path
@pytest.mark.parametrize("tokens", [1, 9])
def test_has_the_bits_of_its_parts(device, tokens, path):
    layer = make_layer(device, tokens, choices=3)
    expected = Parts(**layer).combine(torch.bfloat16, round_terms=True)
    assert same_bits(fp8gemm.moe(**layer, batch_invariant=True, path=path), expected)


def test_the_parts_multiply_add_rounds_once():
    """The sum is just below a tie of FP32, onto which FP64 would round it."""
    x, y, z = torch.tensor([1 + 2**-23, 2**-24 * (1 - 2**-23), 1 + 2**-23])[:, None]
    assert (x.double() * y + z).float() == 1 + 2**-22
    assert fused_multiply_add(x, y, z) == z


@pytest.mark.parametrize("sizes", [{"hidden": 0}, {"inner": 0}], ids=str)
def test_sizes_of_zero(device, sizes):
    layer = make_layer(device, **sizes)
    check(layer, w2_bias=normal(device, *layer["w2"].shape[:2]))


@pytest.mark.parametrize("activation", ["geglu", "swiglu_oai", "relu2", "gelu"])
def test_activation(device, activation):
    gated = activation in GATED_ACTIVATIONS
    check(make_layer(device, halves=1 + gated), activation=activation)


@on_each_path
def test_gpt_oss(device, path):
    layer = make_layer(device)
    layer["x"] *= 6
    biases = {
        "w1_bias": normal(device, 3, 256) * 4,
        "w2_bias": normal(device, 3, 256).bfloat16() * 9,
    }
    check(layer, path, activation="swiglu_oai", clamp=7.0, **biases)


@on_each_path
@pytest.mark.parametrize("dtype", [E4M3, E5M2], ids=short_name)
def test_tokens_in_fp8(device, dtype, path):
    layer = make_layer(device)
    out = check(layer | {"x": fp8gemm.quantize(layer["x"], dtype=dtype)}, path)
    assert same_bits(out, fp8gemm.moe(**layer, path=path)) == (dtype == E4M3)


def test_the_type_of_the_result(device):
    layer = make_layer(device)
    layer["x"], expected = reference_quantize(layer["x"]), reference_moe(**layer)
    out = fp8gemm.moe(**layer, out_dtype="float32")
    assert_close(out, expected)
    assert same_bits(fp8gemm.moe(**layer, out=torch.empty_like(out)), out)


@on_each_path
def test_llama_4(device, path):
    """One expert for each token, its weight on the input, and a shared expert."""
    layer, shared = make_layer(device, choices=1), normal(device, 9, 256).bfloat16() / 4
    layer["topk_weights"] *= 2
    out = check(layer, path, weights_on_input=True, addend=shared)
    fp8gemm.moe(**layer, path=path, weights_on_input=True, addend=shared, out=shared)
    assert same_bits(shared, out)


@on_each_path
def test_expert_map(device, path):
    layer = make_layer(device, tokens=5)
    ids = [[0, 4], [1, 3], [-1, 2], [5, 2**32 + 2], [4, 4]]
    layer["topk_ids"] = torch.tensor(ids, device=device)
    expert_map = torch.tensor([2, -1, 0, -1, 1], dtype=torch.int32, device=device)
    out = check(layer, path, expert_map=expert_map)
    assert out.any(1).tolist() == [True, False, True, False, True]
    assert query_of(layer, expert_map=expert_map).total_experts == 5


@pytest.mark.parametrize(
    "dtype", ["int8", "int16", "uint8", "uint16", "uint32", "uint64"], ids=short_name
)
def test_ids_of_any_integer_type(device, dtype):
    layer, limits = make_layer(device, tokens=4), np.iinfo(dtype)
    top_bit = 1 << (limits.bits - 1)
    bad = [limits.max, limits.min or top_bit, limits.min + 1 if limits.min else top_bit + 1]
    ids = np.array([[0, 1], [2, bad[0]], [bad[1], 1], [bad[2], 0]], dtype)
    out = fp8gemm.moe(**layer | {"topk_ids": torch.from_numpy(ids).to(device)})
    layer["topk_ids"][:] = torch.tensor([[0, 1], [2, -1], [-1, 1], [-1, 0]])
    assert same_bits(out, fp8gemm.moe(**layer))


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
@on_each_path
def test_only_the_weighted_sum_need_fit_fp16(device, weights, path):
    layer = make_layer(device, experts=1)
    layer["x"], layer["w2_scales"] = layer["x"].half(), layer["w2_scales"] * 2**17
    layer["topk_weights"][:] = torch.tensor(weights)
    assert check(layer, path).abs().max().item() / sum(weights) > torch.finfo(torch.float16).max


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=short_name)
@on_each_path
def test_other_experts_are_skipped(device, dtype, path):
    layer, limits = make_layer(device, tokens=6), torch.iinfo(dtype)
    wraps_to_5 = 2**32 + 5 if dtype == torch.int64 else 0
    ids = [[4, 6], [3, 7], [-1, 5], [5, 5], [limits.min, limits.max], [wraps_to_5, 4]]
    layer["topk_ids"] = ids = torch.tensor(ids, dtype=dtype, device=device)
    layer["topk_weights"][(ids < 4) | (ids > 6)] = math.nan
    out = check(layer, path, first_expert=4)
    assert not out[[1, 4]].any()
    assert not fp8gemm.moe(**layer, path=path, first_expert=8).any()


@on_each_path
def test_a_bad_token_harms_no_other(device, path):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer, path=path)
    layer["x"][4, 7] = math.inf
    out = fp8gemm.moe(**layer, path=path)
    assert out[4].isnan().all()
    out[4] = expected[4]
    assert same_bits(out, expected)


@pytest.mark.parametrize("storage", ["column", "misaligned"])
@on_each_path
def test_layouts(device, storage, path):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer, path=path)
    for name in ("x", "topk_ids", "topk_weights"):
        layer[name] = poisoned(layer[name].shape, layer[name].dtype, storage, device).copy_(
            layer[name]
        )
    out = poisoned(expected.shape, expected.dtype, storage, device)
    assert fp8gemm.moe(**layer, path=path, out=out) is out
    assert same_bits(out, expected)


@on_each_path
def test_in_place(device, path):
    layer = make_layer(device)
    expected = fp8gemm.moe(**layer, path=path)
    assert same_bits(fp8gemm.moe(**layer, path=path, out=layer["x"]), expected)


def test_batch_invariant(device):
    layer = make_layer(device, tokens=40, hidden=640, inner=384)
    invariant = functools.partial(fp8gemm.moe, batch_invariant=True)
    whole = invariant(**layer)
    for count, options in ((1, {}), (3, {"path": "direct", "max_sms": 2}), (2, {"path": "sorted"})):
        assert same_bits(invariant(**first_tokens(layer, count), **options), whole[:count])


def meta_layer(tokens, experts=128, choices=8, hidden=2048, inner=768):
    empty = functools.partial(torch.empty, device="meta")
    return {
        "x": empty(tokens, hidden, dtype=torch.bfloat16),
        "topk_ids": empty(tokens, choices, dtype=torch.int32),
        "topk_weights": empty(tokens, choices),
        "w1": empty(experts, 2 * inner, hidden, dtype=E4M3),
        "w1_scales": empty(experts, inner // 64, hidden // 128),
        "w2": empty(experts, hidden, inner, dtype=E4M3),
        "w2_scales": empty(experts, hidden // 128, inner // 128),
    }


def kernel_of(tokens, **options):
    return fp8gemm.explain(fp8gemm.moe, **meta_layer(tokens), **options)


def test_the_path_follows_the_number_of_tokens():
    for tokens, path in ((1, "direct"), (4096, "sorted")):
        kernel = kernel_of(tokens)
        assert kernel.ir.count(f"_matmul {path}") == 2
        first, second = kernel.schedule.splitlines()
        assert kernel == kernel_of(77, path=path, w1_schedule=first, w2_schedule=second)


@pytest.mark.parametrize("expected_m", [None, 16])
def test_warming_up_covers_every_number_of_tokens(monkeypatch, expected_m):
    monkeypatch.setattr("fp8gemm._dispatch.warmup.load_in_parallel", lambda *_: [])
    layer = meta_layer(300, experts=8, hidden=512, inner=128)
    call = functools.partial(fp8gemm.moe, **layer, expected_m=expected_m)
    kernels = fp8gemm.warm_up([call], every_m=True)
    for tokens in (1, 2, 7, 50, 1000, 20_000):
        assert fp8gemm.explain(call, **meta_layer(tokens, 8, hidden=512, inner=128)) in kernels


def test_expected_m_says_how_far_the_ids_are_spread():
    def total(tokens, expected_m):
        return query_of(meta_layer(tokens, experts=32), expected_m=expected_m).total_experts

    assert {total(tokens, -(-tokens * 8 // 256)) for tokens in range(64, 2000, 77)} == {256}
    assert total(1, 1) == total(1000, None) == 32


@pytest.mark.parametrize("tokens", [1, 1000])
def test_a_tuning_file_applies_to_each_matmul(tokens):
    chosen, winners = kernel_of(tokens).schedule.splitlines(), []
    rankings = rank_layer_schedules(query_of(meta_layer(tokens)), tokens, 2)
    for ranking, choice in zip(rankings, chosen, strict=True):
        winners.append(next(x.schedule for x in ranking.candidates if x.schedule != choice))
        entry = {"problem": ranking.problem, "m": ranking.m, "schedule": winners[-1]}
        store_entry(fp8gemm.default_tuning_file(), entry, ranking.bucket)
    fp8gemm.use_tuning_file(fp8gemm.default_tuning_file())
    assert kernel_of(tokens).schedule.splitlines() == winners


def test_the_workspace_holds_no_more_than_the_sorted_rows(device):
    """Those are each choice's hidden values and its output, whose place the tokens can share."""
    tokens, choices, hidden, inner = 4096, 8, 2048, 768
    (plan,) = find_plans(lambda: fp8gemm.moe(**meta_layer(tokens)))
    target = select_device(Location(device.type, device.index))
    size, _ = plan.launches[0].workspace(target, plan.framework)
    scales_and_places = 4 * (inner // 128 + 2)
    assert 0 < size <= tokens * choices * (2 * hidden + inner + scales_and_places) + 4096


@pytest.mark.emulator
def test_arrays_of_other_libraries(device):
    layer = make_layer(device)
    layer["x"], layer["topk_ids"] = layer["x"].float(), layer["topk_ids"].short()
    out = fp8gemm.moe(**{name: fp8gemm.Array(tensor) for name, tensor in layer.items()})
    assert same_bits(torch.from_numpy(out.numpy()), fp8gemm.moe(**layer))


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("x", torch.Tensor.double, "x is float64; pass one of bfloat16"),
        ("x", lambda x: x[None], r"x has shape \[1, 9, 256\], but must be \[T, H\]"),
        ("topk_ids", torch.Tensor.float, "topk_ids is float32; pass one of int8, int16"),
        ("x", lambda x: x.to(E4M3), r"needs scales; pass the pair \(data, scales\)"),
        ("x", lambda x: (x, torch.ones(9, 2)), "x is a pair, but bfloat16 has no scales"),
        ("x", lambda x: (x.to(E4M3), torch.ones(1, 2)), r"x_scales has shape \[1, 2\], which"),
        ("activation", lambda _: "tanh", "activation is 'tanh'"),
        ("activation", lambda _: "relu2", r"activation 'relu2', make it \[G, I, H\] = \[3, 128,"),
        ("w1_bias", lambda _: torch.ones(3, 128), r"w1_bias has shape .* or \[3, 256\]"),
        ("w2_bias", lambda _: torch.ones(3, 256).int(), "w2_bias is int32"),
        ("expert_map", lambda _: torch.ones(3), "expert_map is float32"),
        ("expert_map", lambda _: torch.ones(1, 3).int(), r"expert_map has shape \[1, 3\]"),
        ("addend", lambda _: torch.ones(256), r"addend has shape \[256\]"),
        ("out_dtype", lambda _: E4M3, "out_dtype is float8_e4m3fn; pass one of bfloat16"),
        ("expected_m", lambda _: 0, "expected_m is 0"),
        ("path", lambda _: "short", "path is 'short'"),
        ("w2_schedule", lambda _: {"tile_m": 8}, "a schedule is for one path"),
        ("topk_ids", lambda x: x[1:], r"topk_ids has shape \[8, 2\], .* \[T, k\] = \[9, 2\]"),
        ("topk_weights", lambda x: x[:, :1], r"topk_weights has shape \[9, 1\]"),
        ("w1", torch.Tensor.bfloat16, "w1 is bfloat16"),
        ("w1", lambda x: x[:, :128], r"w1 has shape .* \[G, 2I, H\] = \[3, 256, 256\]"),
        ("w2", lambda x: x.mT, r"w2 has shape \[3, 128, 256\]"),
        ("w2_scales", lambda x: x[1:], "w2_scales has shape .* does not fit w2"),
        ("first_expert", lambda _: -1, "first_expert is -1"),
        ("w1_scaling", lambda _: "16x16", "w1_scaling is '16x16'"),
        ("clamp", lambda _: 0, "clamp is 0"),
        ("out", lambda _: torch.empty(9, 128), r"out has shape \[9, 128\]"),
    ],
)
def test_refusals(device, name, change, message):
    layer = make_layer(device)
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.moe(**layer | {name: change(layer.get(name))})


@pytest.mark.emulator
def test_refusals_of_pairs_of_arguments(device):
    layer, rows = make_layer(device), torch.ones(10, 256)
    for options, message in (
        ({"expert_map": torch.arange(3), "first_expert": 1}, "omit first_expert"),
        ({"addend": rows[1:], "out": rows[:9]}, "out overlaps addend"),
    ):
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            fp8gemm.moe(**layer, **options)


@pytest.mark.emulator
def test_too_many_choices(device):
    with pytest.raises(fp8gemm.ArgumentError, match=r"33 choices for each token, .* 1 to 32"):
        fp8gemm.moe(**make_layer(device, choices=33))


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 16, 256, 4096])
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


@pytest.mark.gpu
@pytest.mark.parametrize("max_sms", [None, 20])
@pytest.mark.parametrize(("path", "tokens"), [("direct", 1), ("direct", 6), ("sorted", 700)])
def test_two_thousand_repeats_beside_another_kernel_give_the_same_bits(
    device, path, tokens, max_sms
):
    layer = make_layer(device, tokens, choices=8, experts=32, hidden=2048, inner=768)
    call = functools.partial(fp8gemm.moe, path=path, max_sms=max_sms, dependent_launch=True)
    # Two inputs take turns, so that what the last call left in the workspace is wrong.
    layers = [layer, layer | {"x": -layer["x"], "topk_ids": layer["topk_ids"].flip(0, 1)}]
    expected = [call(**each) for each in layers]
    assert_close(expected[1], reference_moe(**layers[1]))

    rival, matrix = torch.cuda.Stream(), torch.ones(3072, 3072, dtype=torch.bfloat16, device=device)
    # Counting on the device keeps the launches back to back.
    differing = torch.zeros((), dtype=torch.int64, device=device)
    torch.cuda.synchronize()
    for repeat in range(2000):
        with torch.cuda.stream(rival):
            # From a few SMs to all, and up to several times as long as the host takes to queue it.
            matrix[: 128 * (1 + repeat % 24)] @ matrix
        out = call(**layers[repeat % 2])
        differing += (out.view(torch.int16) != expected[repeat % 2].view(torch.int16)).any()
    torch.cuda.synchronize()
    assert int(differing) == 0
