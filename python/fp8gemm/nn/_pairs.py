"""Keeps a frozen weight and its scales together, whatever tools handle the parameters."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import Parameter

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm.errors import ScalingWarning
from fp8gemm.nn._blocks import are_powers_of_two
from fp8gemm.nn._callers import is_saved_for_from_pretrained, run_when_traced
from fp8gemm.nn._checkpoint import SCALES, State
from fp8gemm.nn._exact import ExactParameters
from fp8gemm.nn._plausibility import (
    are_readable,
    check_is_not_foreign,
    warn_if_cast,
    warn_if_widened,
)
from fp8gemm.nn._sharding import as_bits
from fp8gemm.nn._unscaled import guard, unguarded

if TYPE_CHECKING:
    from typing_extensions import Self

# A weight and its scales both bear this: their versions and digests when they were paired.
_SEAL = "_fp8gemm_seal"


class PairedWeights(ExactParameters):
    """Warns of a weight that has been written or replaced while its scales have not."""

    # Whether it stands in a model whose code expects plain weights.
    _replaces_original = False
    _checked_weights: tuple[int, ...] = ()

    def _pairs(self) -> list[tuple[str, str]]:
        """The names of each frozen weight and of its scales."""
        raise NotImplementedError

    def _seal_pairs(self, *, only_new: bool = False) -> None:
        """Copying the layer, or moving it from the meta device, makes a new pair."""
        for names in self._pairs():
            weight, scales = map(self._stored, names)
            if not (only_new and hasattr(scales, _SEAL) and _is_stale(weight, scales)):
                _seal(weight, scales)
            if self._replaces_original:
                guard(weight)

    def _reallocate_unless_alike(self, incoming: State, device: torch.device) -> None:
        """All or none, lest an earlier `state_dict()` hold a new weight beside old scales."""
        old = map(self._stored, incoming)
        if any(
            x is None or (x.shape, x.dtype) != (new.shape, new.dtype)
            for x, new in zip(old, incoming.values(), strict=True)
        ):
            self._replace_parameters(
                {
                    x: torch.empty(new.shape, dtype=new.dtype, device=device)
                    for x, new in incoming.items()
                }
            )

    def _replace_parameters(self, tensors: State) -> None:
        """With frozen ones, in this order, and without copying them."""
        if self._has_run and any(x.is_cuda for x in tensors.values()):
            warn_caller(
                "a layer that has run takes on another format, and so has new parameters; capture "
                "any CUDA graph that holds it again"
            )
        for name, x in tensors.items():
            setattr(self, name, Parameter(unguarded(x).detach(), requires_grad=False))

    @property
    def _has_run(self) -> bool:
        """The first call checks the weight."""
        return bool(self._checked_weights)

    def _has_stale_scales(self) -> bool:
        return any(_is_stale(*map(self._stored, names)) for names in self._pairs())

    @run_when_traced
    def _warn_of_stale_scales(self) -> None:
        if self._has_stale_scales():
            _warn_of_half_a_pair()

    @run_when_traced
    def _check_values_once(self, name: str, scales_name: str) -> None:
        """Other loaders write into the parameter, and so only a call can notice what they wrote."""
        weight, checked = self._parameters.get(name), self._checked_weights
        # A loader replaces the parameter once or twice, but offloading does for each call.
        if weight is None or id(weight) in checked or len(checked) == 3:
            return
        check_is_not_foreign(name, weight)
        vars(self)["_checked_weights"] = (*checked, id(weight))
        if (scales := self._stored(scales_name)) is None:
            warn_if_widened(name, weight)
        elif not self._has_stale_scales():
            warn_if_cast(weight, scales)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._seal_pairs(only_new=True)
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The copy cannot tell.
        self._warn_of_stale_scales()
        return super().__getstate__()  # type: ignore[no-untyped-call, no-any-return]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._seal_pairs()

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        # Nor can whoever loads this.
        self._warn_of_stale_scales()
        if self._replaces_original and self._pairs() and is_saved_for_from_pretrained():
            warnings.warn(
                "from_pretrained would drop the scales of these frozen layers; to load them, build "
                "the model, convert it in the same way, and call load_state_dict",
                ScalingWarning,
                stacklevel=1,
            )
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for weight, _ in () if keep_vars else self._pairs():
            destination[prefix + weight] = unguarded(destination[prefix + weight])

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:
        # A loader that fills in `state_dict()` may hand the layer its own old scales.
        for names in self._pairs():
            weight, scales = (state_dict.get(prefix + name) for name in names)
            old_weight, old_scales = map(self._stored, names)
            if weight is None or scales is None or not _are_old_scales(scales, old_scales):
                continue
            if _is_half_new(weight, old_scales) or _differs(weight, old_weight):
                _warn_of_half_a_pair()
        super()._load_from_state_dict(state_dict, prefix, *args)


def _warn_of_half_a_pair() -> None:
    warn_caller(
        f"a frozen layer got only one of its weight and its {SCALES}, so its results are "
        "probably wrong until it has the other; give load_state_dict both, or a BF16 or FP32 "
        "weight alone for the layer to quantise",
        ScalingWarning,
    )


def _are_old_scales(incoming: Tensor, own: Tensor) -> bool:
    """Round or uniform ones may well be a new weight's too, so only their address counts."""
    if not (hasattr(own, _SEAL) and are_readable(incoming, own)):
        return False
    if incoming.data_ptr() == own.data_ptr():
        return True
    if own.dtype != torch.float32 or _differs(incoming, own):
        return False
    return bool((own != own.flatten()[:1]).any()) and not are_powers_of_two(own)


def _differs(incoming: Tensor, own: Tensor) -> bool:
    if not are_readable(incoming, own):
        return False
    return not torch.equal(as_bits(unguarded(incoming)).to(own.device), as_bits(unguarded(own)))


def _seal(weight: Tensor, scales: Tensor) -> None:
    if are_readable(weight, scales):
        seal = _versions(weight, scales), (_digest(weight), _digest(scales))
        vars(weight)[_SEAL] = vars(scales)[_SEAL] = seal
    else:
        vars(scales).pop(_SEAL, None)


def _is_stale(weight: Tensor, scales: Tensor) -> bool:
    """It reads their values, and so waits for the GPU, only once after either was touched."""
    seal = getattr(scales, _SEAL, None)
    if seal is None:
        return False
    is_untouched = _versions(weight, scales) == seal[0] and getattr(weight, _SEAL, None) == seal
    if is_untouched or not are_readable(weight, scales):
        return False
    if _is_half_new(weight, scales):
        return True
    _seal(weight, scales)
    return False


def _is_half_new(weight: Tensor, scales: Tensor) -> bool:
    """Whether the scales are as they were sealed, and the weight is not."""
    if not are_readable(weight, scales):
        return False
    versions, digests = vars(scales)[_SEAL]
    # A write through the scales' `.data` changes no version.
    has_old_scales = _versions(weight, scales)[1] == versions[1] and _digest(scales) == digests[1]
    return bool(has_old_scales and _digest(weight) != digests[0])


def _versions(weight: Tensor, scales: Tensor) -> tuple[int, int]:
    with torch._C.DisableTorchFunctionSubclass():
        if weight.is_inference() or scales.is_inference():
            return 0, 0
        return weight._version, scales._version


def _digest(x: Tensor) -> int:
    """Of a few elements in every row."""
    sample = as_bits(unguarded(x).detach()[..., :: x.shape[-1] // 4 + 1])
    return zlib.crc32(sample.cpu().numpy().tobytes())
