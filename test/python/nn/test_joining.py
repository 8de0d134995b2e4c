"""Projections that are joined, sorted or stored as fused experts, and their way to `moe`."""

import json
import warnings

import pytest
import torch
from safetensors.torch import save_file
from stored_samples import (
    BF16,
    SHAPE,
    Sample,
    assert_holds,
    changed,
    e8m0,
    fp8,
    int4,
    mxfp4,
    read,
    sample_of,
    save,
    sevens,
)
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, moe_arguments


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("parts", "scaling"),
    [
        ({256: (128, 128), 100: (128, 128)}, "128x128"),
        ({192: (128, 128), 320: (128, 128)}, "64x128"),
        ({352: (128, 128), 128: (128, 128)}, "32x128"),
        ({100: (128, 128), 256: (128, 128)}, "1x128"),
        ({128: (128, 128), 96: (32, 32)}, "32x32"),
        ({48: (32, 32), 80: (32, 32)}, "1x32"),
        ({200: (None, None), 40: (None, None), 8: (1, None)}, "row"),
    ],
)
def test_joined_parts_keep_their_values_in_the_tallest_block(tmp_path, parts, scaling):
    samples = {f"{n}": fp8((n, 200), block, store=e8m0) for n, block in parts.items()}
    save(tmp_path, {k: x for n, s in samples.items() for k, x in s.under(f"{n}.").items()})
    layer = Fp8Linear.from_safetensors(tmp_path, *samples)
    assert layer.weight_scaling == scaling
    assert_holds(layer, torch.cat([sample.values for sample in samples.values()]))


@pytest.mark.parametrize("name", ["blocks", "rows", "tensor", "deepseek-v4.1 dense", "int4 by 32"])
def test_interleaved_rows_are_sorted_on_request(device, tmp_path, name):
    sample = changed(sample_of(name), bias=torch.arange(160.0))
    layer = read(tmp_path, sample, interleaved=True, device=device)
    assert_holds(layer, torch.cat([sample.values[::2], sample.values[1::2]]))
    assert layer.bias.tolist() == [*range(0, 160, 2), *range(1, 160, 2)]


@pytest.mark.parametrize("name", ["mxfp4 packed", "int4 by 32"])
def test_layers_that_were_saved_packed_can_be_joined_and_sorted(device, tmp_path, name):
    sample = sample_of(name)
    save(tmp_path, read(tmp_path, sample, device=device).state_dict(prefix="a."))
    joined = Fp8Linear.from_safetensors(tmp_path, "a", "a", device=device)
    assert_holds(joined, sample.values.repeat(2, 1))
    layer = Fp8Linear.from_safetensors(tmp_path, "a", interleaved=True, device=device)
    assert_holds(layer, torch.cat([sample.values[::2], sample.values[1::2]]))


