"""Puts fp8gemm's functions into a real DeepGEMM, with its own behind them."""

from __future__ import annotations

import functools
import logging
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from fp8gemm.compat.deep_gemm import _gemm, _settings
from fp8gemm.compat.deep_gemm._settings import SETTINGS, settings
from fp8gemm.compat.deep_gemm.utils import layout
from fp8gemm.errors import ArgumentError, CompileError, LibraryError, NoDeviceError

_Function = Callable[..., Any]

_FUNCTIONS: dict[str, _Function] = {
    name: getattr(module, name) for module in (_gemm, _settings, layout) for name in module.__all__
}
_SETTERS = {_FUNCTIONS[setting.setter] for setting in SETTINGS.values()}
# These hold only for Hopper.
_SERVED = {
    *(_FUNCTIONS[name] for name in _gemm.__all__),
    _settings.get_num_sms,
    layout.get_mn_major_tma_aligned_tensor,
    layout.get_theoretical_mk_alignment_for_contiguous_layout,
}
# Each is raised before anything is launched. A TypeError is an argument of another release.
_REFUSALS = (ArgumentError, CompileError, LibraryError, NoDeviceError, TypeError)
_MARK = "_redirected_to_fp8gemm"

_log = logging.getLogger("fp8gemm")


def patch(package: ModuleType, *, in_use: bool) -> None:
    """`in_use` says that the application may have called it already."""
    if hasattr(package, _MARK):
        return
    settings.share_with(package, in_use=in_use)
    functions = {name: _replacement(package, name) for name in _FUNCTIONS}
    vars(package).update(functions, **{_MARK: True})
    for suffix in (".utils", ".utils.layout"):
        if submodule := sys.modules.get(package.__name__ + suffix):
            vars(submodule).update({name: functions[name] for name in layout.__all__})


def _replacement(package: ModuleType, name: str) -> _Function:
    ours = _FUNCTIONS[name]
    # Releases differ in which of a function's names they have.
    names = [name, *(alias for alias, function in _FUNCTIONS.items() if function is ours)]
    theirs: _Function | None = next(filter(None, (getattr(package, x, None) for x in names)), None)
    if ours in _SETTERS:
        return _with_any_keyword(ours)
    if theirs is None:
        return ours
    if ours in _SERVED:
        return _ours_first(name, ours, theirs)
    if ours is layout.transform_sf_into_required_layout:
        return _theirs_first(ours, theirs)
    return theirs


def _ours_first(name: str, ours: _Function, theirs: _Function) -> _Function:
    has_logged = False

    @functools.wraps(ours)
    def call(*args: object, **kwargs: object) -> Any:
        nonlocal has_logged
        try:
            if _has_another_gpu():
                raise NoDeviceError("the GPU is not Hopper")
            return ours(*args, **kwargs)
        except _REFUSALS as refusal:
            if not has_logged:
                has_logged = True
                _log.warning("fp8gemm leaves a call of %s to DeepGEMM: %s", name, refusal)
            # If this fails too, the traceback shows both reasons.
            return theirs(*args, **kwargs)

    return call


def _theirs_first(ours: _Function, theirs: _Function) -> _Function:
    """Their kernels need their own layout of scales, and ours read any."""

    @functools.wraps(ours)
    def call(*args: object, **kwargs: object) -> Any:
        try:
            return theirs(*args, **kwargs)
        except (RuntimeError, TypeError):
            return ours(*args, **kwargs)

    return call


def _with_any_keyword(setter: _Function) -> _Function:
    """Releases differ in what they call the value."""

    @functools.wraps(setter)
    def call(*args: object, **kwargs: object) -> None:
        setter(*args, *kwargs.values())

    return call


@functools.cache
def _has_another_gpu() -> bool:
    return torch.cuda.is_available() and torch.cuda.get_device_capability() != (9, 0)
