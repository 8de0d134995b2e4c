"""Seeded 4-bit weights, as checkpoints store them."""

from __future__ import annotations

import torch
from torch.nn.functional import pad

import fp8gemm
from fp8gemm._ir.packing import WeightFormat
from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling, scale_shape
from fp8gemm._torch.quantization import E2M1_MAGNITUDES, dequantize_4bit, dequantize_packed


def draw_weights(
    shape: tuple[int, ...],
    format: WeightFormat,
    scaling: Scaling,
    scale_dtype: torch.dtype,
    generator: torch.Generator,
    *,
    exact: bool,
    size: float = 1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Bytes and scales: any codes with scales of 1/4 to 4 if `exact`, and else normal values.

    Both are then times `size`, which is a power of two.
    """
    device, blocks = generator.device, scale_shape(shape, scaling)
    if format == "mxfp4":
        scale_dtype = torch.float8_e8m0fnu
    if exact:
        codes = torch.randint(16, shape, generator=generator, device=device)
        scales = 2.0 ** torch.randint(-2, 3, blocks, generator=generator, device=device)
    else:
        width, k = SCALE_BLOCKS[scaling][1] or 1, shape[-1]
        normal = torch.randn(shape, generator=generator, device=device)
        amax = pad(normal, (0, -k % width)).view(*blocks, width).abs().amax(-1)
        scales = (amax / 6).log2().ceil().exp2() if format == "mxfp4" else amax / 7.5
        values = normal / scales.repeat_interleave(width, -1)[..., :k]
        if format == "mxfp4":
            magnitudes = torch.tensor(E2M1_MAGNITUDES, device=device)
            codes = torch.bucketize(values.abs(), (magnitudes[1:] + magnitudes[:-1]) / 2)
            codes += 8 * (values < 0)
        else:
            codes = values.round().clamp(-8, 7) + 8
    codes = codes.byte()
    return codes[..., 0::2] | codes[..., 1::2] << 4, (scales * size).to(scale_dtype)


def pack_exactly(
    data: torch.Tensor, scales: torch.Tensor, format: WeightFormat
) -> tuple[torch.Tensor, torch.Tensor]:
    """`pack_weights`, checked so that a reference may be taken from its result."""
    b, b_scales = fp8gemm.pack_weights(data, scales, format)
    if not torch.equal(dequantize_packed(b, b_scales), dequantize_4bit(data, scales, format)):
        raise AssertionError("pack_weights has changed the value of a weight")
    return b, b_scales
