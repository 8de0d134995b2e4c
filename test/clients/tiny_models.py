"""Small checkpoints in the formats that models are released in, each with a dequantised twin."""

import json
from functools import partial

import torch
import transformers
from safetensors.torch import load_file, save_file

E4M3, E8M0, BF16 = torch.float8_e4m3fn, torch.float8_e8m0fnu, torch.bfloat16
SIZES = {
    "vocab_size": 64,
    "hidden_size": 256,
    "intermediate_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "initializer_range": 0.06,
    "eos_token_id": None,
}
# Every token takes every expert, since a near tie in a router would hide all else.
CONFIGS = {
    "dense": (transformers.LlamaConfig, {"attention_bias": True}),
    "experts": (
        transformers.Qwen3MoeConfig,
        {"moe_intermediate_size": 128, "num_experts": 3, "num_experts_per_tok": 3},
    ),
    "gpt-oss": (transformers.GptOssConfig, {"num_local_experts": 3, "num_experts_per_tok": 3}),
}
# Two workers can share these evenly.
FOUR_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 4}


def plain_model(kind, sinks=None, **changes):
    torch.manual_seed(0)
    config_class, settings = CONFIGS[kind]
    model = transformers.AutoModelForCausalLM.from_config(
        config_class(**SIZES | settings | changes)
    )
    for name, x in model.named_parameters():
        if name.endswith("bias"):
            x.data.normal_(std=0.2)
        if name.endswith("sinks") and sinks:
            x.data.fill_(sinks)
    return model.eval()


