"""Small weights as each checkpoint format stores them, with their values."""

import json
from typing import NamedTuple

import torch
from safetensors.torch import save_file

from common import E4M3
from fp8gemm.nn import Fp8Linear

BF16, E8M0 = torch.bfloat16, torch.float8_e8m0fnu
W4AFP8 = {"quantization_config": {"quant_method": "w4afp8"}}


class Sample(NamedTuple):
    """Small integers and powers of two, so that products are exact."""

    tensors: dict
    values: torch.Tensor
    config: dict | None = None

    def under(self, prefix):
        return {prefix + name: x for name, x in self.tensors.items()}


def scaled(codes, block):
    """Random exponents for each block, and the values that they give."""
    *groups, n, k = codes.shape
    height, width = block[0] or n, block[1] or k
    exponents = torch.randint(-1, 2, (*groups, -(-n // height), -(-k // width)))
    spread = exponents.repeat_interleave(height, -2).repeat_interleave(width, -1)
    return exponents, codes * 2.0 ** spread[..., :n, :k]


def fp8(shape, block=(128, 128), name="weight_scale", store=lambda x: x):
    codes = torch.randint(-3, 4, shape).float()
    exponents, values = scaled(codes, block)
    return Sample({"weight": codes.to(E4M3), name: store(2.0**exponents)}, values)


def e8m0(scales):
    return scales.to(E8M0)


def exponent_bytes(scales):
    return scales.to(E8M0).view(torch.uint8)


def in_pairs(nibbles):
    return (nibbles[..., ::2] + 16 * nibbles[..., 1::2]).to(torch.uint8)


def mxfp4(shape, names=("weight_packed", "weight_scale"), dtype=torch.uint8, store=exponent_bytes):
    codes = torch.randint(0, 16, shape)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes % 8]
    exponents, values = scaled(torch.where(codes < 8, magnitudes, -magnitudes), (1, 32))
    tensors = in_pairs(codes).view(dtype), store(2.0**exponents)
    return Sample(dict(zip(names, tensors, strict=True)), values)


def int4(shape, group=32, layout="words"):
    codes = torch.randint(-8, 8, shape)
    exponents, values = scaled(codes, (1, group))
    scales = (2.0**exponents).to(BF16)
    if layout == "w4afp8":
        weight = in_pairs(codes % 16).view(torch.int8)
        return Sample({"weight": weight, "weight_scale_inv": scales}, values, W4AFP8)
    if layout == "unpacked":
        config = compressed_tensors(type="int", num_bits=4, group_size=group)
        return Sample({"weight": codes.to(torch.int8), "weight_scale": scales}, values, config)
    tensors = {"weight_packed": in_pairs(codes + 8).view(torch.int32), "weight_scale": scales}
    return Sample(tensors | {"weight_shape": torch.tensor(shape)}, values)


def compressed_tensors(**weights):
    return {"quantization_config": {"config_groups": {"group_0": {"weights": weights}}}}


def changed(sample, config=None, **tensors):
    """None removes a tensor."""
    kept = {name: x for name, x in (sample.tensors | tensors).items() if x is not None}
    return Sample(kept, sample.values, config)


def save(folder, tensors, config=None):
    save_file({name: x.contiguous() for name, x in tensors.items()}, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def read(folder, sample, **options):
    save(folder, sample.under("a."), sample.config)
    return Fp8Linear.from_safetensors(folder, "a", **options)


def sevens(device, *shape):
    """Any block of these quantises without loss."""
    return (torch.randint(-2, 3, shape) * 3.5).to(device)


def assert_holds(layer, values):
    assert torch.equal(layer.dequantized_weight().cpu(), values)


def assert_multiplies_by(layer, values):
    """In both passes. A grouped layer gets three rows in each group."""
    device, (*groups, n, k) = layer.weight.device, values.shape
    x, dy = sevens(device, *groups, 3, k).requires_grad_(), sevens(device, *groups, 3, n)
    routing = [3 * torch.arange(1, count + 1, device=device) for count in groups]
    y = layer(x.view(-1, k), *routing).view(dy.shape)
    assert torch.equal(y.cpu(), x.cpu() @ values.mT)
    assert torch.equal(torch.autograd.grad(y, x, dy)[0].cpu(), dy.cpu() @ values)


V4_NAMES = "weight", "scale"
# How to make each, and the format and the scaling that a layer then has.
FORMATS = {
    "blocks": (lambda s: fp8(s, store=lambda x: x.to(BF16)), "fp8 128x128"),
    "modelopt blocks": (lambda s: fp8(s, store=lambda x: x[:, None, :, None]), "fp8 128x128"),
    "rows": (lambda s: fp8(s, (1, None)), "fp8 row"),
    "modelopt rows": (lambda s: fp8(s, (1, None), store=torch.squeeze), "fp8 row"),
    "tensor": (lambda s: fp8(s, (None, None), store=torch.squeeze), "fp8 tensor"),
    "deepseek-v4 dense": (lambda s: fp8(s, name="scale", store=e8m0), "fp8 128x128"),
    "deepseek-v4.1 dense": (lambda s: fp8(s, (32, 32), "scale", e8m0), "fp8 32x32"),
    "minimax-m3": (lambda s: fp8(s, (1, 32), "weight_scale_inv", exponent_bytes), "fp8 1x32"),
    "64x32": (lambda s: fp8(s, (64, 32)), "fp8 64x32"),
    "deepseek-v4 experts": (lambda s: mxfp4(s, V4_NAMES, torch.int8, e8m0), "mxfp4 1x32"),
    "float4": (lambda s: mxfp4(s, V4_NAMES, torch.float4_e2m1fn_x2, e8m0), "mxfp4 1x32"),
    "mxfp4 packed": (mxfp4, "mxfp4 1x32"),
    "int4 by 32": (int4, "int4 1x32"),
    "int4 by 64": (lambda s: int4(s, 64), "int4 1x32"),
    "int4 by 128": (lambda s: int4(s, 128), "int4 1x128"),
    "int4 by row": (lambda s: int4(s, None), "int4 1x128"),
    "w4afp8": (lambda s: int4(s, 128, "w4afp8"), "int4 1x128"),
    "int4 unpacked": (lambda s: int4(s, 128, "unpacked"), "int4 1x128"),
}
SHAPE = 160, 256


def sample_of(name, shape=SHAPE):
    return FORMATS[name][0](shape)


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape).to(dtype)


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


def save_shards(folder, shards, index=None):
    for name, state in shards.items():
        save_file(state, folder / f"{name}.safetensors")
    if index is not None:
        files = {key: f"{name}.safetensors" for key, name in index.items()}
        text = json.dumps({"metadata": {}, "weight_map": files})
        (folder / "model.safetensors.index.json").write_text(text, encoding="utf-8-sig")
