"""Where the plugin enters SGLang. It goes through SGLang's registry of hooks alone.

A layer keeps its quantisation method, since the loaders and the fusions ask for that by its class.
The choice falls once its weights are loaded, so SGLang can still run any layer that is declined.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

from sglang.srt.layers.linear import LinearBase
from sglang.srt.layers.moe.fused_moe_triton import FusedMoE
from sglang.srt.plugins.hook_registry import HookRegistry, HookType

import fp8gemm.torch_ops  # noqa: F401 - A cached graph calls the ops without tracing them.
from fp8gemm.integrations._engines import Engine
from fp8gemm.integrations.sglang import _defaults, _experts, _linear
from fp8gemm.integrations.sglang._support import Declined, format_name

Hook = Callable[..., Any]

_METHODS = "sglang.srt.layers.quantization"
_FP8_LINEAR = f"{_METHODS}.fp8.Fp8LinearMethod"
_COMPRESSED = f"{_METHODS}.compressed_tensors.compressed_tensors.CompressedTensors"
_MODELOPT = f"{_METHODS}.modelopt_quant.ModelOptFp8"
_LINEAR_METHODS = (_FP8_LINEAR, f"{_COMPRESSED}LinearMethod", f"{_MODELOPT}LinearMethod")
_EXPERT_METHODS = (
    f"{_METHODS}.fp8.Fp8MoEMethod",
    f"{_METHODS}.mxfp4.Mxfp4MoEMethod",
    f"{_METHODS}.mxfp4_marlin_moe.Mxfp4MarlinMoEMethod",
    f"{_METHODS}.w4afp8.W4AFp8MoEMethod",
    f"{_COMPRESSED}FusedMoEMethod",
    f"{_MODELOPT}MoEMethod",
)


def _after_loading(adopt: Hook, theirs: Hook, method: Any, layer: Any) -> None:
    """`adopt` may have SGLang prepare the weights first. That must not happen twice."""
    is_prepared = False

    def prepare() -> None:
        nonlocal is_prepared
        if not is_prepared:
            theirs(method, layer)
        is_prepared = True

    # Under a wrapper, such as one that pages experts, the layer holds other weights.
    if getattr(layer, "quant_method", method) is not method:
        return prepare()
    if getattr(layer, "fp8gemm_is_packed", False):
        return None
    try:
        layer.fp8gemm_kernel = adopt(method, layer, prepare)
    except Declined as reason:
        layer.fp8gemm_declined = str(reason)
        prepare()
    return None


def _with_mxfp8_scales(theirs: Hook, method: Any, layer: Any, *rest: Any, **keywords: Any) -> None:
    if method.use_mxfp8:
        _after_loading(_linear.adopt_mxfp8, theirs, method, layer)
    else:
        theirs(method, layer, *rest, **keywords)


def _apply(theirs: Hook, method: Any, layer: Any, *arguments: Any, **keywords: Any) -> Any:
    if (kernel := getattr(layer, "fp8gemm_kernel", None)) is None:
        return theirs(method, layer, *arguments, **keywords)
    return kernel(layer, *arguments, **keywords)


def _apply_into(
    theirs: Hook, method: Any, layer: Any, x: Any, output: Any, bias: Any = None
) -> Any:
    if (kernel := getattr(layer, "fp8gemm_kernel", None)) is None:
        return theirs(method, layer, x, output, bias)
    return kernel(layer, x, bias, output)


def _load_model(engine: Engine, theirs: Hook, runner: Any) -> None:
    theirs(runner)
    ours, kept, reasons = {}, {}, set()
    for path, layer in runner.model.named_modules():
        if kernel := getattr(layer, "fp8gemm_kernel", None):
            ours[path] = kernel.warm_up_calls(layer)
        elif isinstance(layer, LinearBase | FusedMoE) and layer.quant_method:
            kept[path] = format_name(layer.quant_method, layer)
            reasons.add(getattr(layer, "fp8gemm_declined", ""))
    engine.start(ours, kept, reasons - {""})


def install(engine: Engine) -> None:
    hooks: dict[str, Hook] = {
        "sglang.srt.model_executor.model_runner.ModelRunner.load_model": partial(
            _load_model, engine
        ),
        "sglang.srt.arg_groups.overrides._moe_runner_backend_quant_constraints": _defaults.runner,
        f"{_METHODS}.fp8.Fp8Config.get_min_capability": _defaults.min_capability,
        f"{_COMPRESSED}LinearMethod.apply_into": _apply_into,
        # MiniMax-M3 calls this itself, for projections that it has joined.
        f"{_FP8_LINEAR}._process_mxfp8_linear_weight_scale": _with_mxfp8_scales,
    }
    for methods, adopt in ((_LINEAR_METHODS, _linear.adopt), (_EXPERT_METHODS, _experts.adopt)):
        for method in methods:
            hooks[f"{method}.process_weights_after_loading"] = partial(_after_loading, adopt)
            hooks[f"{method}.apply"] = _apply
    # SGLang would skip a hook that it cannot place, and then its kernel might read packed weights.
    for target in hooks:
        try:
            pkgutil.resolve_name(target)
        except (ImportError, AttributeError) as error:
            engine.logger.warning(
                "fp8gemm's plugin cannot reach %s (%s). SGLang keeps its own kernels.",
                target,
                error,
            )
            return
    for target, hook in hooks.items():
        HookRegistry.register(target, hook, HookType.AROUND)
