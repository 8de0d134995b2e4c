"""Checkpoints that their formats' own libraries wrote load with those libraries' values."""

import pytest
import torch
import transformers
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationConfig,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams
from safetensors.torch import load_file, save_file
from transformers.integrations import finegrained_fp8, mxfp4

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, moe_arguments

BF16 = torch.bfloat16


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def uneven(*shape):
    """Each group of 32 has a size of its own, so that a misplaced scale shows."""
    sizes = 2 ** (4 * torch.rand(*shape[:-1], shape[-1] // 32)) / 64
    return torch.randn(shape) * sizes.repeat_interleave(32, -1)


def assert_matches(layer, theirs):
    """Some libraries round their result to BF16."""
    assert torch.equal(layer.dequantized_weight().to(theirs.dtype), theirs)


def assert_near(ours, theirs, bound):
    assert (ours - theirs).norm() < bound * theirs.norm()


# compressed-tensors


def calibrate(layer):
    """What llm-compressor's observers would do."""
    weights, (n, k) = layer.quantization_scheme.weights, layer.weight.shape
    rows, columns = weights.block_structure or (
        n if weights.strategy == "tensor" else 1,
        weights.group_size or k,
    )
    padded = torch.nn.functional.pad(layer.weight, (0, 0, 0, -n % rows))
    blocks = padded.view(-1, rows, k // columns, columns)
    scale, _ = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), weights)
    layer.weight_scale.data = scale.view_as(layer.weight_scale).to(layer.weight_scale.dtype)
    for name, value in {"input_scale": 1 / 64, "weight_global_scale": 1}.items():
        if hasattr(layer, name):
            getattr(layer, name).data.fill_(value)


def compress(folder, preset, **changes):
    """Writes two layers. Returns the library's dequantised weights of both."""
    model = torch.nn.ModuleDict({x: torch.nn.Linear(256, 192, dtype=BF16) for x in ("gate", "up")})
    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = scheme.weights.model_copy(update=changes)
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": scheme}))
    for layer in model.values():
        layer.weight.data = uneven(192, 256).to(BF16)
        calibrate(layer.requires_grad_(False))
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    compressor.update_config(folder)
    compressor.decompress_model(model)
    return model.gate.weight.data, model.up.weight.data


@pytest.mark.parametrize(
    ("preset", "changes", "format"),
    [
        ("FP8", {}, "fp8"),
        ("FP8_DYNAMIC", {}, "fp8"),
        ("FP8_BLOCK", {}, "fp8"),
        ("MXFP8", {}, "fp8"),
        ("MXFP4A16", {}, "mxfp4"),
        ("MXFP4", {}, "mxfp4"),
        ("W4A16", {}, "int4"),
        ("W4A16", {"group_size": 32}, "int4"),
        ("W4AFP8", {}, "int4"),
    ],
)
def test_compressed_tensors(tmp_path, preset, changes, format):
    gate, up = compress(tmp_path, preset, **changes)
    joined = Fp8Linear.from_safetensors(tmp_path, "gate", "up")
    assert (joined.weight_format, joined.input_scale) == (
        format,
        1 / 64 if preset == "FP8" else None,
    )
    assert_matches(joined, torch.cat([gate, up]))

    model = torch.nn.ModuleDict({x: Fp8Linear(256, 192, frozen=True) for x in ("gate", "up")})
    model.load_state_dict(load_file(tmp_path / "model.safetensors"))
    assert_matches(model.up, up)
    # These quantise without loss, so what remains is the library's rounding to BF16.
    x = torch.randint(-2, 3, (4, 256)) * 3.5
    assert_near(model.up(x), x @ up.float().T + model.up.bias, 2**-8)


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ("NVFP4A16", "NVFP4"),
        ("W4A16_ASYM", "asymmetric"),
        ("W8A8", "INT8"),
        ("W8A16", "INT8"),
        ("W2A16", "INT2"),
        ("MXFP6A16", "another format"),
    ],
)
def test_its_other_formats_are_refused(tmp_path, preset, message):
    compress(tmp_path, preset)
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        Fp8Linear.from_safetensors(tmp_path, "gate")


# transformers


def fp8_quantizer(**options):
    config = transformers.FineGrainedFP8Config(**options)
    return transformers.quantizers.AutoHfQuantizer.from_config(config)


def dequantized(quantizer, weight, scales):
    return finegrained_fp8.Fp8Dequantize(quantizer)._dequantize_one(weight, scales, torch.float32)


