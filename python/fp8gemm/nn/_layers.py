"""The layers: their calls, and the ways to make one."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm._interop.torch_tensors import check_is_dense
from fp8gemm._ir.shapes import MAX_GROUPS
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._autograd import linear, output_type
from fp8gemm.nn._checkpoint import SCALES, Stored, is_fp8, split_key
from fp8gemm.nn._config import Config
from fp8gemm.nn._formats import recognise, require_scales
from fp8gemm.nn._joining import stack
from fp8gemm.nn._plausibility import warn_if_cut_inside_a_block, warn_if_unscaled
from fp8gemm.nn._safetensors import read_layers
from fp8gemm.nn._sharding import is_distributed
from fp8gemm.nn._storage import Device, WeightStorage
from fp8gemm.nn._tensor_parallel import parallel_linear
from fp8gemm.nn._unscaled import guarded, unguarded
from fp8gemm.nn._weights import as_frozen

if TYPE_CHECKING:
    from typing_extensions import Self


class _Fp8Layer(WeightStorage):
    def _linear(self, x: Tensor, ends: Tensor | None) -> Tensor:
        _check_is_tensor("x", x)
        check_is_dense("x", x)
        if type(x) is not Tensor and not torch.compiler.is_compiling():
            _warn_if_it_overrides_ops("x", x)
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
        weight, scales = self._stored("weight"), self._stored(SCALES)
        self._check_values_once("weight", SCALES)
        self._warn_of_stale_scales()
        tensors = x, unguarded(weight), scales, self._stored("bias"), self._static_scale()
        if is_distributed(weight) or is_distributed(scales):
            return parallel_linear(_multiply, *tensors)
        if scales is not None and tensors[1].shape[-2] != self.out_features:
            warn_if_cut_inside_a_block(tensors[1], scales)
        return _multiply(*tensors, ends)


def _multiply(
    x: Tensor,
    weight: Tensor,
    scales: Tensor | None,
    bias: Tensor | None,
    input_scale: Tensor | None,
    ends: Tensor | None = None,
) -> Tensor:
    if scales is not None and (weight.requires_grad or scales.requires_grad):
        # model.requires_grad_() reaches every parameter.
        weight, scales = weight.detach(), scales.detach()
    rows = x if x.ndim == 2 else x.unsqueeze(0).flatten(0, -2)
    y = linear(rows, weight, scales, bias, ends, output_type(x), input_scale)
    return y if x.ndim == 2 else y.view(*x.shape[:-1], y.shape[-1])


def _check_is_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        advice = f"pass torch.as_tensor({name}, device=layer.weight.device)"
        raise ArgumentError(
            f"{name} is of type {type(value).__name__}, but a layer takes tensors; "
            + ("trace it with torch.export" if isinstance(value, torch.fx.Proxy) else advice)
        )


def check_replaceable(name: str, original: torch.nn.Module) -> Stored:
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
    return _stored_in(name, original)


def _warn_if_it_does_more(name: str, original: torch.nn.Module, stored: Stored) -> None:
    """Where there are scales, the class's own `forward` is what applies them."""
    is_plain = type(original).forward in (torch.nn.Linear.forward, Fp8Linear.forward)
    has_forward = "forward" in vars(original) or not (is_plain or stored.scales is not None)
    if has_forward or original._forward_pre_hooks or original._forward_hooks:
        warn_caller(
            f"{name} has {'a forward of its own' if has_forward else 'hooks'}, which the new layer "
            "does not run; if that changes the weight or the result, leave this layer as it is"
        )


def _warn_if_it_overrides_ops(name: str, tensor: Tensor) -> None:
    kind = type(tensor)
    owner = next(x for x in kind.__mro__ if "__torch_function__" in vars(x))
    is_foreign = owner.__module__.partition(".")[0] not in ("torch", "fp8gemm")
    if is_foreign and torch.overrides.has_torch_function_unary(tensor):
        warn_caller(
            f"{name} is of type {kind.__name__}, whose __torch_function__ a layer does not "
            "run; if that changes F.linear, leave this layer as it is"
        )


def _stored_in(name: str, original: torch.nn.Module) -> Stored:
    """The weight and bias of an `nn.Linear`, with the scales that a loader may have given it."""
    found = {**original.state_dict(keep_vars=True), **original._buffers, **vars(original)}
    tensors = {
        key: x for key, x in found.items() if isinstance(x, Tensor) and not split_key(key)[0]
    }
    if "weight" not in tensors:
        raise ArgumentError(f"{name} stores no weight; remove what computes or packs it first")
    if tensors["weight"].itemsize > 1:
        # Beside a plain weight, a name such as "scale" is the model's own business.
        tensors = {key: x for key, x in tensors.items() if key == "bias" or "weight" in key}
    stored = recognise(f"{name}: ", tensors, Config(), getattr(original, "in_features", None))
    assert stored
    return stored


