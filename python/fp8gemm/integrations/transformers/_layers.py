"""Puts FP8 layers in the place of the quantised modules that transformers has loaded."""

from __future__ import annotations

import collections
import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from transformers.integrations.finegrained_fp8 import FP8Linear

from fp8gemm.errors import ArgumentError
from fp8gemm.integrations.transformers._choice import logger
from fp8gemm.nn._config import Config, parse_config
from fp8gemm.nn._convert import summary
from fp8gemm.nn._expert_layout import ExpertLayout, is_fused_experts, layout_of
from fp8gemm.nn._experts import Fp8Experts
from fp8gemm.nn._formats import recognise, require_scales
from fp8gemm.nn._fused_experts import warn_if_named_as_joined
from fp8gemm.nn._layers import Fp8Linear

_WAY_OUT = 'load it without enable() and without experts_implementation="fp8gemm"'


def reserve(experts: nn.Module, tensors: Mapping[str, tuple[torch.dtype, int]]) -> None:
    """Gives experts a place for each projection's stored tensors, where they had a plain weight.

    Args:
        tensors: By its suffix, a tensor's type and how many weights share an element, or 0 for
            scales. Those start empty, which shows afterwards whether they were loaded.
    """
    layout = layout_of(experts)
    for index, name in enumerate(layout.names):
        delattr(experts, name)
        groups, n, k = layout.shape(index)
        for suffix, (dtype, count) in tensors.items():
            empty = torch.empty(groups, n, count and k // count, dtype=dtype, device="meta")
            experts.register_parameter(name + suffix, nn.Parameter(empty, requires_grad=False))
    # Nothing but `Fp8Experts` can run them now, and transformers must not initialise them.
    vars(experts).update(_fp8gemm_layout=layout, _is_hf_initialized=True)


def is_reserved(module: nn.Module) -> bool:
    return hasattr(module, "_fp8gemm_layout")


def replace_layers(model: Any, why_plain: str, has_halves: bool) -> None:
    """Logs one line. `why_plain` is the reason for experts that have no scales."""
    config = parse_config({"quantization_config": model.config.quantization_config.to_dict()}, {})
    config = config._replace(has_halves=has_halves)
    count, left = 0, collections.defaultdict(list)
    # By name, so that each original is freed in turn.
    for name in [name for name, x in model.named_modules() if _is_candidate(x)]:
        module = model.get_submodule(name)
        try:
            _replace(model, name, config, why_plain)
            count += 1
        except ArgumentError as error:
            reason, _, advice = str(error).partition("; ")
            if is_reserved(module):
                # transformers may misread what we refuse, so the error's own advice comes first.
                message = f"fp8gemm cannot run {name}: {reason}; {advice or _WAY_OUT}"
                raise ArgumentError(message) from error
            left[reason].append(name)
    rest = f", and leaves to transformers {summary(left)}" if left else ""
    logger.log(logging.WARNING if left else logging.INFO, "fp8gemm runs %d layers%s", count, rest)


def _is_candidate(module: nn.Module) -> bool:
    has_scales = any("scale" in name for name in module._parameters)
    return is_fused_experts(module) or (isinstance(module, nn.Linear) and has_scales)


def _replace(model: nn.Module, name: str, config: Config, why_plain: str) -> None:
    module = model.get_submodule(name)
    # With several devices, accelerate has wrapped each module's `forward`.
    hook = getattr(module, "_hf_hook", None)
    if any(x.is_meta for x in module.parameters()):
        raise ArgumentError("offloaded weights")
    layer: nn.Module
    if is_fused_experts(module):
        layer = _experts(module, config, why_plain)
    else:
        layer = _linear(name, module, config)
    if hook is not None:
        from accelerate.hooks import add_hook_to_module  # type: ignore[import-not-found]

        add_hook_to_module(layer, hook)
    # Or a model that is built around this one would initialise the layer again.
    vars(layer)["_is_hf_initialized"] = True
    model.set_submodule(name, layer.train(module.training))


def _linear(name: str, module: Any, config: Config) -> Fp8Linear:
    if type(module) not in (nn.Linear, FP8Linear):
        raise ArgumentError(f"a {type(module).__name__}")
    stored = recognise("", module.state_dict(), config, module.in_features)
    if stored is None or stored.format == "plain":
        raise ArgumentError("a plain weight")
    warn_if_named_as_joined(name, stored.weight, stored.scales)
    layer = Fp8Linear._from_stored(require_scales("", stored), 2, True, stored.weight.device, None)
    layer._replaces_original = True
    layer._seal_pairs()
    return layer


def _experts(module: Any, config: Config, why_plain: str) -> Fp8Experts:
    layout: ExpertLayout = module._fp8gemm_layout if is_reserved(module) else layout_of(module)
    state = module.state_dict()
    if not any("scale" in name for name in state):
        raise ArgumentError(why_plain)
    if missing := [name for name, x in state.items() if not x.numel()]:
        raise ArgumentError(f"the checkpoint has no {missing[0]}")
    experts = Fp8Experts(module, layout)
    experts._take(state, config)
    return experts
