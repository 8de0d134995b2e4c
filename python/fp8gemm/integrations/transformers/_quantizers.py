"""transformers' own quantizers, which go on to replace its layers where that is asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from transformers.integrations.compressed_tensors import get_experts_scheme
from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.quantizers import auto
from transformers.quantizers.quantizer_compressed_tensors import CompressedTensorsHfQuantizer
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer
from transformers.quantizers.quantizer_mxfp4 import Mxfp4HfQuantizer
from transformers.quantizers.quantizers_utils import should_convert_module

from fp8gemm.errors import ArgumentError
from fp8gemm.integrations.transformers._choice import NAME, is_requested, logger, obstacle
from fp8gemm.integrations.transformers._conversions import (
    check_rearranged_weights,
    check_scales_loaded,
    checked_cast,
    joins_gate_and_up,
)
from fp8gemm.integrations.transformers._layers import is_reserved, replace_layers, reserve
from fp8gemm.nn._config import read_config, warn_of_rotations
from fp8gemm.nn._expert_layout import is_fused_experts, layout_of
from fp8gemm.nn._safetensors import check_copies_agree

_Tensors = dict[str, tuple[torch.dtype, int]]
# Marks the experts that a log line has accounted for.
_EXPLAINED = "_fp8gemm_explained"


class _Quantizer:
    """It comes before one of transformers' classes, and defers to that unless `_is_ours`."""

    quantization_config: Any
    pre_quantized: bool
    _is_requested = _is_ours = False
    _why_plain = "plain weights"

    @property
    def _theirs(self) -> Any:
        return super()

    def validate_environment(self, *args: Any, **kwargs: Any) -> None:
        # Theirs may turn to dequantising for want of its kernels, so it waits for the choice.
        self._environment = kwargs

    def update_attn_implementation(self, config: Any) -> Any:
        """This is the first call that sees the model's configuration."""
        self._is_requested = self._is_ours = is_requested(config)
        reason = self._is_ours and obstacle(config, self._environment.get("device_map"))
        if reason or not self._is_ours:
            self._decline(reason or None)
        return self._theirs.update_attn_implementation(config)

    def _decline(self, reason: str | None) -> None:
        if reason:
            logger.warning("fp8gemm leaves this model to transformers, since %s", reason)
        self._is_ours = False
        self._theirs.validate_environment(**self._environment)

    def param_needs_quantization(self, model: Any, param_name: str, **kwargs: Any) -> bool:
        # This lets a reserved tensor take the checkpoint's shape.
        if self._is_ours and is_reserved(model.get_submodule(param_name.rpartition(".")[0])):
            return not param_name.endswith("_bias")
        return bool(self._theirs.param_needs_quantization(model, param_name, **kwargs))

    def preprocess_model(self, model: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_ours:
            # transformers takes each tensor from the last shard that has it, whatever the index.
            check_copies_agree(list(map(Path, kwargs.get("checkpoint_files") or ())))
        return self._theirs.preprocess_model(model, *args, **kwargs)

    def get_new_dtype(self, converter: Any, param: Any, dtype: torch.dtype | None) -> Any:
        """transformers casts each stored float to its parameter's type, even one of 8 bits."""
        dtype = self._theirs.get_new_dtype(converter, param, dtype)
        if not self._is_ours or dtype is None:
            return dtype
        return checked_cast(converter.source_patterns[0], param, dtype)

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> Any:
        if self._is_ours:
            check_scales_loaded(model)
        self._theirs._process_model_after_weight_loading(model, **kwargs)
        if self._is_ours:
            check_rearranged_weights(model)
            replace_layers(model, self._why_plain, self.pre_quantized and joins_gate_and_up(model))
        if self._is_requested:
            for module in _experts_of(model).values():
                setattr(module, _EXPLAINED, True)
        return model

    def is_serializable(self) -> bool:
        """The layers keep their tensors under other names than the checkpoint's, or packed."""
        return not self._is_ours and bool(self._theirs.is_serializable())

    @property
    def is_trainable(self) -> bool:
        return self._is_ours or bool(self._theirs.is_trainable)

    @property
    def is_compileable(self) -> bool:
        return self._is_ours or bool(self._theirs.is_compileable)


class Fp8Quantizer(_Quantizer, FineGrainedFP8HfQuantizer):
    """Its modules hold what the checkpoint does."""


class Mxfp4Quantizer(_Quantizer, Mxfp4HfQuantizer):
    """transformers would rearrange gpt-oss's experts for its Triton kernels."""

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        if self._is_ours:
            skipped = self.quantization_config.modules_to_not_convert
            experts = [
                x for name, x in _experts_of(model).items() if should_convert_module(name, skipped)
            ]
            reason = _unserved(experts) if self.pre_quantized else "it is not quantised yet"
            if reason is None:
                for module in experts:
                    reserve(module, {"_blocks": (torch.uint8, 2), "_scales": (torch.uint8, 0)})
                return
            self._decline(reason)
        self._theirs._process_model_before_weight_loading(model, **kwargs)

    def get_load_operations(self) -> Any:
        return {} if self._is_ours else self._theirs.get_load_operations()


class CompressedTensorsQuantizer(_Quantizer, CompressedTensorsHfQuantizer):
    """transformers would dequantise experts as it loads them, and the rest on the first call."""

    use_fp8_kernel = False

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        self._theirs._process_model_before_weight_loading(model, **kwargs)
        # These have the model's type, to which a checkpoint's FP32 scales would be rounded.
        self._scale_types = _cast_scales(model, lambda _: torch.float32) if self._is_ours else {}
        # transformers drops the configuration's transforms as it parses it.
        if self._is_ours and (files := kwargs.get("checkpoint_files")):
            warn_of_rotations(read_config(Path(files[0]).parent), model.name_or_path)
        experts = _experts_of(model)
        if self._is_ours and experts and self.quantization_config.is_quantization_compressed:
            # One rule loads the experts of all layers, so it takes all or none.
            tensors = _stored_experts(self.compressor.quantization_config, experts)
            reason = _unserved(experts.values()) if tensors else "fp8gemm cannot load their scheme"
            if reason:
                self._why_plain = f"dequantised, since {reason}"
                return
            for module in experts.values():
                reserve(module, tensors)

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> Any:
        super()._process_model_after_weight_loading(model, **kwargs)
        _cast_scales(model, self._scale_types.get)
        if self._is_ours and not any(hasattr(x, "quantization_scheme") for x in model.modules()):
            self.compressor.remove_decompression_hook(model)
        return model


def _cast_scales(
    model: Any, type_of: Callable[[str], torch.dtype | None]
) -> dict[str, torch.dtype]:
    """Returns the types that those of compressed-tensors' linear layers had, by name."""
    old = {}
    for name, x in model.named_parameters():
        if name.endswith(".weight_scale") and x.is_floating_point() and x.itemsize > 1:
            old[name], x.data = x.dtype, x.data.to(type_of(name))
    return old


def _experts_of(model: Any) -> dict[str, Any]:
    return {name: x for name, x in model.named_modules() if is_fused_experts(x)}


def _unserved(experts: Iterable[Any]) -> str | None:
    try:
        for module in experts:
            layout_of(module)
    except ArgumentError as reason:
        return f"its experts have {reason}"
    return None


def _stored_experts(config: Any, names: Iterable[str]) -> _Tensors:
    """How compressed-tensors stores each projection, if all are alike and the layers take that."""
    from compressed_tensors.utils.match import is_match  # type: ignore[import-not-found]

    scheme = get_experts_scheme(config)  # type: ignore[no-untyped-call]
    linear = torch.nn.Linear(1, 1, device="meta")
    weights, inputs = scheme.weights, scheme.input_activations
    is_uniform = all(
        is_match(f"{name}.0.{part}_proj", linear, scheme.targets, config.ignore or ())
        for name in names
        for part in ("gate", "up", "down")
    )
    if not is_uniform or not weights or weights.type != "float" or (inputs and not inputs.dynamic):
        return {}
    if weights.num_bits == 8 and (
        weights.strategy == "channel" or weights.block_structure == [128, 128]
    ):
        return {"": (torch.float8_e4m3fn, 1), "_scale": (torch.float32, 0)}
    if weights.num_bits == 4 and weights.group_size == 32:
        return {"_packed": (torch.uint8, 2), "_scale": (torch.uint8, 0)}
    return {}


def register() -> None:
    ours = {
        "fp8": Fp8Quantizer,
        "mxfp8": Fp8Quantizer,
        "mxfp4": Mxfp4Quantizer,
        "compressed-tensors": CompressedTensorsQuantizer,
    }
    for method, quantizer in ours.items():
        # `register_quantizer` refuses a method that it knows. Another library's class stays.
        if auto.AUTO_QUANTIZER_MAPPING.get(method) is quantizer.__bases__[-1]:
            del auto.AUTO_QUANTIZER_MAPPING[method]
            auto.register_quantizer(method)(quantizer)
    for functions in (ALL_EXPERTS_FUNCTIONS, ALL_FP8_EXPERTS_FUNCTIONS):
        functions.register(NAME, functools.partial(_run_theirs, functions["auto"]))


def _run_theirs(default: Callable[..., Any], experts: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the experts that are still transformers' own look up the implementation's name."""
    if not torch.compiler.is_compiling() and not hasattr(experts, _EXPLAINED):
        _explain_late_choice()
    return default(experts, *args, **kwargs)


@functools.cache
def _explain_late_choice() -> None:
    logger.warning(
        "fp8gemm leaves these experts to transformers, since from_pretrained did not load them "
        "from a quantised checkpoint with this choice; fp8gemm.nn.convert quantises a plain model"
    )
