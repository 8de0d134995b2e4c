"""The peers' kernels in the place of a converted model's layers, on the very same weights."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, round_up
from fp8gemm.bench import contenders
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import Layer, LayerInputs
from fp8gemm.bench.moe_vllm import launch_vllm
from fp8gemm.nn import Fp8Linear
from fp8gemm.nn._experts import Fp8Experts

# It writes to its second argument, or returns a tensor of its own.
Experts = Callable[[LayerInputs, Tensor], Tensor | None]


def list_experts(peers: Sequence[str], layer: Layer) -> dict[str, Experts]:
    """A name is the peer's, and then its layout. Linear layers are DeepGEMM's in each."""
    if "deepgemm" not in peers:
        return {}
    layouts = [x for x in BASELINES if x.dependent_launch and x.suits(layer)]
    experts: dict[str, Experts] = {f"deepgemm: {layout}": layout for layout in layouts}
    return experts | ({"vllm": launch_vllm} if "vllm" in peers else {})


@contextlib.contextmanager
def swapped_in(model: torch.nn.Module, experts: Experts) -> Iterator[None]:
    forwards: dict[torch.nn.Module, Callable[..., Tensor]] = {}
    for module in model.modules():
        if isinstance(module, Fp8Linear):
            forwards[module] = functools.partial(_linear, tuple(module.parameters()))
        elif isinstance(module, Fp8Experts):
            forwards[module] = functools.partial(_experts, experts, tuple(module.parameters()))
    # As the engines do.
    contenders.deep_gemm().set_pdl(True)
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward


def _linear(weights: tuple[Tensor, ...], x: Tensor) -> Tensor:
    # Triton is slow to import.
    from fp8gemm.bench.moe_glue import quantize_rows

    rows, blocks = x.flatten(0, -2), x.shape[-1] // SCALE_BLOCK_WIDTH
    data, step = torch.empty_like(rows, dtype=torch.float8_e4m3fn), math.gcd(blocks, 16)
    scales = x.new_empty(blocks, round_up(len(rows), 4), dtype=torch.float32).T
    quantize_rows[(len(rows) * blocks // step,)](
        rows, data, scales, blocks, step, len(scales), DEPENDENT=True, launch_pdl=True
    )
    y = x.new_empty(len(rows), len(weights[0]))
    contenders.deep_gemm().fp8_gemm_nt((data, scales[: len(rows)]), weights, y)
    return y.view(*x.shape[:-1], -1)


def _experts(experts: Experts, weights: tuple[Tensor, ...], *routed: Tensor) -> Tensor:
    out = torch.empty_like(routed[0])
    result = experts(LayerInputs(*routed, *weights), out)
    return out if result is None else result
