"""`convert` keeps what a model does, or refuses."""

import copy
import io
import warnings

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import fp8gemm
from fp8gemm.nn import convert
from fp8gemm.testing import dequantize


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
    with pytest.raises(fp8gemm.ArgumentError, match="do not freeze this layer"):
        model(torch.ones(128, device=device).to(model[0].weight.dtype))


class Owner(nn.Module):
    """It does `use(x, child)`, where other models would call the child."""

    def __init__(self, use, device):
        super().__init__()
        self.use, self.child = use, nn.Linear(128, 16, bias=False, device=device)
        # Quantisation loses nothing of these.
        self.child.weight.data = torch.randint(-2, 3, (16, 128), device=device) * 3.5

    def forward(self, x):
        return self.use(x, self.child)

    def score(self, x):
        return x @ self.child.weight.float().T


def under_autocast(x, child):
    with torch.autocast(x.device.type, torch.bfloat16):
        return nn.functional.linear(x, child.weight).float()


def widened(x, child):
    return x @ child.weight.float().T


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


READS = {
    "float": widened,
    "to": lambda x, child: nn.functional.linear(x, weight=child.weight.to(x.dtype)),
    "views": lambda x, child: x @ child.weight.data.detach()[:].T.contiguous().type_as(x),
    "cat": lambda x, child: x @ torch.cat(child.weight.chunk(2)).float().T,
    "copy": lambda x, child: x @ x.new_empty(16, 128).copy_(child.weight).T,
    "deepcopy": lambda x, child: x @ copy.deepcopy(child.weight).float().T,
    "tolist": lambda x, child: x @ x.new_tensor(child.weight.tolist()).T,
    "complex": lambda x, child: x @ child.weight.cfloat().real.T,
    "autocast": under_autocast,
}


@pytest.mark.parametrize("read", READS)
def test_an_owner_cannot_compute_with_a_frozen_weight(device, read):
    model, x = Owner(READS[read], device), torch.ones(2, 128, device=device)
    expected, frozen = model(x), copy.deepcopy(model)
    convert(frozen, frozen=True)
    with pytest.raises(fp8gemm.ArgumentError, match=r"leave the layer out with convert"):
        frozen(x)
    convert(model)
    assert torch.equal(model(x), expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.score,
        saved_and_loaded,
        lambda model: model.to_empty(device=model.child.weight.device),
        lambda model: torch.compile(model, backend="aot_eager"),
        lambda model: (
            model.child.register_forward_hook(lambda m, _, y: widened(y, m)) and model.child
        ),
        lambda model: lambda x: torch.func.functional_call(model, model.state_dict(), x),
    ],
    ids=["method", "pickled", "to_empty", "compiled", "hook", "functional_call"],
)
def test_the_weight_stays_guarded(device, use):
    convert(model := Owner(widened, device))
    model.child.freeze()
    with pytest.raises(fp8gemm.ArgumentError, match="computes with a frozen layer's weight"):
        use(model)(torch.ones(2, 128, device=device))
    torch.compiler.reset()


def inspects(x, child):
    weight = child.weight
    return child(x.to(weight.device)) + weight.new_zeros(weight.shape[0], dtype=x.dtype)


def inspects_data(x, child):
    return child(x.to(child.weight.data.device))


def multiplies(x, child):
    a = fp8gemm.quantize(x)
    return fp8gemm.matmul(*a, child.weight, child.weight_scale_inv, out_dtype=x.dtype)


def scales_by_hand(x, child):
    return x @ (child.weight.float() * child.weight_scale_inv).T


@pytest.mark.parametrize("use", [inspects, inspects_data, multiplies, scales_by_hand])
def test_right_uses_of_a_frozen_weight_still_work(device, compile_, use):
    model, x = Owner(use, device), torch.full((2, 128), 7.0, device=device)
    weight = model.child.weight.detach()
    convert(model, frozen=True)
    assert torch.equal(model(x), x @ weight.T)
    assert torch.equal(compile_(model, fullgraph=use is not scales_by_hand)(x), x @ weight.T)
    assert model.child.weight is model.get_parameter("child.weight")
    assert type(model.child.weight) is nn.Parameter
    assert torch.equal(dequantize(*model.state_dict().values(), "128x128"), weight)


def test_an_owner_may_replace_a_frozen_weights_data(device):
    def replace(x, child):
        child.weight.data, child.weight.note = x, "loaded"

    convert(model := Owner(replace, device), frozen=True)
    model(torch.ones(16, 128, device=device).to(torch.float8_e4m3fn))
    assert (model.child.weight.float() == 1).all()
    assert model.child.weight.note == "loaded"


def replace_weight(layer, weight):
    """As accelerate does."""
    layer._parameters["weight"] = nn.Parameter(weight, requires_grad=False)


def load_weight(layer, weight):
    layer.load_state_dict({"weight": weight}, strict=False)


def load_scales(layer, _):
    layer.load_state_dict({"weight_scale_inv": torch.ones(1, 1)}, strict=False)


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
@pytest.mark.parametrize("load", [replace_weight, load_weight, load_scales])
@pytest.mark.parametrize("origin", ["converted", "copied", "meta"])
def test_half_of_a_new_pair_warns(device, origin, load):
    home = "meta" if origin == "meta" else device
    convert(model := nn.Sequential(nn.Linear(128, 16, bias=False, device=home)), frozen=True)
    model = copy.deepcopy(model) if origin == "copied" else model
    model = model.to_empty(device=device) if origin == "meta" else model
    x, weight = torch.full((2, 128), 7.0, device=device), torch.full((16, 128), 3.5, device=device)
    model(x)
    load(model[0], weight.to(torch.float8_e4m3fn))
    with pytest.warns(fp8gemm.ScalingWarning, match="got only one of its weight and"):
        model.to(device)(x)
    model[0].load_state_dict(
        {"weight": weight.to(torch.float8_e4m3fn), "weight_scale_inv": torch.ones(1, 1)}
    )
    assert torch.equal(model(x), x @ weight.T)


def test_a_hook_may_offload_a_frozen_weight(device):
    convert(model := nn.Sequential(nn.Linear(128, 16, device=device)), frozen=True)
    model[0].register_forward_hook(lambda layer, *_: replace_weight(layer, layer.weight.to("meta")))
    model(torch.ones(2, 128, device=device))
    assert type(model[0].weight) is nn.Parameter
