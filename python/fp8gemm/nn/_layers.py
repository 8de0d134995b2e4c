"""The layers, and how their weights are stored, converted and loaded."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import Parameter

from fp8gemm._interop.torch_tensors import check_is_dense
from fp8gemm._ir.shapes import MAX_GROUPS, WEIGHT_SCALING, scale_shape
from fp8gemm._torch.quantization import dequantize
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn import _checkpoint
from fp8gemm.nn._autograd import linear
from fp8gemm.nn._checkpoint import SCALES, State, check_scales, is_fp8, quantize_weight, split_key
from fp8gemm.nn._safetensors import read_layers
from fp8gemm.nn._unscaled import guarded

if TYPE_CHECKING:
    from typing_extensions import Self

_Device = torch.device | str | None
_E4M3 = torch.float8_e4m3fn
_PAIRED = "_fp8gemm_paired"


class _Fp8Layer(torch.nn.Module):
    """Holds either a master weight, which each call quantises, or a frozen FP8 one with scales."""

    weight: Parameter
    weight_scale_inv: Parameter | None
    bias: Parameter | None
    # What the last `load_state_dict` brought of the weight, unless that completed a pair.
    _unpaired: str | None = None

    def __init__(
        self,
        shape: tuple[int, ...],
        bias: bool,
        frozen: bool,
        device: _Device,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = shape[-2:]
        weight = torch.empty(shape, device=device, dtype=_E4M3 if frozen else dtype)
        self.weight = Parameter(weight, requires_grad=not frozen)
        self.register_parameter(SCALES, None)
        self.register_parameter("bias", None)
        if frozen:
            scales = weight.new_empty(scale_shape(shape, WEIGHT_SCALING), dtype=torch.float32)
            self.weight_scale_inv = Parameter(scales, requires_grad=False)
        if bias:
            self.bias = Parameter(torch.empty(shape[:-1], device=device, dtype=dtype))
        self.reset_parameters()

    @property
    def frozen(self) -> bool:
        return self.weight_scale_inv is not None

    def reset_parameters(self) -> None:
        """As `nn.Linear` does it. A frozen weight becomes zero, until one is loaded."""
        bound = self.in_features**-0.5 if self.in_features else 0
        if self.weight_scale_inv is None:
            torch.nn.init.uniform_(self.weight, -bound, bound)
        else:
            torch.nn.init.zeros_(self.weight)
            torch.nn.init.ones_(self.weight_scale_inv)
            self._mark_pair()
        if self.bias is not None:
            torch.nn.init.uniform_(self.bias, -bound, bound)

    def freeze(self) -> Self:
        """Replaces the master weight with its FP8 form, for good. The outputs stay the same."""
        if not self.frozen:
            data, scales = quantize_weight(self.weight)
            self.weight = Parameter(data, requires_grad=False)
            self.weight_scale_inv = Parameter(scales, requires_grad=False)
            self._mark_pair()
        return self

    def _mark_pair(self) -> None:
        """A loader that replaces only the weight leaves the mark on the scales alone."""
        for name in ("weight", SCALES):
            setattr(self._stored(name), _PAIRED, True)

    def _mark_new_pair(self) -> None:
        """Copying the layer, or moving it from the meta device, drops both marks."""
        if self.frozen and not hasattr(self.weight_scale_inv, _PAIRED):
            self._mark_pair()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._mark_new_pair()

    def _has_stale_scales(self, weight: Tensor, scales: Tensor) -> bool:
        if self._unpaired in ("fp8", "scales"):
            return True
        is_eager = not torch.compiler.is_compiling()
        return is_eager and not hasattr(weight, _PAIRED) and hasattr(scales, _PAIRED)

    def extra_repr(self) -> str:
        return f"{list(self.weight.shape)}, bias={self.bias is not None}, frozen={self.frozen}"

    def _stored(self, name: str) -> Any:
        """Quicker than the attribute, and past its guard. Some wrappers leave no parameter."""
        return self._parameters[name] if name in self._parameters else getattr(self, name)

    def _linear(self, x: Tensor, ends: Tensor | None) -> Tensor:
        _check_is_tensor("x", x)
        check_is_dense("x", x)
        if x.shape[-1:] != (self.in_features,):
            raise ArgumentError(
                f"x has shape {list(x.shape)}, but the layer has {self.in_features} input "
                f"features; pass [..., {self.in_features}]"
            )
        if is_fp8(x):
            raise ArgumentError(
                f"x is {x.dtype}, but must be BF16, FP16 or FP32; if the model casts x to "
                "weight.dtype, as T5 does for its wo, do not freeze this layer"
            )
        kind = x.device.type
        autocasts = kind != "meta" and torch.is_autocast_enabled(kind)
        dtype = torch.get_autocast_dtype(kind) if autocasts else x.dtype
        weight, scales = self._stored("weight"), self._stored(SCALES)
        if scales is not None and self._has_stale_scales(weight, scales):
            warnings.warn(
                f"a frozen layer got only one of its weight and its {SCALES}, so its results are "
                "probably wrong; give load_state_dict both, or a BF16 or FP32 weight for the "
                "layer to quantise",
                ScalingWarning,
                stacklevel=1,
            )
        if scales is not None and weight.requires_grad:
            # model.requires_grad_() reaches every parameter.
            weight, scales = weight.detach(), scales.detach()
        rows = x if x.ndim == 2 else x.unsqueeze(0).flatten(0, -2)
        y = linear(rows, weight, scales, self._stored("bias"), ends, dtype)
        return y if x.ndim == 2 else y.view(*x.shape[:-1], self.out_features)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """A change of type leaves a frozen weight and its scales as they are."""

        def keeping_types(tensor: Tensor) -> Tensor:
            if self.frozen and (tensor is self.weight or tensor is self.weight_scale_inv):
                bits = torch.uint8 if tensor is self.weight else torch.int32
                new = fn(tensor.view(bits))
                # Only `.type()` converts integers too.
                return new.view(tensor.dtype) if new.dtype == bits else tensor.to(new.device)
            return fn(tensor)

        super()._apply(keeping_types, recurse)  # type: ignore[no-untyped-call]
        self._mark_new_pair()
        return self

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:
        """Takes a plain weight or an FP8 one, and never drops a scale, even if not `strict`."""
        keys = {
            key: split_key(key.removeprefix(prefix)) for key in state_dict if key.startswith(prefix)
        }
        # `convert` may have carried over a tensor that the model itself calls a scale.
        own = {*self._parameters, *self._buffers} - set(_checkpoint.FIELDS)
        state = {
            field: state_dict[key]
            for key, (child, field) in keys.items()
            if not child and field not in own
        }
        weight, scales = state.get("weight"), _checkpoint.find_scales(prefix, state)
        # PyTorch reports a wrong shape.
        if weight is None or weight.shape == self.weight.shape:
            self._check_pairing(prefix, weight, scales)
            state_dict.pop(prefix + SCALES, None)
            for field, tensor in self._converted(prefix, weight, scales).items():
                state_dict[prefix + field] = tensor
        super()._load_from_state_dict(state_dict, prefix, *args)
        if self.frozen and (weight is not None or scales is not None):
            self._mark_pair()

    def _converted(self, prefix: str, weight: Tensor | None, scales: Tensor | None) -> State:
        """What was loaded, in the form that this layer keeps."""
        if weight is not None and is_fp8(weight) and weight.dtype != self.weight.dtype:
            weight = dequantize(weight, check_scales(prefix, weight, scales), WEIGHT_SCALING)
            weight, scales = weight if self.frozen else weight.to(self.weight.dtype), None
        if weight is not None and self.frozen and not is_fp8(weight):
            weight, scales = quantize_weight(weight)
        state = {} if weight is None else {"weight": weight}
        if scales is not None:
            if not self.frozen:
                raise ArgumentError(
                    f"{prefix}weight has been cast to FP8, but the layer is not frozen, and so has "
                    f"no place for {SCALES}; freeze it before loading"
                )
            state[SCALES] = check_scales(prefix, self.weight, scales).float()
        return state

    def _check_pairing(self, prefix: str, weight: Tensor | None, scales: Tensor | None) -> None:
        """Shards may bring a weight and its scales in separate calls, if neither is converted."""
        if weight is None and scales is None:
            return
        if weight is None:
            part = "scales"
        elif scales is None:
            part = "fp8" if is_fp8(weight) else "plain"
        else:
            part = "both"
        pair = {self._unpaired, part}
        if pair == {"plain", "scales"} or (part == "scales" and not self.frozen):
            raise ArgumentError(
                f"{prefix}{SCALES} came apart from its weight, and this layer could not apply it; "
                "load an FP8 weight and its scales in one call"
            )
        self._unpaired = None if pair == {"fp8", "scales"} else part

    @classmethod
    def _from_state(
        cls, state: State, rank: int, frozen: bool, device: _Device, dtype: torch.dtype | None
    ) -> Self:
        weight = state["weight"]
        if weight.ndim != rank:
            raise ArgumentError(
                f"the weight has shape {list(weight.shape)}, but {cls.__name__} needs {rank} "
                "dimensions; pass the name of such a layer"
            )
        stored = state.get("bias", weight)
        dtype = dtype or (torch.bfloat16 if stored.itemsize == 1 else stored.dtype)
        *groups, n, k = weight.shape
        construct: Callable[..., Self] = cls
        layer = construct(*groups, k, n, "bias" in state, frozen=frozen, device="meta", dtype=dtype)
        layer.to_empty(device=device or torch.get_default_device())
        layer.load_state_dict({name: x.to(layer.weight.device) for name, x in state.items()})
        return layer


def _check_is_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise ArgumentError(
            f"{name} is of type {type(value).__name__}, but a layer takes tensors; "
            f"pass torch.as_tensor({name}, device=layer.weight.device)"
        )


def check_replaceable(name: str, original: torch.nn.Module) -> None:
    """Refuses an `nn.Linear` that is more than its two parameters and its class's `forward`."""
    if not {"weight", "bias"} <= original._parameters.keys():
        raise ArgumentError(
            f"{name} computes its weight or bias, as under spectral_norm or pruning, which an "
            "Fp8Linear cannot; remove that first, or leave this layer as it is"
        )
    if "forward" in vars(original):
        raise ArgumentError(
            f"{name} has a forward of its own, which an Fp8Linear would not run; wrap the layer "
            "after converting it, or leave it as it is"
        )
    _state_of(name, original)


