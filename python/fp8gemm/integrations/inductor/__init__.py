"""Makes `torch.compile` run PyTorch's own FP8 matmuls on these kernels."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch
from torch._inductor.codegen.common import custom_backend_passes, init_backend_registration
from torch._inductor.custom_graph_pass import CustomGraphModulePass, get_hash_for_files

from fp8gemm._native import capi
from fp8gemm.integrations.inductor._rewrite import replace_matmuls

__all__ = ["disable", "enable"]

_DEVICE_TYPES = ("cuda", "cpu")
_SOURCES = tuple(sorted(map(str, Path(__file__).parent.glob("*.py"))))


def enable() -> None:
    """Applies to the graphs that Inductor compiles from now on, forward and backward.

    `torch._scaled_mm`, `torch._scaled_grouped_mm` and their forms in `torch.nn.functional` are
    replaced, together with their elementwise consumers. A call that no kernel serves is left alone,
    and the logger of this module says why at the level INFO.
    """
    # Some releases of Dynamo would end the graph at these, and run them eagerly.
    for name in ("_scaled_mm_v2", "_scaled_grouped_mm_v2"):
        if hasattr(torch, name):
            torch.compiler.allow_in_graph(getattr(torch, name))  # type: ignore[no-untyped-call]
    # A device's pass runs after the user's own, and takes none of the places that those need.
    init_backend_registration()
    for device_type in _DEVICE_TYPES:
        if not isinstance(other := custom_backend_passes.get(device_type), _Pass):
            custom_backend_passes[device_type] = _Pass(device_type, other)


def disable() -> None:
    """Undoes `enable`. Functions that are compiled already stay as they are."""
    for device_type in _DEVICE_TYPES:
        if isinstance(ours := custom_backend_passes.get(device_type), _Pass):
            custom_backend_passes[device_type] = ours.other


def _uses_emulator() -> bool:
    return os.environ.get("FP8GEMM_DEVICE") == "emulator"


class _Pass(CustomGraphModulePass):
    def __init__(self, device_type: str, other: CustomGraphModulePass | None) -> None:
        self.device_type = device_type
        # The pass whose place this one took.
        self.other = other

    def __call__(self, module: torch.fx.GraphModule) -> None:
        if self.other:
            self.other(module)
        replace_matmuls(module.graph, self._can_run_on)

    def _can_run_on(self, device: torch.device) -> bool:
        if device.type != self.device_type:
            return False
        if device.type == "cpu":
            return _uses_emulator()
        return not torch.version.hip and torch.cuda.get_device_capability(device) == (9, 0)

    def uuid(self) -> Any:
        """Inductor's caches tell graphs apart by this. They know the GPU's model themselves."""
        ours = get_hash_for_files(_SOURCES), capi.build_id(), _uses_emulator()
        return *ours, self.other and self.other.uuid()
