"""Keeps a frozen weight and its scales together, whatever tools handle the parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fp8gemm.errors import ScalingWarning
from fp8gemm.nn._checkpoint import SCALES, State
from fp8gemm.nn._exact import ExactParameters
from fp8gemm.nn._unscaled import guard, unguarded

if TYPE_CHECKING:
    from typing_extensions import Self

_MARK = "_fp8gemm_paired"


class PairedWeights(ExactParameters):
    """A weight and its scales bear one mark. A loader that replaces only one loses it."""

    # Whether it stands in a model whose code expects plain weights.
    _replaces_original = False

    def _pairs(self) -> list[tuple[str, str]]:
        """The names of each frozen weight and of its scales."""
        raise NotImplementedError

    def _mark_pairs(self, *, only_new: bool = False) -> None:
        """Copying the layer, or moving it from the meta device, makes a new pair."""
        for names in self._pairs():
            weight, scales = map(self._stored, names)
            if not (only_new and hasattr(scales, _MARK)):
                vars(weight)[_MARK] = vars(scales)[_MARK] = id(scales)
            if self._replaces_original:
                guard(weight)

    def _has_stale_scales(self) -> bool:
        if torch.compiler.is_compiling():
            return False
        for weight, scales in self._pairs():
            mark = getattr(self._stored(scales), _MARK, None)
            if mark is not None and mark != getattr(self._stored(weight), _MARK, None):
                return True
        return False

    def _warn_of_stale_scales(self) -> None:
        if self._has_stale_scales():
            warnings.warn(
                f"a frozen layer got only one of its weight and its {SCALES}, so its results are "
                "probably wrong; give load_state_dict both, or a BF16 or FP32 weight for the "
                "layer to quantise",
                ScalingWarning,
                stacklevel=1,
            )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._mark_pairs(only_new=True)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._mark_pairs(only_new=True)

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for weight, _ in () if keep_vars else self._pairs():
            destination[prefix + weight] = unguarded(destination[prefix + weight])