def _state_of(name: str, original: torch.nn.Module) -> State:
    """The weight and bias of an `nn.Linear`, with the scales that a loader may have given it."""
    found = {**original.state_dict(keep_vars=True), **original._buffers, **vars(original)}
    tensors = {
        key: x for key, x in found.items() if isinstance(x, Tensor) and not split_key(key)[0]
    }
    if tensors["weight"].itemsize > 1:
        # Beside a plain weight, a name such as "scale" is the model's own business.
        tensors = {key: x for key, x in tensors.items() if key == "bias" or "weight" in key}
    _checkpoint.find_scales(f"{name}: ", tensors)
    return {field: tensors[field] for field in _checkpoint.FIELDS if field in tensors}


class Fp8Linear(_Fp8Layer):
    """`nn.Linear`, with the output and both gradients computed in FP8.

    Args:
        frozen: Keeps only an FP8 weight and its scales, which get no gradient.
        dtype: That of the master weight and the bias. The output has the input's.
    """

    # Whether it stands where code may expect an `nn.Linear`'s weight.
    _replaces_linear = False

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: _Device = None,
        dtype: torch.dtype | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        super().__init__((out_features, in_features), bias, frozen, device, dtype)

    def __getattr__(self, name: str) -> Any:
        value: Any = super().__getattr__(name)
        if name == "weight" and self._replaces_linear and self.frozen:
            return guarded(
                value, None if torch.compiler.is_dynamo_compiling() else sys._getframe(1)
            )
        return value

    def forward(self, x: Tensor | None = None, *, input: Tensor | None = None) -> Tensor:
        """From [..., in_features] to [..., out_features]. `input` is `nn.Linear`'s name for `x`."""
        given = input if x is None else x
        if given is None or (x is not None and input is not None):
            raise TypeError("the layer takes one tensor; call layer(x) or layer(input=x)")
        return self._linear(given, None)

    @classmethod
    def from_linear(cls, original: torch.nn.Linear) -> Self:
        """Shares the parameters of `original`, so that optimisers and tied weights still hold."""
        check_replaceable("original", original)
        layer = cls(original.in_features, original.out_features, False, "meta")
        layer.weight, layer.bias = original.weight, original.bias  # type: ignore[assignment]
        if (scales := _state_of("original", original).get(SCALES)) is not None:
            layer.weight_scale_inv = Parameter(scales.detach().float(), requires_grad=False)
        layer._replaces_linear = True
        return layer.train(original.training)

    @classmethod
    def from_safetensors(
        cls,
        path: str | os.PathLike[str],
        *names: str,
        frozen: bool = True,
        device: _Device = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """Reads a layer, FP8 or not, from a file, or from a folder of shards or its index.

        Args:
            names: Such as "model.layers.0.mlp.down_proj". Several are joined along their outputs.
        """
        (state,) = read_layers(path, [names or [""]])
        return cls._from_state(state, 2, frozen, device, dtype)


class Fp8GroupedLinear(_Fp8Layer):
    """An `Fp8Linear` for each group of rows, such as the tokens of each expert."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: _Device = None,
        dtype: torch.dtype | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        if not 1 <= groups <= MAX_GROUPS:
            raise ArgumentError(f"groups is {groups}; pass 1 to {MAX_GROUPS}")
        super().__init__((groups, out_features, in_features), bias, frozen, device, dtype)
        self.groups = groups

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        """From [M, in_features], whose rows are sorted by group, to [M, out_features].

        Args:
            ends: The row at which each group ends, on the device. Rows beyond the last give zero.
        """
        _check_is_tensor("ends", ends)
        if ends.is_floating_point() or ends.shape != (self.groups,):
            raise ArgumentError(
                f"ends has shape {list(ends.shape)} and is {ends.dtype}, but must hold integers; "
                f"pass one for each of the {self.groups} groups"
            )
        return self._linear(x, ends.int())

    @classmethod
    def from_linears(cls, originals: Sequence[torch.nn.Linear]) -> Self:
        """Copies their parameters."""
        state = _checkpoint.stack(
            [_state_of(f"originals[{i}]", x) for i, x in enumerate(originals)]
        )
        return cls._from_state(state, 3, False, state["weight"].device, None)

    @classmethod
    def from_safetensors(
        cls,
        path: str | os.PathLike[str],
        *names: str,
        experts: Iterable[int] | None = None,
        frozen: bool = True,
        device: _Device = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """As for `Fp8Linear`. Each of `experts` in turn takes the place of "{}" in `names`.

        Without `experts`, the names are of layers whose weight is [G, N, K] already.
        """
        if experts is None:
            (state,) = read_layers(path, [names or [""]])
        elif all("{}" in name for name in names or [""]):
            layers = [[name.format(expert) for name in names] for expert in experts]
            state = _checkpoint.stack(read_layers(path, layers))
        else:
            raise ArgumentError("names have no place for experts; put {} where the number goes")
        return cls._from_state(state, 3, frozen, device, dtype)
