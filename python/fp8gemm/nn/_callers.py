"""Tells code that knows of a frozen weight's scales from code that expects an `nn.Linear`'s.

A program may rightly multiply `weight.float()` by the scales itself, so the op alone does not
show a misuse. Only who calls it does.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Literal, TypeVar

import torch

from fp8gemm.nn._checkpoint import SCALES

_Check = TypeVar("_Check", bound=Callable[..., None])
_GUARD = "fp8gemm.nn._unscaled"
# These packages handle any parameter, whatever its values mean.
MOVERS = "torch", "accelerate"


def package_of(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__", "")
    return name.partition(".")[0]


def find_user(frame: FrameType | None) -> Literal["aware", "model", "other"]:
    """What led to `frame`: code that knows of the scales, a module's method, or neither."""
    while frame:
        if frame.f_globals.get("__name__") != _GUARD:
            names = *frame.f_code.co_names, *frame.f_code.co_consts
            if package_of(frame) == "fp8gemm" or SCALES in names:
                return "aware"
            if isinstance(frame.f_locals.get("self"), torch.nn.Module):
                return "model"
        frame = frame.f_back
    return "other"


def is_in_unaware_call(reader: FrameType) -> bool:
    """Whether a model is running, as opposed to being built, loaded or moved."""
    if package_of(reader) in MOVERS and reader.f_code.co_name != "forward":
        return False
    names = (frame.f_code.co_name for frame, _ in traceback.walk_stack(reader))
    return find_user(reader) == "model" and "forward" in names


def is_saved_for_from_pretrained() -> bool:
    """With PEFT, `save_pretrained` keeps only the adapters."""
    if torch.compiler.is_dynamo_compiling():
        return False
    savers = (x for x, _ in traceback.walk_stack(None) if x.f_code.co_name == "save_pretrained")
    saver = next(savers, None)
    return saver is not None and not hasattr(saver.f_locals.get("self"), "peft_config")


def calls_compiled_code(frame: FrameType) -> bool:
    owner = frame.f_locals.get("self")
    scopes = frame.f_globals, frame.f_locals, vars(type(owner)), getattr(owner, "__dict__", {})
    names = *frame.f_code.co_names, *frame.f_code.co_freevars
    values = (scope.get(name) for scope in scopes for name in names)
    return any("_torchdynamo_orig_callable" in getattr(x, "__dict__", ()) for x in values)


def is_traced_code_aware() -> bool:
    """Dynamo does not run the code, but each of its translators on the stack holds some."""
    package = str(Path(__file__).parents[1])
    translators = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    codes = (getattr(x, "__dict__", {}).get("f_code") for x in translators)
    return any(x and SCALES in x.co_names and not x.co_filename.startswith(package) for x in codes)


def run_when_traced(check: _Check) -> _Check:
    """Dynamo runs it once, and leaves it out of the graph.

    `torch.compiler.assume_constant_result` would do the same, and take a second to import.
    """
    vars(check)["_dynamo_marked_constant"] = True
    return check
