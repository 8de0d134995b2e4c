"""Finds the DeepGEMM that an application would import, and points it at fp8gemm."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import warnings
from pathlib import Path
from types import ModuleType

from fp8gemm.compat.deep_gemm._patch import patch

_OURS = "fp8gemm.compat.deep_gemm"
_SUBMODULES = ("", ".epilogue", ".utils", ".utils.layout", ".utils.math")
# vLLM turns to its own copy only if `import deep_gemm` fails, so a stand-in would hide that.
_VENDORED = {"deep_gemm": "vllm.third_party.deep_gemm"}


def redirect(name: str = "deep_gemm") -> ModuleType:
    """Has fp8gemm serve the matmuls of the package `name`, in this process. Returns that.

    The real package, or else vLLM's copy of it, keeps its other names and its settings, and gets
    any call that fp8gemm refuses. Call this before the application takes functions from it with
    `from deep_gemm import ...`.
    """
    package = _patched(name)
    if package is None and name in _VENDORED and _may_exist(copy := _VENDORED[name]):
        package = _patched(copy)
        if package:
            # Each of its modules must be imported only once, under whichever name.
            loaded = [x for x in sys.modules if f"{x}.".startswith(f"{copy}.")]
            sys.modules.update({name + x.removeprefix(copy): sys.modules[x] for x in loaded})
    if package is None:
        sys.modules.update({name + suffix: sys.modules[_OURS + suffix] for suffix in _SUBMODULES})
    return sys.modules[name]


def _patched(name: str) -> ModuleType | None:
    """None if there is no such package, or it is broken."""
    in_use = name in sys.modules
    try:
        package = importlib.import_module(name)
    except Exception as error:
        if not (isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")):
            warnings.warn(
                f"{name} is installed but cannot be imported ({error!r}), so none of its own "
                "functions can be used",
                stacklevel=3,
            )
        return None
    if package.__name__ != _OURS:
        patch(package, in_use=in_use)
    return package


def _may_exist(name: str) -> bool:
    """Without importing the package around it, which is slow and may hold no copy."""
    owner, *path = name.split(".")
    if owner in sys.modules:
        return True
    spec = importlib.util.find_spec(owner)
    folders = (spec and spec.submodule_search_locations) or ()
    return any(Path(folder, *path).is_dir() for folder in folders)
