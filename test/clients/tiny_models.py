"""Small checkpoints in the formats that models are released in, each with a dequantised twin."""

import json

import torch
import transformers
from safetensors.torch import load_file, save_file

E4M3, BF16 = torch.float8_e4m3fn, torch.bfloat16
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
    "dense": lambda **x: transformers.LlamaConfig(**SIZES, attention_bias=True, **x),
    "experts": lambda **x: transformers.Qwen3MoeConfig(
        **SIZES, moe_intermediate_size=128, num_experts=3, num_experts_per_tok=3, **x
    ),
    "gpt-oss": lambda **x: transformers.GptOssConfig(
        **SIZES, num_local_experts=3, num_experts_per_tok=3, **x
    ),
}


def plain_model(kind, **changes):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(CONFIGS[kind](**changes))
    for name, x in model.named_parameters():
        if name.endswith("bias"):
            x.data.normal_(std=0.2)
    return model.eval()


def fp8(weight, block):
    """Scales vary, so that a misplaced one shows."""
    (n, k), (rows, columns) = weight.shape, block
    blocks = weight.view(n // rows, rows, k // columns, columns)
    scales = blocks.abs().amax((1, 3), keepdim=True) / 448
    scales = (scales * (1 + 3 * torch.rand_like(scales))).to(BF16).float()
    data = (blocks / scales).to(E4M3)
    return data.view(n, k), scales[:, 0, :, 0], (data.float() * scales).view(n, k)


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


def compressed(format, ignore=(), **weights):
    group = {"targets": ["Linear"], "weights": {"type": "float", **weights}, "format": format}
    return {
        "quant_method": "compressed-tensors",
        "format": format,
        "quantization_status": "compressed",
        "ignore": ["lm_head", "re:.*mlp.gate$", *ignore],
        "config_groups": {"group_0": group},
    }


def in_blocks(name, weight):
    data, scales, values = fp8(weight, (128, 128))
    return {name: data, f"{name}_scale_inv": scales}, values


def in_rows(name, weight):
    data, scales, values = fp8(weight, (1, weight.shape[1]))
    return {name: data, f"{name}_scale": scales.to(BF16)}, values


def in_mxfp4(name, weight):
    data, scales, values = mxfp4(weight.shape)
    return {f"{name}_packed": data, f"{name}_scale": scales}, values


def as_gpt_oss(name, weight):
    data, scales, values = mxfp4(weight.mT.shape)
    return {f"{name}_blocks": data.unflatten(-1, (-1, 16)), f"{name}_scales": scales}, values.mT


# The function that stores a weight, how its name ends, and the configuration.
FORMATS = {
    "blocks": (in_blocks, "proj.weight", {"quant_method": "fp8", "weight_block_size": [128, 128]}),
    "rows": (in_rows, "proj.weight", compressed("float-quantized", num_bits=8, strategy="channel")),
    "mxfp4": (
        in_mxfp4,
        "proj.weight",
        compressed(
            "mxfp4-pack-quantized",
            num_bits=4,
            strategy="group",
            group_size=32,
            scale_dtype="torch.uint8",
        ),
    ),
    "gpt-oss": (as_gpt_oss, "proj", {"quant_method": "mxfp4"}),
}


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