@pytest.mark.parametrize(
    ("block", "scale_format"),
    [((128, 128), "float"), ((128, 128), "ue8m0"), ((32, 32), "ue8m0"), ((1, 32), "ue8m0")],
)
def test_transformers_fp8(tmp_path, block, scale_format):
    quantizer = fp8_quantizer(weight_block_size=block, scale_fmt=scale_format)
    weights = {
        "o_proj.weight": uneven(256, 384),
        "experts.gate_up_proj": uneven(2, 256, 384),
        "experts.down_proj": uneven(2, 384, 128),
    }
    state = finegrained_fp8.Fp8Quantize(quantizer).convert(weights)
    save_file(state, tmp_path / "model.safetensors")
    transformers.Qwen3MoeConfig(quantization_config=quantizer.quantization_config).save_pretrained(
        tmp_path
    )
    for key, weight in weights.items():
        kind = Fp8Linear if weight.ndim == 2 else Fp8GroupedLinear
        layer = kind.from_safetensors(tmp_path, key.removesuffix(".weight"))
        assert layer.weight_scaling == "{}x{}".format(*block)
        assert_matches(layer, dequantized(quantizer, state[key], state[f"{key}_scale_inv"]))


@pytest.mark.parametrize("scale_format", ["float", "ue8m0"])
def test_deepseek_v4_experts(tmp_path, scale_format):
    """The library has no writer of FP4, so its own module's tensors get random bits."""
    quantizer = fp8_quantizer(scale_fmt=scale_format, expert_dtype="fp4")
    sizes = {"hidden_size": 256, "moe_intermediate_size": 128, "n_routed_experts": 2}
    config = transformers.DeepseekV4Config(
        **sizes, quantization_config=quantizer.quantization_config
    )
    config.save_pretrained(tmp_path)
    experts = finegrained_fp8.FP8Experts(config, scale_fmt=scale_format, expert_dtype="fp4")
    state = experts.state_dict()
    for name, x in state.items():
        x.copy_(2.0 ** torch.randint(-9, 0, x.shape) if "scale" in name else x.random_(-128, 128))
    save_file(state, tmp_path / "model.safetensors")
    for name in ("gate_up_proj", "down_proj"):
        layer = Fp8GroupedLinear.from_safetensors(tmp_path, name)
        assert layer.weight_format == "mxfp4"
        assert_matches(layer, dequantized(quantizer, state[name], state[f"{name}_scale_inv"]))


def test_gpt_oss_experts(tmp_path):
    """Its writer needs a GPU, so the bits are random. The library's reader and experts judge."""
    config = transformers.GptOssConfig(hidden_size=2880, intermediate_size=32, num_local_experts=2)
    experts, state = transformers.models.gpt_oss.modeling_gpt_oss.GptOssExperts(config), {}
    for name in ("gate_up_proj", "down_proj"):
        groups, k, n = getattr(experts, name).shape
        blocks = torch.randint(0, 256, (groups, n, k // 32, 16), dtype=torch.uint8)
        scales = torch.randint(118, 123, (groups, n, k // 32), dtype=torch.uint8)
        bias = getattr(experts, f"{name}_bias").data.normal_()
        state |= {f"{name}_blocks": blocks, f"{name}_scales": scales, f"{name}_bias": bias}
        getattr(experts, name).data = mxfp4.convert_moe_packed_tensors(blocks, scales).float()
    save_file(state, tmp_path / "model.safetensors")
    w1, w2 = (Fp8GroupedLinear.from_safetensors(tmp_path, x) for x in ("gate_up_proj", "down_proj"))
    gate_up = experts.gate_up_proj.mT
    assert_matches(w1, torch.cat([gate_up[:, ::2], gate_up[:, 1::2]], 1))
    assert_matches(w2, experts.down_proj.mT)

    x, (weights, ids) = torch.randint(-2, 3, (3, 2880)) * 0.875, torch.rand(3, 2).topk(2)
    y = fp8gemm.moe(x, ids, weights, **moe_arguments(w1, w2), activation="swiglu_oai", clamp=7)
    # The hidden values are rounded to E4M3, which costs 2.6% of their norm.
    assert_near(y, experts(x, ids, weights), 0.035)


def test_a_weight_that_torchao_has_replaced_is_named():
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    quantize_(model := torch.nn.Sequential(Fp8Linear(128, 16)), Int8WeightOnlyConfig())
    with pytest.raises(fp8gemm.ArgumentError, match=r"weight is of type .* another library"):
        model(torch.ones(2, 128))


def test_the_advice_for_a_smoothed_weight_gives_the_original():
    from torchao.prototype.smoothquant import SmoothQuantConfig
    from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

    model, x = torch.nn.Sequential(torch.nn.Linear(128, 128, bias=False)), torch.randn(16, 128)
    expected = model(x)
    for step in ("prepare", "convert"):
        quantize_(model, SmoothQuantConfig(Int8DynamicActivationInt8WeightConfig(version=2), step))
        model(x)
    layer, weight = Fp8Linear(128, 128, bias=False, frozen=True), model[0].weight
    with pytest.raises(fp8gemm.ArgumentError, match=r"dequantize\(\), times .* act_pre_scale"):
        layer.load_state_dict({"weight": weight})
    layer.load_state_dict({"weight": weight.dequantize() * weight.act_pre_scale})
    assert (layer(x) - expected).norm() < 0.05 * expected.norm()
