"""What a converted model's `load_state_dict` checks, since no one layer can."""

from __future__ import annotations

import collections
import functools
import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from fp8gemm.errors import ScalingWarning
from fp8gemm.nn._checkpoint import DEQUANTISE, State, scale_names, split_key
from fp8gemm.nn._exact import ExactParameters

_Names = list[str]


def add_load_checks(model: nn.Module, ties: list[_Names]) -> None:
    """`ties` are those from before the conversion."""
    untied = [parts for tie in ties if len(parts := _group_by_parameter(model, tie)) > 1]
    if untied:
        _add_check(model, _check_ties, untied)
    # A part of the model, such as its backbone, may be loaded alone.
    for module in model.modules():
        hooks = (getattr(x, "hook", None) for x in module._load_state_dict_pre_hooks.values())
        is_checked = any(getattr(x, "func", None) is _check_plain_layers for x in hooks)
        if not is_checked and (module is model or _holds_plain_layers(module)):
            _add_check(module, _check_plain_layers, module._modules)


def _add_check(module: nn.Module, check: Callable[..., None], subject: object) -> None:
    # A hook that is given the module would die with it, though a shallow copy lived on.
    module._register_load_state_dict_pre_hook(functools.partial(check, subject))  # type: ignore[no-untyped-call]


def _holds_plain_layers(module: nn.Module) -> bool:
    plain = (x for x in module.children() if not isinstance(x, ExactParameters))
    return any(x.ndim >= 2 for child in plain for x in child.parameters(recurse=False))


def find_ties(model: nn.Module) -> list[_Names]:
    """The names of each parameter that has several."""
    names = [name for name, _ in model.named_parameters(remove_duplicate=False)]
    return [tie for tie in _group_by_parameter(model, names) if len(tie) > 1]


def _group_by_parameter(model: nn.Module, names: _Names) -> list[_Names]:
    groups = collections.defaultdict(list)
    for name in names:
        owner, _, field = name.rpartition(".")
        groups[id(model.get_submodule(owner)._parameters[field])].append(name)
    return list(groups.values())


def _check_ties(untied: list[list[_Names]], state: State, prefix: str, *_: object) -> None:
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


def _check_plain_layers(children: dict[str, Any], state: State, prefix: str, *_: object) -> None:
    """PyTorch widens an FP8 weight, and with strict=False drops its scales without a word."""
    model = nn.Module()
    model._modules = children
    fields = collections.defaultdict(list)
    for path, field in map(split_key, state):
        fields[path].append(field)
    for path, module in model.named_modules(prefix=prefix.removesuffix(".")):
        stem = path and f"{path}."
        dropped = [x for x in scale_names(fields[path]) if not hasattr(module, x.partition(".")[0])]
        for name in () if isinstance(module, ExactParameters) else module._parameters:
            weight = state.get(stem + name)
            if not isinstance(weight, Tensor) or weight.ndim < 2:
                continue
            # Beside a plain weight, a name such as "scale" is the model's own business.
            is_narrow = name == "weight" and weight.itemsize == 1
            if lost := [x for x in dropped if is_narrow or name in x]:
                warnings.warn(
                    f"{stem}{name} is quantised, but its layer was not converted, and drops "
                    f"{stem}{lost[0]}; {DEQUANTISE}",
                    ScalingWarning,
                    stacklevel=1,
                )
