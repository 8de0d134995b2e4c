"""How a layer keeps its weight, and what `load_state_dict` makes of a checkpoint's."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import Parameter

from fp8gemm._ir.shapes import WEIGHT_SCALING, Scaling, could_be_halves, scale_shape
from fp8gemm.errors import ArgumentError
from fp8gemm.nn import _formats
from fp8gemm.nn._blocks import scaling_of, widen_blocks
from fp8gemm.nn._checkpoint import (
    FIELDS,
    INPUT_SCALE,
    INPUT_SCALE_NAMES,
    KNOWN_NAMES,
    SCALES,
    WEIGHT_NAMES,
    State,
    Stored,
    fused_fields,
    is_fp8,
    is_packed,
    packing_of,
    split_key,
)
from fp8gemm.nn._config import Config
from fp8gemm.nn._fused_experts import (
    recognise_fused,
    warn_if_named_as_joined,
    warn_if_square,
    warn_of_halves,
)
from fp8gemm.nn._pairs import PairedWeights
from fp8gemm.nn._plausibility import warn_if_unscaled
from fp8gemm.nn._sharding import as_bits, distributed_like, is_distributed, whole
from fp8gemm.nn._unscaled import unguarded
from fp8gemm.nn._weights import as_frozen, as_master, dequantize_weight, quantize_weight

if TYPE_CHECKING:
    from typing_extensions import Self

Device = torch.device | str | None
_E4M3 = torch.float8_e4m3fn


class WeightStorage(PairedWeights):
    """Holds either a master weight, which each call quantises, or a frozen one with scales."""

    weight: Parameter
    weight_scale_inv: Parameter | None
    bias: Parameter | None
    input_scale: Parameter | None
    # False where `input_scale` is the model's own, which `convert` has carried over.
    _applies_input_scale = False
    # What the last `load_state_dict` brought of the weight, unless that completed a pair.
    _unpaired: str | None = None
    # PyTorch puts this into a state dict's metadata, which then shows that a layer saved it.
    _version = 2

    def __init__(
        self,
        shape: tuple[int, ...],
        bias: bool,
        frozen: bool,
        device: Device,
        dtype: torch.dtype | None,
    ) -> None:
        # Past `nn.Linear`'s, which would allocate a weight of its own.
        torch.nn.Module.__init__(self)
        self.out_features, self.in_features = shape[-2:]
        weight = torch.empty(shape, device=device, dtype=_E4M3 if frozen else dtype)
        self.weight = Parameter(weight, requires_grad=not frozen)
        self.register_parameter(SCALES, None)
        self.register_parameter("bias", None)
        self._reserve_input_scale()
        if frozen:
            scales = weight.new_empty(scale_shape(shape, WEIGHT_SCALING), dtype=torch.float32)
            self.weight_scale_inv = Parameter(scales, requires_grad=False)
        if bias:
            self.bias = Parameter(torch.empty(shape[:-1], device=device, dtype=dtype))
        self.reset_parameters()

    def _reserve_input_scale(self) -> None:
        if not hasattr(self, INPUT_SCALE):
            self.register_parameter(INPUT_SCALE, None)
            self._applies_input_scale = True

    @property
    def frozen(self) -> bool:
        return self._stored(SCALES) is not None

    @property
    def weight_format(self) -> str | None:
        """A frozen weight's: "fp8", "mxfp4" or "int4"."""
        if self.weight_scale_inv is None:
            return None
        packing = packing_of(self._stored("weight"), self.weight_scale_inv)
        return packing.format if packing else "fp8"

    @property
    def weight_scaling(self) -> Scaling | None:
        """The block of a frozen weight that one scale covers."""
        if self.weight_scale_inv is None:
            return None
        packing = packing_of(self._stored("weight"), self.weight_scale_inv)
        if packing is None:
            return scaling_of(self._shape, self.weight_scale_inv)
        # A word of MXFP4's packed scales holds those of four groups.
        return "1x32" if packing.format == "mxfp4" else packing.scaling

    @property
    def _shape(self) -> tuple[int, ...]:
        """[..., N, K], even if the weight is packed."""
        weight = self._stored("weight")
        return (*weight.shape[:-1], self.in_features) if is_packed(weight) else tuple(weight.shape)

    def _static_scale(self) -> Tensor | None:
        scale: Tensor | None = self._stored(INPUT_SCALE) if self._applies_input_scale else None
        return scale

    def reset_parameters(self) -> None:
        """As `nn.Linear` does it. A frozen weight becomes zero, until one is loaded."""
        bound = self.in_features**-0.5 if self.in_features else 0
        if self.weight_scale_inv is None:
            torch.nn.init.uniform_(self.weight, -bound, bound)
        else:
            if is_packed(self.weight):
                # Zero bits need not be a zero there.
                data = self.weight.new_empty(self._shape, dtype=_E4M3)
                shape = scale_shape(self._shape, WEIGHT_SCALING)
                self._hold({"weight": data, SCALES: data.new_empty(shape, dtype=torch.float32)})
            if self._applies_input_scale:
                self.input_scale = None
            torch.nn.init.zeros_(self.weight)
            torch.nn.init.ones_(self.weight_scale_inv)
            self._seal_pairs()
        if self.bias is not None:
            torch.nn.init.uniform_(self.bias, -bound, bound)

    def freeze(self) -> Self:
        """Replaces the master weight with its FP8 form, for good. The outputs stay the same."""
        if not self.frozen:
            warn_if_unscaled(self.weight)
            # Blocks lie over the whole weight, so that freezing and sharding commute.
            with torch._C.DisableTorchFunctionSubclass():
                data, scales = quantize_weight(whole(self.weight))
            if is_distributed(self.weight):
                data = distributed_like(data, self.weight)
                scales = distributed_like(scales, self.weight, replicated=True)
            self._hold({"weight": data, SCALES: scales})
        return self

    def dequantized_weight(self) -> Tensor:
        """The weight's values, as [..., out_features, in_features] in FP32."""
        self._warn_of_stale_scales()
        weight, scales = whole(unguarded(self._stored("weight"))), self.weight_scale_inv
        return weight.float() if scales is None else dequantize_weight(weight, whole(scales))

    def widen_blocks(self, scaling: Scaling = WEIGHT_SCALING) -> float:
        """Applies `fp8gemm.nn.widen_blocks` to a frozen FP8 weight, and returns the error.

        Any other layer stays as it is.
        """
        if self.weight_format != "fp8":
            return 0.0
        data, scales, error = widen_blocks(
            unguarded(self._stored("weight")), self._stored(SCALES), scaling
        )
        if scales is not self._stored(SCALES):
            self._hold({"weight": data, SCALES: scales})
        return error

    def _pairs(self) -> list[tuple[str, str]]:
        return [("weight", SCALES)] if self.frozen else []

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Release 0.1's pickles have none.
        self._reserve_input_scale()

    def _has_stale_scales(self) -> bool:
        return (self.frozen and self._unpaired in ("fp8", "scales")) or super()._has_stale_scales()

    def extra_repr(self) -> str:
        return f"{list(self._shape)}, bias={self.bias is not None}, frozen={self.frozen}"

    def _exact_names(self) -> tuple[str, ...]:
        if not self.frozen:
            return ()
        return ("weight", SCALES, INPUT_SCALE) if self._applies_input_scale else ("weight", SCALES)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        # `ColwiseParallel` cuts every parameter's first dimension, whatever that means.
        if name in (SCALES, INPUT_SCALE) and is_distributed(param) and name in self._exact_names():
            replica = distributed_like(whole(param), param, replicated=True)
            param = Parameter(replica, requires_grad=False)
        super().register_parameter(name, param)

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:
        """Takes a weight in any format, and never drops its scales, even if not `strict`."""
        metadata, *_, errors = args
        keys, stored = self._find_weight(state_dict, prefix)
        shape = self._shape
        if stored and stored.shape != shape:
            errors.append(
                f"size mismatch for {prefix}weight: the checkpoint's is {list(stored.shape)}, but "
                f"the layer's is {list(shape)}."
            )
            return
        if stored:
            if metadata.get("version") != self._version:
                warn_if_named_as_joined(prefix, stored.weight, stored.scales)
                is_nameless = not re.search(r"[a-zA-Z]\w*\.$", prefix)
                if is_nameless and could_be_halves(shape[-2]):
                    warn_of_halves(f"{prefix}weight", stored.weight, stored.scales)
            is_assigned = metadata.get("assign_to_params_buffers")
            state = self._converted(prefix, stored, (stored if is_assigned else self).weight.device)
            if stored.format == "plain":
                # An input's scale is then the model's own business, or loaded as any parameter is.
                keys = {field: key for field, key in keys.items() if field not in INPUT_SCALE_NAMES}
        else:
            state = self._loose_tensors(prefix, {x: state_dict[key] for x, key in keys.items()})
        for field in keys.keys() & KNOWN_NAMES:
            del state_dict[keys[field]]
        state_dict.update({prefix + field: x for field, x in state.items()})
        if self.frozen:
            self._make_room(state)
        super()._load_from_state_dict(state_dict, prefix, *args)
        if self.frozen and state.keys() & {"weight", SCALES}:
            self._seal_pairs()

    def _find_weight(self, state_dict: State, prefix: str) -> tuple[dict[str, str], Stored | None]:
        """The key of each of the layer's tensors, and the weight among them."""
        # `convert` may have carried over a tensor that the model itself calls a scale.
        own = {*self._parameters, *self._buffers} - set(FIELDS)
        own |= set() if self._applies_input_scale else {INPUT_SCALE}
        places = {x: split_key(x.removeprefix(prefix)) for x in state_dict if x.startswith(prefix)}
        keys = {field: x for x, (child, field) in places.items() if not child and field not in own}
        stems = [x.removesuffix("_blocks") for x in keys if x.endswith(("_proj", "_proj_blocks"))]
        is_fused = len(stems) == 1 and self.weight.ndim == 3 and not keys.keys() & WEIGHT_NAMES
        if is_fused:
            keys = {field: keys[name] for field, name in fused_fields(stems[0], keys).items()}
        tensors = {field: state_dict[key] for field, key in keys.items()}
        if is_fused:
            warn_if_square(prefix + stems[0], tensors)
            return keys, recognise_fused(prefix + stems[0], tensors, Config(), self.in_features)
        return keys, _formats.recognise(prefix, tensors, Config(), self.in_features)

    def _converted(self, prefix: str, stored: Stored, device: torch.device) -> State:
        """What was loaded, in the form that this layer keeps."""
        dtype = self.weight.dtype
        if stored.weight.dtype != dtype:
            _formats.require_scales(prefix, stored)
        if stored.scales is not None and not self.frozen and is_fp8(self.weight):
            raise ArgumentError(
                f"{prefix}weight has been cast to FP8, but the layer is not frozen, and so has "
                f"no place for {SCALES}; freeze it before loading"
            )
        self._check_pairing(prefix, stored.format if stored.scales is None else "both")
        if self.frozen:
            return as_frozen(prefix, stored, dtype, device).state()
        return as_master(stored, dtype).state()

    def _loose_tensors(self, prefix: str, tensors: State) -> State:
        """What a shard has of a layer whose weight is in another."""
        state = {"bias": tensors["bias"]} if "bias" in tensors else {}
        if name := _formats.find_scales(prefix, tensors):
            self._check_pairing(prefix, "scales")
            state[SCALES] = _formats.fp8_scales(prefix + name, self._shape, tensors[name], Config())
            warn_if_named_as_joined(prefix, self._stored("weight"), state[SCALES])
        scale = _formats.input_scale(prefix, tensors, self._shape[:-2]) if self.frozen else None
        return state if scale is None else state | {INPUT_SCALE: scale.flatten()}

    def _check_pairing(self, prefix: str, part: str) -> None:
        """Shards may bring a weight and its scales in separate calls, if neither is converted."""
        pair = {self._unpaired, part}
        holds_fp8 = self.frozen and not is_packed(self.weight)
        if pair == {"plain", "scales"} or (part == "scales" and not holds_fp8):
            raise ArgumentError(
                f"{prefix}{SCALES} came apart from its weight, and this layer could not apply it; "
                "load a weight and its scales in one call"
            )
        self._unpaired = None if pair == {"fp8", "scales"} else part

    def _make_room(self, state: State) -> None:
        """A frozen layer takes on the format of what it loads."""
        if INPUT_SCALE in state:
            self._reallocate_unless_alike({INPUT_SCALE: state[INPUT_SCALE]}, self.weight.device)
        pair = {field: state[field] for field in ("weight", SCALES) if field in state}
        self._reallocate_unless_alike(pair, self.weight.device)

    def _hold(self, state: State) -> None:
        """Makes these the frozen weight and its scales, without copying them."""
        # The scales come last, since they make the layer frozen.
        fields = (x for x in ("weight", INPUT_SCALE, SCALES) if x in state)
        self._replace_parameters({x: state[x] for x in fields if state[x] is not self._stored(x)})
        self._seal_pairs()

    @classmethod
    def _from_stored(
        cls, stored: Stored, rank: int, frozen: bool, device: Device, dtype: torch.dtype | None
    ) -> Self:
        if len(stored.shape) != rank:
            raise ArgumentError(
                f"the weight has shape {list(stored.shape)}, but {cls.__name__} needs {rank} "
                "dimensions; pass the name of such a layer"
            )
        if stored.bias is not None and not is_fp8(stored.bias):
            dtype = dtype or stored.bias.dtype
        dtype = dtype or (stored.weight.dtype if stored.format == "plain" else torch.bfloat16)
        *groups, n, k = stored.shape
        construct: Callable[..., Self] = cls
        has_bias = stored.bias is not None
        layer = construct(*groups, k, n, has_bias, frozen=frozen, device="meta", dtype=dtype)
        home = torch.device(device or torch.get_default_device())
        moved = stored.to(home)
        state = (as_frozen("", moved, _E4M3, home) if frozen else as_master(moved, dtype)).state()
        # Allocated only now, in the size that the format needs.
        if frozen:
            layer._make_room(state)
        layer.to_empty(device=home)
        if frozen:
            # Reused memory may hold these very scales, which would pass for an older weight's.
            as_bits(layer._stored(SCALES)).zero_()
        own = layer.state_dict()
        own.update(state)
        layer.load_state_dict(own)
        return layer
