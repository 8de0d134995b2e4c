"""Each checkpoint format loads with its very values, and runs."""

import copy
import json

import pytest
import torch
from safetensors.torch import save_file
from stored_samples import (
    BF16,
    E8M0,
    FORMATS,
    SHAPE,
    W4AFP8,
    Sample,
    assert_holds,
    assert_multiplies_by,
    changed,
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
from common import E4M3, E5M2
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, convert


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


each_format = pytest.mark.parametrize("name", FORMATS)
each_kernel = pytest.mark.parametrize(
    "name",
    ["rows", "tensor", "64x32", "minimax-m3", "mxfp4 packed", "int4 by 32", "w4afp8"],
)


@each_format
def test_every_way_to_load_keeps_the_values(device, tmp_path, name):
    sample = sample_of(name)
    first = read(tmp_path, sample, device=device)
    assert f"{first.weight_format} {first.weight_scaling}" == FORMATS[name][1]
    layers = [first, read(tmp_path, sample, frozen=False)]
    for state in (sample.tensors, first.state_dict()):
        for frozen, home in ((True, device), (True, "meta"), (False, device)):
            layers.append(Fp8Linear(256, 160, False, home, frozen=frozen))
            on_device = {field: x.to(device) for field, x in state.items()}
            layers[-1].load_state_dict(on_device, assign=home == "meta")
    save_file(first.state_dict(), path := tmp_path / "saved.safetensors")
    layers += [Fp8Linear.from_safetensors(path), copy.deepcopy(first).half().type(BF16)]
    for layer in layers:
        assert_holds(layer, sample.values)


@each_kernel
def test_both_passes_are_exact(device, tmp_path, name):
    sample = sample_of(name)
    assert_multiplies_by(read(tmp_path, sample, device=device), sample.values)


@each_kernel
def test_experts_are_joined_stacked_and_run(device, tmp_path, name):
    parts = {f"{g}.{part}.": sample_of(name, (96, 256)) for g in range(2) for part in ("w1", "w3")}
    tensors = {key: x for prefix, part in parts.items() for key, x in part.under(prefix).items()}
    save(tmp_path, tensors, parts["0.w1."].config)
    layer = Fp8GroupedLinear.from_safetensors(
        tmp_path, "{}.w1", "{}.w3", experts=range(2), device=device
    )
    values = torch.stack([part.values for part in parts.values()]).view(2, 192, 256)
    save_file(layer.state_dict(), path := tmp_path / "saved.safetensors")
    assert_holds(Fp8GroupedLinear.from_safetensors(path), values)
    assert_multiplies_by(layer, values)


@pytest.mark.parametrize("name", ["minimax-m3", "mxfp4 packed", "int4 by 32"])
def test_compiled_and_exported_layers_agree(device, compile_, tmp_path, name):
    sample = sample_of(name)
    layer = read(tmp_path, changed(sample, input_scale=torch.tensor(0.5)), device=device)
    assert_multiplies_by(compile_(layer), sample.values)
    exported = torch.export.export(layer, (sevens(device, 3, 256),)).module()
    assert_multiplies_by(exported, sample.values)


def test_a_gradient_through_any_scales_is_as_near_as_in_training(device, tmp_path):
    sample = changed(int4(SHAPE), weight_scale=torch.rand(160, 8).to(BF16))
    layer, x = read(tmp_path, sample, device=device), sevens(device, 64, 256).requires_grad_()
    dy = sevens(device, 64, 160)
    expected = dy @ layer.dequantized_weight()
    # Only the weight is rounded here, which costs 2.6% of its norm.
    assert (torch.autograd.grad(layer(x), x, dy)[0] - expected).norm() < 0.03 * expected.norm()


def test_narrow_e8m0_scales_are_kept_as_stored(tmp_path):
    sample = sample_of("minimax-m3")
    scales = read(tmp_path, sample).to(BF16).weight_scale_inv
    assert scales.dtype == E8M0
    assert torch.equal(scales.view(torch.uint8), sample.tensors["weight_scale_inv"])


def test_a_layer_takes_on_one_format_after_another(device):
    layer = Fp8Linear(256, 160, False, device, frozen=True)
    for name in ("mxfp4 packed", "rows", "int4 by 32"):
        layer.load_state_dict((sample := sample_of(name)).tensors)
        assert_holds(layer, sample.values)
    with pytest.raises(fp8gemm.ArgumentError, match="came apart from its weight"):
        layer.load_state_dict({"weight_scale": torch.ones(160, 1)}, strict=False)
    with pytest.raises(fp8gemm.ArgumentError, match="weight_scale_inv is missing"):
        layer.load_state_dict({"weight": torch.ones(SHAPE).to(E4M3)}, strict=False)
    with pytest.raises(RuntimeError, match=r"checkpoint's is \[160, 128\], but the layer's is"):
        layer.load_state_dict(mxfp4((160, 128)).tensors)
    assert_holds(layer, sample.values)
    other = copy.deepcopy(layer)
    other.reset_parameters()
    assert_holds(other, torch.zeros(SHAPE))
    layer.load_state_dict({"weight": (plain := sevens("cpu", *SHAPE))})
    assert_holds(layer, plain)


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
@pytest.mark.parametrize("order", [1, -1])
def test_each_tensor_in_a_call_of_its_own(device, order):
    sample = changed(sample_of("rows"), input_scale=torch.tensor([0.25]))
    layer = Fp8Linear(256, 160, False, device, frozen=True)
    for name, x in list(sample.tensors.items())[::order]:
        layer.load_state_dict({name: x}, strict=False)
    assert layer.input_scale == 0.25
    assert_multiplies_by(layer, sample.values)


@pytest.mark.parametrize("name", ["rows", "deepseek-v4.1 dense", "deepseek-v4 experts"])
def test_convert_takes_what_a_linear_carries(device, name):
    sample, original = sample_of(name), nn.Linear(256, 160, bias=False)
    del original.weight
    for field, x in changed(sample, input_scale=torch.tensor(0.5)).tensors.items():
        original.register_parameter(field, nn.Parameter(x.to(device), requires_grad=False))
    original.weight_note = "kept"
    convert(model := nn.Sequential(original))
    assert set(model[0].state_dict()) == {"weight", "weight_scale_inv", "input_scale"}
    assert (model[0].input_scale, model[0].weight_note) == (0.5, "kept")
    assert_holds(model[0], sample.values)


def test_packing_needs_a_device(tmp_path, monkeypatch):
    monkeypatch.delenv("FP8GEMM_DEVICE", raising=False)
    with pytest.raises(fp8gemm.ArgumentError, match="MXFP4, which a kernel must pack"):
        read(tmp_path, mxfp4(SHAPE))


def test_a_row_that_packing_cannot_hold_is_not_rounded(device, tmp_path):
    sample = mxfp4(SHAPE)
    sample.tensors["weight_scale"][7, 3] = 60
    with pytest.raises(fp8gemm.ArgumentError, match="binades"):
        read(tmp_path, sample, device=device)


def test_a_later_releases_packing_is_refused(device, tmp_path):
    state = read(tmp_path, int4(SHAPE), device=device).state_dict()
    state["weight_scale_inv"] = state["weight_scale_inv"].unsqueeze(-1)
    with pytest.raises(fp8gemm.ArgumentError, match="packed in version 2"):
        read(tmp_path, Sample(state, None))


def test_rounding_another_fp8_type_is_not_silent():
    layer, weight = Fp8Linear(256, 160, False, frozen=True), torch.randn(SHAPE).to(E5M2)
    with pytest.warns(UserWarning, match=r"float8_e5m2, and rounding it .* by 0\.0"):
        layer.load_state_dict({"weight": weight, "weight_scale": torch.ones(160, 1)})


# Static scales of the input


@pytest.mark.parametrize("name", ["input_scale", "activation_scale"])
def test_a_static_scale_saturates_in_both_passes(device, tmp_path, name):
    sample = sample_of("tensor")
    layer = read(tmp_path, changed(sample, **{name: torch.tensor([0.25])}), device=device).half()
    assert layer.input_scale.dtype == torch.float32
    x, dy, values = sevens(device, 4, 256), sevens(device, 4, 160), sample.values.to(device)
    x[1, 5] = -7 * 64
    y = layer(x.requires_grad_())
    assert torch.equal(y, x.clamp(-112, 112) @ values.T)
    assert torch.equal(torch.autograd.grad(y, x, dy)[0], dy @ values * (x > -112))
    layer.input_scale = None
    assert torch.equal(layer(x), x @ values.T)


def test_each_expert_has_its_own_static_scale(device, tmp_path):
    tensors, values = {}, []
    for prefix, scale in {"0.a.": 1 / 128, "0.b.": 1 / 256, "1.a.": 1.0, "1.b.": 1.0}.items():
        part = changed(fp8((16, 128), (None, None)), input_scale=torch.tensor(scale))
        tensors |= part.under(prefix)
        values.append(part.values.to(device))
    save(tmp_path, tensors)
    layer = Fp8GroupedLinear.from_safetensors(
        tmp_path, "{}.a", "{}.b", experts=range(2), device=device
    )
    x = sevens(device, 6, 128)
    first, second = (
        x[:2].clamp(-3.5, 3.5) @ torch.cat(values[:2]).T,
        x[2:5] @ torch.cat(values[2:]).T,
    )
    y = layer(x, torch.tensor([2, 5], device=device))
    assert torch.equal(y, torch.cat([first, second, x.new_zeros(1, 32)]))


def test_a_models_own_input_scale_is_not_taken_for_a_static_one(device):
    model = nn.Sequential(nn.Linear(128, 16, bias=False, device=device))
    model[0].weight.data = values = sevens(device, 16, 128)
    model[0].register_buffer("input_scale", torch.tensor(1.0))
    convert(model, frozen=True)
    model.load_state_dict(model.state_dict() | {"0.input_scale": torch.tensor(-1e-3)})
    assert model[0].input_scale == -1e-3
    assert_multiplies_by(model[0], values.cpu())


def test_an_fp8_bias_does_not_give_a_master_weight_its_type(tmp_path):
    sample, bias = fp8((16, 128)), torch.ones(16)
    save_file(sample.tensors | {"bias": bias.to(torch.float8_e4m3fn)}, tmp_path / "a.safetensors")
    layer = Fp8Linear.from_safetensors(tmp_path, frozen=False)
    assert torch.equal(layer.weight, sample.values.bfloat16())
    assert torch.equal(layer.bias, bias.bfloat16())


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
def test_w4afp8_checkpoints_have_fp8_layers_too(tmp_path):
    sample = fp8((256, 256), name="weight_scale_inv")
    save_file(sample.tensors, tmp_path / "a.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(W4AFP8))
    assert torch.equal(Fp8Linear.from_safetensors(tmp_path).dequantized_weight(), sample.values)


@pytest.mark.parametrize(
    ("dtype", "stated"),
    [
        (torch.float8_e5m2, {}),
        (torch.float8_e4m3fn, {"global_quant_config": {"input_tensors": {"dtype": "fp8_e5m2"}}}),
        (torch.float8_e4m3fn, {"config_groups": {"0": {"input_activations": {"type": "int"}}}}),
        (torch.float8_e4m3fn, {"activation_scheme": "dynamic"}),
    ],
)
def test_an_input_scale_that_is_not_for_e4m3_is_not_applied(device, tmp_path, dtype, stated):
    sample = fp8((16, 128))
    stored = {"weight": sample.tensors["weight"].float().to(dtype)}
    stored["input_scale"] = torch.tensor(7 / 57344)
    save_file(sample.tensors | stored, tmp_path / "a.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": stated}))
    x = torch.full((2, 128), 7.0)
    layer = Fp8Linear.from_safetensors(tmp_path, device=device)
    assert layer.input_scale is None
    expected = x @ layer.dequantized_weight().cpu().T
    assert (layer(x.to(device)).cpu() - expected).norm() < 1e-3 * expected.norm()