def test_what_cannot_be_joined_or_sorted(tmp_path):
    groups = int4(SHAPE).under("32.") | int4(SHAPE, 128).under("128.")
    save(tmp_path, groups | fp8((3, 256)).under("odd."))
    for names, options, message in [
        (["odd"], {"interleaved": True}, "3 rows are no pairs"),
        (["32", "128"], {}, "the layers differ"),
        (["32", "odd"], {}, "the layers differ"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            Fp8Linear.from_safetensors(tmp_path, *names, **options)


# Fused experts


def fused(sample, stem):
    return {name.replace("weight", stem): x for name, x in sample.tensors.items()}


def gpt_oss(shape, stem):
    sample = mxfp4(shape, ("weight_blocks", "weight_scales"))
    blocks = sample.tensors["weight_blocks"].unflatten(-1, (-1, 16))
    bias = sevens("cpu", *shape[:-1]).to(BF16)
    sample = changed(sample, weight_blocks=blocks, weight_bias=bias)
    return fused(sample, stem), sample.values, bias


@pytest.mark.parametrize(
    ("half", "block", "apart"),
    [
        (128, (128, 128), True),
        (192, (128, 128), True),
        (192, (128, 128), False),
        (96, (32, 32), True),
        (96, (None, None), True),
    ],
)
def test_fused_experts(tmp_path, half, block, apart):
    shape = (2, half if apart else 2 * half, 256)
    parts = [fp8(shape, block, "weight_scale_inv") for _ in range(1 + apart)]
    joined = {name: torch.cat([x.tensors[name] for x in parts], 1) for name in parts[0].tensors}
    joined |= {"weight_activation_scale": torch.tensor([1.0, 2.0])}
    joined |= {"weight_bias": (bias := torch.randn(2, 2 * half))}
    tensors = fused(Sample(joined, None), "gate_up_proj")
    down = fp8((2, 256, half), name="weight_scale_inv")
    save(tmp_path, {f"e.{k}": x for k, x in (tensors | fused(down, "down_proj")).items()})
    loaded = Fp8GroupedLinear(2, 256, 2 * half, frozen=True)
    loaded.load_state_dict(tensors)
    for layer in (loaded, Fp8GroupedLinear.from_safetensors(tmp_path, "e.gate_up_proj")):
        assert_holds(layer, torch.cat([x.values for x in parts], 1))
        assert (layer.input_scale.tolist(), layer.bias.tolist()) == ([1, 2], bias.tolist())
    assert_holds(Fp8GroupedLinear.from_safetensors(tmp_path, "e.down_proj"), down.values)


def test_fused_experts_go_on_in_the_next_shard(tmp_path):
    tensors = fused(sample := fp8((2, 128, 256), name="weight_scale_inv"), "e.down_proj")
    files = {key: f"{i}.safetensors" for i, key in enumerate(tensors)}
    for key, file in files.items():
        save_file({key: tensors[key]}, tmp_path / file)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    for path in (tmp_path, tmp_path / "0.safetensors"):
        assert_holds(Fp8GroupedLinear.from_safetensors(path, "e.down_proj"), sample.values)


def test_fused_experts_that_could_be_misread(tmp_path):
    def refuses(tensors, name, message):
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            Fp8GroupedLinear.from_safetensors(save(tmp_path, tensors), name)

    sample = fp8((2, 704, 128), name="weight_scale_inv")
    refuses(fused(sample, "gate_up_proj"), "gate_up_proj", "fits both 128x128 blocks over all 704")
    refuses(sample.under("a."), "a.weight", r"has no a\.weight\.weight")
    smoothed = changed(sample, weight_pre_quant_scale=torch.ones(128))
    refuses(fused(smoothed, "down_proj"), "down_proj", "SmoothQuant")

    gate_up, down = fp8((2, 128, 512)), fp8((2, 256, 128))
    tensors = fused(gate_up, "gate_up_proj") | fused(down, "down_proj")
    refuses(tensors, "down_proj", r"is stored as \[G, K, N\].* even output features")
    layer = Fp8GroupedLinear(2, 256, 128, bias=False, frozen=True)
    scales = down.tensors["weight_scale"]
    layer.load_state_dict({"weight": down.tensors["weight"].mT, "weight_scale_inv": scales.mT})
    assert_holds(layer, down.values.mT)


def test_gpt_oss_goes_from_its_file_to_moe(device, tmp_path):
    # As with its 2880, K is no multiple of 128.
    gate_up, w1, b1 = gpt_oss((2, 192, 160), "e.gate_up_proj")
    down, w2, b2 = gpt_oss((2, 160, 96), "e.down_proj")
    save(tmp_path, gate_up | down)

    def load(name, **options):
        return Fp8GroupedLinear.from_safetensors(tmp_path, f"e.{name}", device=device, **options)

    assert_holds(load("gate_up_proj", interleaved=False), w1)
    x, ids, weights = sevens("cpu", 9, 160) / 64, torch.randint(0, 2, (9, 1)), torch.rand(9, 1)
    hidden = torch.einsum("tk,tnk->tn", x, w1[ids[:, 0]]) + b1[ids[:, 0]]
    gate, up = hidden[:, ::2].clamp(max=7), hidden[:, 1::2].clamp(-7, 7)
    hidden = gate * torch.sigmoid(1.702 * gate) * (up + 1)
    expected = weights * (torch.einsum("tk,tnk->tn", hidden, w2[ids[:, 0]]) + b2[ids[:, 0]])

    arguments = moe_arguments(load("gate_up_proj"), load("down_proj"))
    assert torch.equal(arguments["w2_bias"].cpu(), b2)
    tokens = (tensor.to(device) for tensor in (x, ids, weights))
    y = fp8gemm.moe(*tokens, **arguments, activation="swiglu_oai", clamp=7)
    # The hidden values are rounded to E4M3, which costs 2.6% of their norm.
    assert (y.cpu() - expected).norm() < 0.035 * expected.norm()


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
@pytest.mark.parametrize("inner", [64, 96, 192])
def test_halves_that_were_joined_reach_moe_without_doubt(device, tmp_path, inner):
    gate, up, down = fp8((1, inner, 256)), fp8((1, inner, 256)), fp8((1, 256, inner))
    save(tmp_path, gate.under("gate.") | up.under("up.") | down.under("down."))
    w1 = Fp8GroupedLinear.from_safetensors(tmp_path, "gate", "up", device=device)
    w2 = Fp8GroupedLinear.from_safetensors(tmp_path, "down", device=device)
    x, ones = sevens("cpu", 16, 256) / 512, torch.ones(16, 1, device=device)
    expected = nn.functional.silu(x @ gate.values[0].T) * (x @ up.values[0].T) @ down.values[0].T
    y = fp8gemm.moe(x.to(device), 0 * ones.int(), ones, **moe_arguments(w1, w2))
    assert (y.cpu() - expected).norm() < 0.035 * expected.norm()


@pytest.mark.parametrize(("inner", "block"), [(352, 128), (112, 64), (56, 32)])
def test_halves_that_the_checkpoint_may_have_joined_reach_moe_with_a_warning(inner, block):
    w1 = Fp8GroupedLinear(1, 128, 2 * inner, bias=False, frozen=True)
    w2 = Fp8GroupedLinear(1, inner, 128, frozen=True)
    w1.load_state_dict(state := fp8((1, 2 * inner, 128), (block, block)).tensors)
    with pytest.warns(fp8gemm.ScalingWarning, match="repeat the scales to one for each row"):
        moe_arguments(w1, w2)
    rows = state["weight_scale"].repeat_interleave(block, 1)[:, : 2 * inner]
    w1.load_state_dict(state | {"weight_scale": rows})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert moe_arguments(w1, w2)["w1_scaling"] == f"1x{block}"


def test_moe_arguments_trace_into_one_graph(device, compile_):
    w1, w2 = (Fp8GroupedLinear(2, 128, n, device=device).freeze() for n in (256, 128))
    x, ones = torch.randn(2, 128, device=device), torch.ones(2, 1, device=device)

    def layer(x):
        return fp8gemm.moe(x, ones.int(), ones, **moe_arguments(w1, w2))

    assert torch.equal(compile_(layer, fullgraph=True)(x), layer(x))


def test_moe_takes_only_frozen_grouped_layers():
    frozen = Fp8GroupedLinear(2, 16, 16, frozen=True)
    for other in (Fp8GroupedLinear(2, 16, 16), Fp8Linear(16, 16, frozen=True)):
        with pytest.raises(fp8gemm.ArgumentError, match="w2 is no frozen Fp8GroupedLinear"):
            moe_arguments(frozen, other)
