"""From grouped layers to `fp8gemm.moe`."""

from __future__ import annotations

from typing import Any

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._fused_experts import warn_of_halves
from fp8gemm.nn._layers import Fp8GroupedLinear
from fp8gemm.nn._weights import stated_scaling


def moe_arguments(w1: Fp8GroupedLinear, w2: Fp8GroupedLinear) -> dict[str, Any]:
    """The keywords that give `fp8gemm.moe` the weights, scalings and biases of two frozen layers.

    They share the layers' memory. A static `input_scale` is not among them, since `moe` scales its
    activations as it runs.
    """
    arguments: dict[str, Any] = {}
    for name, layer in {"w1": w1, "w2": w2}.items():
        if not isinstance(layer, Fp8GroupedLinear) or layer.weight_scale_inv is None:
            raise ArgumentError(f"{name} is no frozen Fp8GroupedLinear; pass one after freeze()")
        layer._warn_of_stale_scales()
        arguments[name] = layer.weight.detach()
        arguments[f"{name}_scales"] = layer.weight_scale_inv.detach()
        arguments[f"{name}_bias"] = None if layer.bias is None else layer.bias.detach()
        arguments[f"{name}_scaling"] = stated_scaling(arguments[name], layer.weight_scale_inv)
    warn_of_halves("w1", arguments["w1"], arguments["w1_scales"])
    return arguments
