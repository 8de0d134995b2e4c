"""`convert` keeps what a model does, or refuses."""

import copy
import warnings

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, convert


def test_convert_keeps_what_is_shared_and_skips_subclasses():
    shared, attention = nn.Linear(8, 8), nn.MultiheadAttention(8, 1)
    model = nn.ModuleDict({"a": shared, "b": shared, "c": nn.Linear(8, 8), "d": attention})
    with pytest.warns(UserWarning, match=r"convert left 'd.out_proj' \(a NonDynamic"):
        assert convert(model.eval(), where=lambda name: name != "c") == ["a", "b"]
    assert model.a is model.b
    assert model.a.weight is shared.weight
    assert not model.a.training
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert convert(model, frozen=True, where=lambda name: name != "d.out_proj") == ["c"]
    assert model.c.frozen


def test_convert_says_which_experts_it_left():
    experts = type("OddExperts", (nn.Module,), {})()
    experts.w1 = nn.Parameter(torch.ones(2, 8, 8))
    with pytest.warns(UserWarning, match=r"convert left '0' and 1 more \(a OddExperts"):
        assert convert(nn.Sequential(experts, experts, nn.Conv1d(8, 8, 3))) == []


def test_hooks_and_their_handles_still_work(device):
    model = nn.Sequential(nn.Linear(128, 32, device=device))
    model[0].register_buffer("shift", torch.tensor(3.0, device=device))
    model[0].register_forward_pre_hook(lambda _, inputs: 0 * inputs[0])
    handle = model[0].register_forward_hook(lambda layer, _, y: y + layer.shift)
    convert(model, frozen=True)
    x = torch.ones(128, device=device)
    assert torch.equal(model(x), model[0].bias + 3)
    handle.remove()
    assert torch.equal(model(x), model[0].bias)


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (nn.utils.spectral_norm, "computes its weight or bias"),
        (lambda layer: prune.identity(layer, "bias"), "computes its weight or bias"),
        (lambda layer: setattr(layer, "forward", abs), "has a forward of its own"),
        (lambda layer: layer.register_load_state_dict_pre_hook(print), "has a load_state_dict"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(alter, message):
    model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))
    alter(model[1])
    with pytest.raises(fp8gemm.ArgumentError, match=f"layer '1' {message}"):
        convert(model)
    assert type(model[0]) is nn.Linear


def test_a_layer_that_was_compiled_is_replaced_too(device):
    model, x = nn.Sequential(nn.Linear(128, 32, device=device)), torch.ones(128, device=device)
    model[0].compile(backend="eager")
    convert(model)
    assert torch.equal(model(x), model[0].forward(x))


def test_a_lone_layer_is_refused():
    with pytest.raises(fp8gemm.ArgumentError, match="is itself an nn"):
        convert(nn.Linear(8, 8))


@pytest.mark.parametrize("frozen", [False, True])
def test_an_encoder_uses_fp8_for_inference_too(device, frozen):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(128, 2, 128, dropout=0, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 1).to(device), torch.randn(2, 4, 128).to(device)
    mask = torch.tensor([[False] * 4, [False, False, True, True]], device=device)
    original = copy.deepcopy(model)
    convert(model, frozen=frozen)
    with torch.no_grad():
        wide, training, inference = (
            module.train(mode)(x, src_key_padding_mask=mask)
            for module, mode in ((original, True), (model, True), (model, False))
        )
    assert (inference - training).norm() < (wide - training).norm() / 4


def test_an_owner_that_casts_to_the_weights_type_is_told_what_to_do(device):
    model = nn.Sequential(nn.Linear(128, 32, device=device))
    convert(model, frozen=True)
    with pytest.raises(fp8gemm.ArgumentError, match="as T5 does for its wo, do not freeze"):
        model(torch.ones(128, device=device).to(model[0].weight.dtype))


def test_a_weight_that_may_override_linear_warns():
    class Own(nn.Parameter):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return super().__torch_function__(func, types, args, kwargs or {})

    model = nn.Sequential(nn.Linear(128, 16))
    model[0].weight = Own(model[0].weight.data)
    with pytest.warns(UserWarning, match="type Own, whose __torch_function__ a layer does not"):
        convert(model)


def test_a_shallow_copy_loads_after_the_model_is_gone():
    convert(model := nn.Sequential(nn.Linear(128, 16)))
    model, bias = copy.copy(model), torch.arange(16.0)
    model.load_state_dict({"0.bias": bias}, strict=False)
    assert torch.equal(model[0].bias, bias)


class Adapted(nn.Linear):
    def forward(self, x):
        return super().forward(x) + x


@pytest.mark.parametrize(
    "make", [Fp8Linear.from_linear, lambda x: Fp8GroupedLinear.from_linears([x])]
)
def test_what_a_new_layer_does_not_run_warns(make):
    with pytest.warns(UserWarning, match="has a forward of its own, which the new layer does not"):
        make(Adapted(16, 16))
    hooked = nn.Linear(16, 16)
    hooked.register_forward_hook(lambda _, x, y: y + x[0])
    with pytest.warns(UserWarning, match="has hooks, which the new layer does not run"):
        make(hooked)


def test_layers_that_compute_their_weights_are_not_stacked():
    layer = nn.utils.parametrizations.spectral_norm(nn.Linear(16, 16))
    with pytest.raises(fp8gemm.ArgumentError, match=r"originals\[0\] stores no weight"):
        Fp8GroupedLinear.from_linears([layer])


@pytest.mark.parametrize(
    ("dtype", "name"), [(torch.bfloat16, "weight_scale"), (torch.float8_e4m3fn, "scale_weight")]
)
def test_a_layer_that_was_left_does_not_drop_scales_silently(dtype, name):
    model = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16))
    convert(model, where="0".__eq__)
    state = {"1.weight": torch.ones(16, 16).to(dtype), f"1.{name}": torch.tensor(0.5)}
    with pytest.warns(fp8gemm.ScalingWarning, match=f"was not converted, and drops 1.{name}"):
        model.load_state_dict(state, strict=False)
    part = nn.Sequential(nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16)))
    convert(nn.Sequential(part), where="0.0.0".__eq__)
    with pytest.warns(fp8gemm.ScalingWarning, match=f"was not converted, and drops 0.1.{name}"):
        part.load_state_dict({f"0.{key}": x for key, x in state.items()}, strict=False)


def test_a_pruned_weight_that_has_lost_its_scales_warns():
    model = nn.Sequential(nn.Linear(128, 16))
    values = (torch.randn(16, 128) * 80).clamp(-448, 448).to(torch.float8_e4m3fn).float()
    model[0].weight.data = values * (torch.arange(128) % 4 < 2)
    with pytest.warns(fp8gemm.ScalingWarning, match="FP8 values that have lost their scales"):
        convert(model)


def test_symbolic_tracing_is_pointed_to_export():
    with pytest.raises(fp8gemm.ArgumentError, match=r"type Proxy.*trace it with torch\.export"):
        torch.fx.symbolic_trace(nn.Sequential(Fp8Linear(16, 16)))
