"""The layer that stands in for transformers' fused experts."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._autograd import output_type
from fp8gemm.nn._checkpoint import IS_SORTED, State, Stored, fused_fields, scale_names
from fp8gemm.nn._config import Config
from fp8gemm.nn._expert_function import expert_layer
from fp8gemm.nn._expert_layout import ExpertLayout
from fp8gemm.nn._formats import require_scales
from fp8gemm.nn._fused_experts import (
    DOWN,
    GATE_UP,
    gate_first,
    recognise_fused,
    unambiguous_scales,
    warn_if_square,
)
from fp8gemm.nn._pairs import PairedWeights
from fp8gemm.nn._unscaled import guarded, unguarded
from fp8gemm.nn._weights import as_frozen

if TYPE_CHECKING:
    from typing_extensions import Self

_SUFFIXES = ("", "_scale_inv", "_bias")
# Frozen experts save this where they have sorted a weight's rows, which the model interleaves.
_IS_SORTED = f"{GATE_UP}_{IS_SORTED}"


class Fp8Experts(PairedWeights):
    """Fused experts that multiply in FP8. `convert` makes them.

    With master weights, it shares the original's parameters. Frozen, each projection is [G, N, K]
    with the gate's rows first, beside its `_scale_inv`. The biases stay the original's.
    """

    _replaces_original = True

    def __init__(self, original: torch.nn.Module, layout: ExpertLayout) -> None:
        super().__init__()
        self.layout, self.training = layout, original.training
        self.num_experts = layout.groups
        for name in layout.names:
            self.register_parameter(name, original._parameters.get(name))
            self.register_parameter(f"{name}_scale_inv", None)
            self.register_parameter(f"{name}_bias", original._parameters.get(f"{name}_bias"))

    @property
    def frozen(self) -> bool:
        return self._stored("down_proj_scale_inv") is not None

    def _pairs(self) -> list[tuple[str, str]]:
        return [(x, f"{x}_scale_inv") for x in self.layout.names] if self.frozen else []

    def _exact_names(self) -> list[str]:
        return [name for pair in self._pairs() for name in pair]

    def __getattr__(self, name: str) -> Any:
        value: Any = super().__getattr__(name)
        if name.endswith("_proj") and self.frozen:
            reader = None if torch.compiler.is_dynamo_compiling() else sys._getframe(1)
            return guarded(value, reader, self._replaces_original)
        return value

    def extra_repr(self) -> str:
        return f"{list(self.layout.shape(0))}, {self.layout.activation.name}, frozen={self.frozen}"

    def freeze(self) -> Self:
        """Replaces the master weights with their FP8 form, for good."""
        if not self.frozen:
            self._take(dict(self.named_parameters()), Config())
        return self

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        """From [T, H], with each token's experts and their weights as [T, k], to [T, H]."""
        self._check_values_once("down_proj", "down_proj_scale_inv")
        self._warn_of_stale_scales()
        tensors = hidden_states, top_k_index, top_k_weights
        projections = *self._projection(0), *self._projection(1)
        alternates = self.layout.interleaved and not self.frozen
        return expert_layer(
            *tensors, *projections, *self.layout.activation, alternates, output_type(hidden_states)
        )

    def _projection(self, index: int) -> tuple[Any, Any, Any]:
        weight, scales, bias = (self._stored(self.layout.names[index] + x) for x in _SUFFIXES)
        if scales is not None:
            if bias is not None and self.layout.interleaved and index == 0:
                bias = gate_first(bias)
            return unguarded(weight).detach(), scales.detach(), bias
        return weight.mT if self.layout.transposed else weight, None, bias

    def _read(self, prefix: str, index: int, state: State, config: Config) -> Stored:
        """A projection in any format, as a frozen layer keeps it."""
        name, shape = prefix + self.layout.names[index], self.layout.shape(index)
        tensors = {field: state[key].detach() for field, key in fused_fields(name, state).items()}
        is_plain = "weight" in tensors and not scale_names(tensors)
        if is_plain and self.layout.transposed:
            tensors["weight"] = tensors["weight"].mT
        config = config._replace(interleaves=self.layout.interleaved)
        stored = recognise_fused(
            name, tensors, config, shape[-1], None if config.interleaves else False
        )
        has_bias = self._stored(f"{self.layout.names[index]}_bias") is not None
        if stored is None or stored.shape != shape or has_bias != (stored.bias is not None):
            order = ", and transpose each quantised one to [G, N, K], even if it is square"
            raise ArgumentError(
                f"{name} must have {shape[0]} matrices of {shape[1]} output and {shape[2]} input "
                f"features, and {'a' if has_bias else 'no'} bias; load the tensors of such a "
                f"projection together, in one call{order if self.layout.transposed else ''}"
            )
        stored = require_scales(f"{name}: ", stored)
        home = self._stored(self.layout.names[index])
        device = stored.weight.device if home is None or home.is_meta else home.device
        return as_frozen(f"{name}: ", stored, torch.float8_e4m3fn, device)

    def _take(self, state: State, config: Config) -> None:
        """Freezes with these tensors in the place of its own."""
        projections = [self._read("", index, state, config) for index in (0, 1)]
        for name, stored in zip(self.layout.names, projections, strict=True):
            assert stored.scales is not None
            self._replace_parameters({name: stored.weight, f"{name}_scale_inv": stored.scales})
        if self.layout.interleaved:
            self.register_buffer(_IS_SORTED, _true(projections[0].weight))
        self._seal_pairs()

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        weight, scales = prefix + GATE_UP, f"{prefix}{GATE_UP}_scale_inv"
        if scales in destination and not keep_vars:
            destination[scales] = unambiguous_scales(destination[weight], destination[scales])
            if self.layout.interleaved:
                # `to_empty` would have lost the buffer's value.
                destination[prefix + _IS_SORTED] = _true(destination[weight])

    def _shows_order(self, state: State, prefix: str) -> bool:
        """Whether quantised projections are [G, N, K], though the model's own may not be."""
        marker = state.get(prefix + _IS_SORTED)
        if not self.layout.transposed or (marker is not None and (marker.is_meta or marker)):
            return True
        # These two cannot both be square.
        return all(scale_names(fused_fields(prefix + x, state)) for x in (GATE_UP, DOWN))

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:
        is_order_known = self._shows_order(state_dict, prefix)
        for index, name in enumerate(self.layout.names):
            keys = fused_fields(prefix + name, state_dict)
            has_codes = any(state_dict[key].itemsize == 1 for key in keys.values())
            if not self.frozen and (has_codes or keys.keys() - {"weight", "bias"}):
                raise ArgumentError(
                    f"{prefix}{name} is quantised, but the experts have master weights; "
                    "convert with frozen=True before loading it with its scales"
                )
            if not self.frozen or keys.keys() <= {"bias"}:
                continue
            stored = self._read(prefix, index, state_dict, Config())
            if scale_names(keys) and not is_order_known:
                warn_if_square(prefix + name, {x: state_dict[key] for x, key in keys.items()})
            for field in keys.keys() - {"bias"}:
                del state_dict[keys[field]]
            if self.layout.interleaved and index == 0:
                state_dict[prefix + _IS_SORTED] = _true(stored.weight)
            assert stored.scales is not None
            pair = {name: stored.weight, f"{name}_scale_inv": stored.scales}
            self._reallocate_unless_alike(pair, self._stored(name).device)
            state_dict.update({prefix + field: x for field, x in pair.items()})
        super()._load_from_state_dict(state_dict, prefix, *args)
        self._seal_pairs(only_new=not any(prefix + x in state_dict for x in self.layout.names))


def _true(beside: Tensor) -> Tensor:
    return torch.ones(1, dtype=torch.bool, device=beside.device)