class Fp8Linear(_Fp8Layer, torch.nn.Linear):  # type: ignore[misc]
    """`nn.Linear`, with the output and both gradients computed in FP8.

    Args:
        frozen: Keeps only an FP8 weight and its scales, which get no gradient.
        dtype: That of the master weight and the bias. The output has the input's.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        super().__init__((out_features, in_features), bias, frozen, device, dtype)

    def __getattr__(self, name: str) -> Any:
        value: Any = super().__getattr__(name)
        if name == "weight" and self.frozen:
            reader = None if torch.compiler.is_dynamo_compiling() else sys._getframe(1)
            return guarded(value, reader, self._replaces_original)
        return value

    @property
    def compute_dtype(self) -> torch.dtype:
        """PEFT gives an adapter this type, and would otherwise round it to a frozen weight's."""
        return torch.float32 if self.frozen else self.weight.dtype

    def forward(self, x: Tensor | None = None, *, input: Tensor | None = None) -> Tensor:  # type: ignore[override]
        """From [..., in_features] to [..., out_features]. `input` is `nn.Linear`'s name for `x`."""
        given = input if x is None else x
        if given is None or (x is not None and input is not None):
            raise TypeError("the layer takes one tensor; call layer(x) or layer(input=x)")
        return self._linear(given, None)

    @classmethod
    def from_linear(cls, original: torch.nn.Linear) -> Self:
        """Shares the parameters of `original`, so that optimisers and tied weights still hold."""
        stored = check_replaceable("original", original)
        _warn_if_it_does_more("original", original, stored)
        return cls._sharing(original, stored)

    @classmethod
    def _sharing(cls, original: torch.nn.Linear, stored: Stored) -> Self:
        _warn_if_it_overrides_ops("the weight", original.weight)
        layer = cls(original.in_features, original.out_features, False, "meta")
        layer.weight, layer.bias = original.weight, original.bias  # type: ignore[assignment]
        layer._replaces_original = True
        if stored.scales is not None:
            weight = stored.weight
            layer._hold(as_frozen("original: ", stored, weight.dtype, weight.device).state())
        else:
            warn_if_unscaled(stored.weight)
        return layer.train(original.training)

    @classmethod
    def from_safetensors(
        cls,
        path: str | os.PathLike[str],
        *names: str,
        interleaved: bool | None = None,
        frozen: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """Reads a layer in any format from a file, or from a folder of shards or its index.

        Args:
            names: Such as "model.layers.0.mlp.down_proj". Several are joined along their outputs.
            interleaved: The stored rows alternate between gate and up, and the layer gets all of
                the gate's first. By default the checkpoint decides, as it does for gpt-oss.
        """
        (stored,) = read_layers(path, [names or [""]], interleaved)
        return cls._from_stored(stored, 2, frozen, device, dtype)


class Fp8GroupedLinear(_Fp8Layer):
    """An `Fp8Linear` for each group of rows, such as the tokens of each expert."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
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
        parts = []
        for index, original in enumerate(originals):
            parts.append(_stored_in(name := f"originals[{index}]", original))
            _warn_if_it_does_more(name, original, parts[-1])
        stored = stack(parts)
        return cls._from_stored(require_scales("", stored), 3, False, stored.weight.device, None)

    @classmethod
    def from_safetensors(
        cls,
        path: str | os.PathLike[str],
        *names: str,
        experts: Iterable[int] | None = None,
        interleaved: bool | None = None,
        frozen: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """As for `Fp8Linear`. Each of `experts` in turn takes the place of "{}" in `names`.

        Without `experts`, the names are of layers whose weight is [G, N, K] already, or of such
        a tensor itself, as "mlp.experts.gate_up_proj" is.
        """
        if experts is None:
            (stored,) = read_layers(path, [names or [""]], interleaved)
        elif all("{}" in name for name in names or [""]):
            layers = [[name.format(expert) for name in names] for expert in experts]
            stored = stack(read_layers(path, layers, interleaved))
        else:
            raise ArgumentError("names have no place for experts; put {} where the number goes")
        return cls._from_stored(stored, 3, frozen, device, dtype)
