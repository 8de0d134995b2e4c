"""How the layers store, convert and load their weights. No kernel runs here."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import fp8gemm
from common import E4M3, E5M2
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear


def stored(prefix="", n=256, k=200, dtype=E4M3):
    """A layer as FP8 checkpoints have it, with values that every conversion keeps."""
    weight = torch.randint(-4, 5, (n, k)).float()
    weight[::128, ::128] = 448
    scales = 2.0 ** torch.randint(-3, 3, (-(-n // 128), -(-k // 128)))
    fields = {"weight": weight.to(dtype), "weight_scale_inv": scales, "bias": torch.randn(n)}
    return {prefix + name: tensor for name, tensor in fields.items()}


def values(state, prefix=""):
    weight = state[prefix + "weight"].float()
    if prefix + "weight_scale_inv" not in state:
        return weight
    scales = state[prefix + "weight_scale_inv"].float()
    spread = scales.repeat_interleave(128, -2).repeat_interleave(128, -1)
    return weight * spread[..., : weight.shape[-2], : weight.shape[-1]]


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["e4m3", "e5m2", "bf16 scales", "e8m0 scales", "wide"])
def test_either_layer_loads_any_weight(kind, frozen, assign):
    state = stored("0.", dtype=E5M2 if kind == "e5m2" else E4M3)
    if kind == "wide":
        state = {"0.weight": values(state, "0."), "0.bias": state["0.bias"]}
    if kind.endswith("scales"):
        dtype = torch.bfloat16 if kind == "bf16 scales" else torch.float8_e8m0fnu
        state["0.weight_scale_inv"] = state["0.weight_scale_inv"].to(dtype)
    before = dict(state)
    model = nn.Sequential(Fp8Linear(200, 256, frozen=frozen, device="meta" if assign else "cpu"))
    model.load_state_dict(state, assign=assign)
    assert torch.equal(values(model.state_dict(), "0."), values(state, "0."))
    assert (model[0].weight.dtype, model[0].frozen) == (E4M3 if frozen else torch.float32, frozen)
    assert state == before


def test_a_master_layer_saves_as_nn_linear_does():
    nn.Linear(200, 256).load_state_dict(Fp8Linear(200, 256).state_dict())


def test_scales_that_are_missing_or_misshapen():
    state = stored()
    state["weight_scale_inv"] = state["weight_scale_inv"][:1]
    with pytest.raises(fp8gemm.ArgumentError, match=r"floats of shape \[2, 2\]"):
        Fp8Linear(200, 256, frozen=True).load_state_dict(state)
    del state["weight_scale_inv"]
    with pytest.raises(fp8gemm.ArgumentError, match="weight_scale_inv is missing"):
        Fp8Linear(200, 256).load_state_dict(state, strict=False)
    with pytest.raises(RuntimeError, match=r"Missing key.*weight_scale_inv"):
        Fp8Linear(200, 256, frozen=True).load_state_dict(state)


def test_casting_a_model_leaves_frozen_weights_alone():
    layer = Fp8Linear(200, 256).freeze()
    before = values(layer.state_dict())
    assert torch.equal(values(layer.half().to(torch.bfloat16).state_dict()), before)
    assert [p.dtype for p in layer.parameters()] == [E4M3, torch.float32, torch.bfloat16]
    assert all(p.is_meta for p in layer.to("meta").parameters())


@pytest.mark.parametrize("frozen", [False, True])
def test_safetensors_round_trip(tmp_path, frozen):
    save_file(state := stored(), path := tmp_path / "layer.safetensors")
    save_file(Fp8Linear.from_safetensors(path, frozen=frozen).state_dict(), path)
    layer = Fp8Linear.from_safetensors(path)
    assert torch.equal(values(layer.state_dict()), values(state))
    assert torch.equal(layer.bias, state["bias"])


def test_experts_are_joined_and_stacked_across_shards(tmp_path):
    state = {}
    for expert in range(3):
        state |= stored(f"experts.{expert}.gate.") | stored(f"experts.{expert}.up.")
    for shard in range(2):
        save_file(dict(list(state.items())[shard::2]), tmp_path / f"{shard}.safetensors")
    layer = Fp8GroupedLinear.from_safetensors(
        tmp_path, "experts.{}.gate", "experts.{}.up", experts=range(1, 3)
    )
    assert (layer.groups, layer.out_features, layer.in_features) == (2, 512, 200)
    gate, up = values(layer.state_dict())[1].chunk(2)
    assert torch.equal(gate, values(state, "experts.2.gate."))
    assert torch.equal(up, values(state, "experts.2.up."))

    save_file(layer.state_dict(), path := tmp_path / "stacked")
    assert torch.equal(Fp8GroupedLinear.from_safetensors(path).bias, layer.bias)


def test_from_linears():
    originals = [nn.Linear(8, 4, dtype=torch.float16) for _ in range(2)]
    layer = Fp8GroupedLinear.from_linears(originals)
    torch.testing.assert_close(layer.weight[1], originals[1].weight, rtol=0, atol=0)
    with pytest.raises(fp8gemm.ArgumentError, match="the layers differ"):
        Fp8GroupedLinear.from_linears([originals[0], nn.Linear(8, 4, bias=False)])


@pytest.mark.parametrize(
    ("load", "message"),
    [
        (lambda path: Fp8Linear.from_safetensors(path, "c"), r"has no c\.weight"),
        (lambda path: Fp8Linear.from_safetensors(path, "a", "b"), "cannot be joined"),
        (lambda path: Fp8Linear.from_safetensors(path, "norm"), "is not a matrix"),
        (lambda path: Fp8Linear.from_safetensors(__file__), "is damaged"),
        (lambda path: Fp8GroupedLinear.from_safetensors(path, "a"), "needs 3 dimensions"),
        (lambda path: Fp8GroupedLinear.from_safetensors(path, "a", experts=[0]), "no place"),
    ],
)
def test_bad_checkpoints(tmp_path, load, message):
    state = stored("a.", n=100) | stored("b.") | {"norm.weight": torch.ones(8)}
    save_file(state, tmp_path / "model.safetensors")
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        load(tmp_path)
