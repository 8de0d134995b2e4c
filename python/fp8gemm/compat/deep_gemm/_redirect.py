"""Points an application's `import deep_gemm` at fp8gemm."""

from __future__ import annotations

import functools
import importlib
import sys
import warnings
from collections.abc import Callable
from types import ModuleType

from fp8gemm.compat.deep_gemm import _gemm, _settings
from fp8gemm.compat.deep_gemm.utils import layout

_OURS = "fp8gemm.compat.deep_gemm"
_SUBMODULES = ("", ".utils", ".utils.layout", ".utils.math")
# The real package's other kernels obey these too.
_SHARED_SETTINGS = ("num_sms", "pdl", "mk_alignment_for_contiguous_layout")


def redirect(name: str = "deep_gemm") -> ModuleType:
    """Has fp8gemm serve the FP8 matmuls of the package `name`, in this process. Returns that.

    If the real package is installed, it keeps all its other names. Call this before the
    application takes functions from it with `from deep_gemm import ...`.
    """
    try:
        package = importlib.import_module(name)
    except Exception as error:
        if not (isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")):
            warnings.warn(
                f"{name} is installed but cannot be imported ({error!r}), so it will have "
                "fp8gemm's functions only",
                stacklevel=2,
            )
        sys.modules.update({name + suffix: sys.modules[_OURS + suffix] for suffix in _SUBMODULES})
        return sys.modules[name]
    if getattr(package, "fp8_gemm_nt", None) is not _gemm.fp8_gemm_nt:
        _patch(package)
    return package


def _patch(package: ModuleType) -> None:
    functions = {
        name: getattr(module, name)
        for module in (_gemm, _settings, layout)
        for name in module.__all__
    }
    for setting in _SHARED_SETTINGS:
        name = f"set_{setting}"
        if hasattr(package, name):
            functions[name] = _set_both(getattr(package, name), functions[name])
    vars(package).update(functions)
    for suffix in _SUBMODULES[1:]:
        if submodule := sys.modules.get(package.__name__ + suffix):
            vars(submodule).update(
                {name: functions[name] for name in vars(submodule).keys() & functions}
            )


def _set_both(theirs: Callable[..., None], ours: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(ours)
    def set_both(*args: object, **kwargs: object) -> None:
        (value,) = (*args, *kwargs.values())
        theirs(value)
        ours(value)

    return set_both