def fp8(weight, block, power_of_two=False):
    """Scales vary, so that a misplaced one shows."""
    (n, k), (rows, columns) = weight.shape, block
    padded = torch.nn.functional.pad(weight, (0, -k % columns, 0, -n % rows))
    blocks = padded.view(len(padded) // rows, rows, -1, columns)
    scales = blocks.abs().amax((1, 3), keepdim=True) / 448
    scales = (scales * (1 + 3 * torch.rand_like(scales))).to(BF16).float()
    if power_of_two:
        scales = scales.log2().ceil().exp2()
    data = (blocks / scales).to(E4M3)
    data, values = (x.view(padded.shape)[:n, :k] for x in (data, data.float() * scales))
    return data.contiguous(), scales[:, 0, :, 0], values.contiguous()


def mxfp4(shape):
    codes = torch.randint(0, 16, shape)
    exponents = torch.randint(120, 123, (*shape[:-1], shape[-1] // 32))
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes % 8] * (1 - codes // 8 * 2)
    data = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8)
    return (
        data,
        exponents.to(torch.uint8),
        values * 2.0 ** (exponents - 127).repeat_interleave(32, -1),
    )


def int4(shape, group):
    """The weights, from -8 to 7, beside their scales and their values."""
    codes = torch.randint(-8, 8, shape)
    scales = (0.004 + 0.016 * torch.rand(shape[0], shape[1] // group)).to(BF16)
    return codes, scales, codes * scales.float().repeat_interleave(group, 1)


def compressed(format, ignore=(), inputs=None, **weights):
    group = {"targets": ["Linear"], "weights": {"type": "float", **weights}, "format": format}
    if inputs:
        group["input_activations"] = {"type": "float", "num_bits": 8, "dynamic": True, **inputs}
    return {
        "quant_method": "compressed-tensors",
        "format": format,
        "quantization_status": "compressed",
        "ignore": ["lm_head", "re:.*mlp.gate$", *ignore],
        "config_groups": {"group_0": group},
    }


def in_blocks(name, weight, ending="scale_inv"):
    data, scales, values = fp8(weight, (128, 128))
    return {name: data, f"{name}_{ending}": scales}, values


def in_rows(name, weight):
    data, scales, values = fp8(weight, (1, weight.shape[1]))
    return {name: data, f"{name}_scale": scales.to(BF16)}, values


def in_tensors(name, weight, is_static=True):
    data, scales, values = fp8(weight, weight.shape)
    input_scale = (
        {name.replace("weight", "input_scale"): torch.tensor(2.0**-4)} if is_static else {}
    )
    return {name: data, f"{name}_scale": scales.reshape(()), **input_scale}, values


def in_mxfp8(name, weight, ending="scale"):
    data, scales, values = fp8(weight, (1, 32), power_of_two=True)
    return {name: data, f"{name}_{ending}": scales.to(E8M0).view(torch.uint8)}, values


def in_int4(name, weight, group):
    codes, scales, values = int4(weight.shape, group)
    words = ((codes + 8).unflatten(1, (-1, 8)) << torch.arange(0, 32, 4)).sum(-1).int()
    shape = torch.tensor(weight.shape)
    return {f"{name}_packed": words, f"{name}_scale": scales, f"{name}_shape": shape}, values


def as_w4afp8(name, weight):
    if "experts" not in name:
        return in_blocks(name, weight)
    codes, scales, values = int4(weight.shape, 128)
    data = (codes[:, ::2] % 16 + 16 * codes[:, 1::2]).to(torch.int8)
    return {name: data, f"{name}_scale_inv": scales}, values


def as_deepseek_v4(name, weight):
    if "experts" in name:
        data, scales, values = mxfp4(weight.shape)
        return {name: data.view(torch.int8), f"{name}_scale_inv": scales.view(E8M0)}, values
    data, scales, values = fp8(weight, (32, 32), power_of_two=True)
    return {name: data, f"{name}_scale_inv": scales}, values


def in_mxfp4(name, weight):
    data, scales, values = mxfp4(weight.shape)
    return {f"{name}_packed": data, f"{name}_scale": scales}, values


def as_gpt_oss(name, weight):
    data, scales, values = mxfp4(weight.mT.shape)
    return {f"{name}_blocks": data.unflatten(-1, (-1, 16)), f"{name}_scales": scales}, values.mT


def compressed_int4(group, inputs=None):
    weights = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": group}
    config = compressed("pack-quantized", inputs=inputs, **weights)
    return partial(in_int4, group=group), "proj.weight", config


BY_TOKEN = {"strategy": "token"}
MXFP8 = {"num_bits": 8, "strategy": "group", "group_size": 32, "scale_dtype": "torch.uint8"}
MXFP4 = MXFP8 | {"num_bits": 4}
# The engines want these stated.
DYNAMIC = {"activation_scheme": "dynamic", "modules_to_not_convert": ["model.layers.0.mlp.gate"]}

# The function that stores a weight, how its name ends, and the configuration.
FORMATS = {
    "blocks": (in_blocks, "proj.weight", {"quant_method": "fp8", "weight_block_size": [128, 128]}),
    "rows": (in_rows, "proj.weight", compressed("float-quantized", num_bits=8, strategy="channel")),
    "compressed-blocks": (
        partial(in_blocks, ending="scale"),
        "proj.weight",
        compressed(
            "float-quantized",
            inputs={"strategy": "group", "group_size": 128},
            num_bits=8,
            strategy="block",
            block_structure=[128, 128],
        ),
    ),
    "tensors-alone": (
        partial(in_tensors, is_static=False),
        "proj.weight",
        compressed("float-quantized", num_bits=8, strategy="tensor"),
    ),
    "mxfp4": (in_mxfp4, "proj.weight", compressed("mxfp4-pack-quantized", **MXFP4)),
    "mxfp4-by-token": (
        in_mxfp4,
        "proj.weight",
        compressed("mxfp4-pack-quantized", inputs=BY_TOKEN, **MXFP4),
    ),
    "gpt-oss": (as_gpt_oss, "proj", {"quant_method": "mxfp4"}),
    "rows-by-token": (
        in_rows,
        "proj.weight",
        compressed("float-quantized", inputs=BY_TOKEN, num_bits=8, strategy="channel"),
    ),
    "tensors": (
        in_tensors,
        "proj.weight",
        {"quant_method": "fp8", **DYNAMIC, "activation_scheme": "static"},
    ),
    "modelopt": (
        in_tensors,
        "proj.weight",
        {"quant_method": "modelopt", "quant_algo": "FP8", "ignore": ["lm_head", "*.mlp.gate"]},
    ),
    "mxfp8": (
        partial(in_mxfp8, ending="scale_inv"),
        "proj.weight",
        {"quant_method": "mxfp8", **DYNAMIC},
    ),
    "compressed-mxfp8": (
        in_mxfp8,
        "proj.weight",
        compressed("mxfp8-quantized", inputs=MXFP8, **MXFP8),
    ),
    "int4-by-32": compressed_int4(32),
    "w4a8": compressed_int4(128, BY_TOKEN),
    "w4afp8": (as_w4afp8, "proj.weight", {"quant_method": "w4afp8", **DYNAMIC}),
    "deepseek-v4": (
        as_deepseek_v4,
        "proj.weight",
        {
            "quant_method": "fp8",
            "weight_block_size": [32, 32],
            "scale_fmt": "ue8m0",
            "routed_experts_quant_method": "mxfp4",
            **DYNAMIC,
        },
    ),
}


def store_by_layer(formats, name, weight):
    return FORMATS[formats[int(name.split(".")[2])]][0](name, weight)


def by_layer(*formats):
    """A checkpoint of compressed-tensors with a layer in each of its formats."""
    groups = {
        format: FORMATS[format][2]["config_groups"]["group_0"]
        | {"targets": [rf"re:model\.layers\.{i}\..*proj"]}
        for i, format in enumerate(formats)
    }
    config = compressed("mixed-precision") | {"config_groups": groups}
    return partial(store_by_layer, formats), "proj.weight", config


# Over more than two layers, rounding the inputs to FP8 alone nears what `assert_follows` allows.
FORMATS["rows-and-mxfp4"] = by_layer("rows-by-token", "mxfp4")
FORMATS["fp8-weights-alone"] = by_layer("rows", "tensors-alone")
FORMATS["modelopt-fp8-and-mxfp8"] = (
    partial(store_by_layer, ("modelopt", "compressed-mxfp8")),
    "proj.weight",
    {
        "quant_method": "modelopt",
        "quant_algo": "MIXED_PRECISION",
        "quantized_layers": {
            f"model.layers.{i}.{name}": {"quant_algo": algorithm}
            for i, algorithm in enumerate(("FP8", "MXFP8"))
            for name in ("mlp.experts", *(f"self_attn.{x}_proj" for x in "qkvo"))
        },
    },
)


def write(folder, kind, format, quantization=None, plain="$", **changes):
    """Returns the twin, in FP32. Weights that have `plain` in their names are not quantised."""
    store, ending, config = FORMATS[format]
    plain_model(kind, **changes).save_pretrained(folder)
    file, stored, twin = folder / "model.safetensors", {}, {}
    for name, x in load_file(file).items():
        if name.endswith(ending) and plain not in name:
            tensors, twin[name] = store(name, x)
            stored |= tensors
        else:
            stored[name] = twin[name] = x.clone()
    save_file({name: x.contiguous() for name, x in twin.items()}, file)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, disable_mmap=True)
    file.unlink()
    save_file({name: x.contiguous() for name, x in stored.items()}, file)
    settings = json.loads((folder / "config.json").read_text())
    settings["quantization_config"] = config | (quantization or {})
    (folder / "config.json").write_text(json.dumps(settings))
    return model


def assert_follows(twin, tokens, logprobs):
    """`logprobs` has a row for each of the last tokens, which an engine chose by it."""
    actual = torch.tensor(logprobs)
    with torch.no_grad():
        expected = twin(torch.tensor([tokens[:-1]])).logits[0, -len(actual) :].log_softmax(-1)
    assert (actual - expected).norm() < 0.1 * (expected - expected.mean(-1, keepdim=True)).norm()
