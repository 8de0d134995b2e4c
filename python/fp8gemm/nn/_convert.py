"""Puts FP8 layers in the place of a model's own."""

from __future__ import annotations

import collections
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._checkpoint import INPUT_SCALE, KNOWN_NAMES, SCALES
from fp8gemm.nn._exact import ExactParameters
from fp8gemm.nn._expert_layout import is_fused_experts, layout_of
from fp8gemm.nn._experts import Fp8Experts
from fp8gemm.nn._fused_experts import warn_if_named_as_joined
from fp8gemm.nn._layers import Fp8Linear, check_replaceable
from fp8gemm.nn._load_checks import add_load_checks, find_ties

_Names = list[str]


def convert(
    model: nn.Module, *, frozen: bool = False, where: Callable[[str], bool] | None = None
) -> list[str]:
    """Replaces each `nn.Linear` and module of fused experts whose name satisfies `where`.

    Returns the names, and warns of the layers that it leaves: subclasses, since they or their
    owners may do more than call them, and experts of other kinds. If an `nn.Linear` cannot be
    replaced, nothing is.
    """
    if type(model) is nn.Linear:
        raise ArgumentError("model is itself an nn.Linear; call Fp8Linear.from_linear(model)")
    names: _Names = []
    left: dict[str, _Names] = collections.defaultdict(list)
    for name, module in model.named_modules(remove_duplicate=False):
        is_served = type(module) is nn.Linear or is_fused_experts(module)
        if (is_served or _multiplies(module)) and (where is None or where(name)):
            reason = _why_left(name, module)
            (left[reason] if reason else names).append(name)
    for name in names:
        _check(name, model.get_submodule(name))
    ties = find_ties(model) if frozen else []
    # A layer that has several names is converted once. Ids let each original be freed in turn.
    converted: dict[int, Fp8Linear | Fp8Experts] = {}
    for name, key in [(name, id(model.get_submodule(name))) for name in names]:
        if key not in converted:
            layer = _successor(model.get_submodule(name))
            if isinstance(layer, Fp8Linear):
                warn_if_named_as_joined(name, layer._stored("weight"), layer._stored(SCALES))
            converted[key] = layer.freeze() if frozen else layer
        model.set_submodule(name, converted[key])
    add_load_checks(model, ties)
    _disable_fused_paths(model)
    if left:
        warnings.warn(
            f"convert left {summary(left)}; exclude them with where= to silence this", stacklevel=2
        )
    return names


def summary(names_by_reason: Mapping[str, _Names]) -> str:
    """A model has dozens of each kind of layer, so this names only the first."""
    return ", ".join(
        f"{names[0]!r}{f' and {len(names) - 1} more' if names[1:] else ''} ({reason})"
        for reason, names in names_by_reason.items()
    )


def _multiplies(module: nn.Module) -> bool:
    """Whether it looks like a linear layer or fused experts, and is not in FP8 yet."""
    if isinstance(module, ExactParameters):
        return False
    kind = type(module).__name__
    has_matrices = any(x.ndim >= 2 for x in module.parameters(recurse=False))
    # GPT-2 calls its linear layers Conv1D.
    return isinstance(module, nn.Linear) or (
        has_matrices and bool(re.search("Expert|Conv1D", kind))
    )


def _why_left(name: str, module: nn.Module) -> str | None:
    if type(module) is nn.Linear:
        return None
    if not is_fused_experts(module):
        return f"a {type(module).__name__}, which may do more than an nn.Linear"
    if not name:
        return "the model itself"
    if "forward" in vars(module):
        return "a forward of its own"
    if any(x.itemsize == 1 for x in module.parameters()):
        return "quantised already"
    try:
        layout_of(module)
    except ArgumentError as reason:
        return str(reason)
    return None


def _check(name: str, original: nn.Module) -> None:
    if type(original) is nn.Linear:
        check_replaceable(f"layer {name!r}", original)
    if original._load_state_dict_pre_hooks:
        raise ArgumentError(
            f"layer {name!r} has a load_state_dict pre-hook, which PyTorch binds to that very "
            "module; register it after converting"
        )


def _successor(original: nn.Module) -> Fp8Linear | Fp8Experts:
    """It takes over the hooks, whose handles still work, and all else that they may use."""
    if not isinstance(original, nn.Linear):
        experts = Fp8Experts(original, layout_of(original))
        vars(experts).update(vars(original) | {"_parameters": experts._parameters})
        experts._compiled_call_impl = None
        return experts
    layer = Fp8Linear._sharing(original, check_replaceable("original", original))
    ours = dict(layer._parameters)
    # Scales that the original had, under any name and in any way, are now the layer's parameters.
    taken = {SCALES} if ours[SCALES] is None else set(KNOWN_NAMES)
    if INPUT_SCALE not in taken and hasattr(original, INPUT_SCALE):
        del ours[INPUT_SCALE]
        layer._applies_input_scale = False

    def kept(attributes: dict[str, Any]) -> dict[str, Any]:
        return {name: x for name, x in attributes.items() if name not in taken}

    parameters, buffers = ours | kept(original._parameters), kept(original._buffers)
    vars(layer).update(kept(vars(original)), _parameters=parameters, _buffers=buffers)
    # After `original.compile()`, this would call the original.
    layer._compiled_call_impl = None
    return layer


def _disable_fused_paths(model: nn.Module) -> None:
    """For inference, PyTorch's encoder would read its layers' weights instead of calling them."""
    for module in model.modules():
        is_encoder = isinstance(module, (nn.TransformerEncoder, nn.TransformerEncoderLayer))
        if is_encoder and any(isinstance(part, Fp8Linear) for part in module.modules()):
            if isinstance(module, nn.TransformerEncoderLayer):
                # Only the fused path reads this.
                module.activation_relu_or_gelu = 0
            elif isinstance(module, nn.TransformerEncoder):
                module.use_nested_tensor = False
