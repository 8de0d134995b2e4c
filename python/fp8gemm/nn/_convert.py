"""Puts FP8 layers in the place of a model's own."""

from __future__ import annotations

import collections
import functools
import warnings
from collections.abc import Callable
from typing import Any

from torch import nn

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._checkpoint import INPUT_SCALE, KNOWN_NAMES, SCALES, State
from fp8gemm.nn._layers import Fp8Linear, check_replaceable

_Names = list[str]


def convert(
    model: nn.Module, *, frozen: bool = False, where: Callable[[str], bool] | None = None
) -> list[str]:
    """Replaces each `nn.Linear` within `model` whose name satisfies `where`. Returns the names.

    Subclasses are left alone, since they or their owners may do more than call them. If a layer
    cannot be replaced, none is.
    """
    if type(model) is nn.Linear:
        raise ArgumentError("model is itself an nn.Linear; call Fp8Linear.from_linear(model)")
    names = [
        name
        for name, module in model.named_modules(remove_duplicate=False)
        if type(module) is nn.Linear and (where is None or where(name))
    ]
    for name in names:
        _check(name, model.get_submodule(name))
    shared = _find_ties(model) if frozen else []
    # A layer that has several names is converted once. Ids let each original be freed in turn.
    converted: dict[int, Fp8Linear] = {}
    for name, key in [(name, id(model.get_submodule(name))) for name in names]:
        if key not in converted:
            layer = _successor(model.get_submodule(name))  # type: ignore[arg-type]
            converted[key] = layer.freeze() if frozen else layer
        model.set_submodule(name, converted[key])
    untied = [parts for tie in shared if len(parts := _group_by_parameter(model, tie)) > 1]
    if untied:
        model.register_load_state_dict_pre_hook(functools.partial(_check_ties, untied))  # type: ignore[no-untyped-call]
    _disable_fused_paths(model)
    return names


def _check(name: str, original: nn.Module) -> None:
    check_replaceable(f"layer {name!r}", original)
    if original._load_state_dict_pre_hooks:
        raise ArgumentError(
            f"layer {name!r} has a load_state_dict pre-hook, which PyTorch binds to that very "
            "module; register it after converting"
        )


def _find_ties(model: nn.Module) -> list[_Names]:
    """The names of each parameter that has several."""
    names = [name for name, _ in model.named_parameters(remove_duplicate=False)]
    return [tie for tie in _group_by_parameter(model, names) if len(tie) > 1]


def _group_by_parameter(model: nn.Module, names: _Names) -> list[_Names]:
    groups = collections.defaultdict(list)
    for name in names:
        owner, _, field = name.rpartition(".")
        groups[id(model.get_submodule(owner)._parameters[field])].append(name)
    return list(groups.values())


def _check_ties(
    untied: list[list[_Names]], _: nn.Module, state: State, prefix: str, *__: object
) -> None:
    """A checkpoint has a tied weight under only one of its names, but freezing has untied them.

    Copying it to the others would be a guess, since they may have been saved apart.
    """
    for parts in untied:
        missing = [names[0] for names in parts if all(prefix + x not in state for x in names)]
        if 0 < len(missing) < len(parts):
            warnings.warn(
                f"freezing untied {' and '.join(names[0] for names in parts)}, so {prefix}"
                f"{missing[0]} is not loaded with its twin; unless another shard brings it, load "
                "the checkpoint before freezing",
                stacklevel=1,
            )


def _successor(original: nn.Linear) -> Fp8Linear:
    """It takes over the hooks, whose handles still work, and all else that they may use."""
    layer = Fp8Linear.from_linear(original)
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
