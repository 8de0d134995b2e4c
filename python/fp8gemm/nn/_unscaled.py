"""Stops a model that was written for `nn.Linear` from computing with a frozen layer's `weight`.

That holds FP8 values that still need their scales, and PyTorch would widen them without a word. So
the model's code gets a view that refuses. The parameter stays a plain one, for everything else.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.utils._pytree import tree_leaves, tree_map_only

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._checkpoint import SCALES, is_fp8, is_packed


class UnscaledWeight(Tensor):
    """It may be inspected, moved, sliced and joined, but meets no wider float."""

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.detach().clone()

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = getattr(func, "__name__", "")
        with torch._C.DisableTorchFunctionSubclass():
            if name == "__set__" and isinstance(args[0]._base, Parameter):
                # `weight.data = ...` is meant for the parameter.
                return func(args[0]._base, *args[1:])
            # These take only a shape and a device, or take the scales as well.
            if name.startswith("new_") or name.endswith("_like") or _is_our_op(func):
                return func(*args, **(kwargs or {}))
            # Merging an adapter adds what has been cast to the weight's own type.
            if name.strip("_") in ("tolist", "item", "add", "iadd", "sub", "isub", "mul", "imul"):
                _refuse_in_model()
            _refuse_wide_floats((args, kwargs or {}))
            result = func(*args, **(kwargs or {}))
            _refuse_wide_floats(result)
            if func in torch.overrides.get_default_nowrap_functions():
                return result
            return tree_map_only(Tensor, _keep_guarded, result)


def guarded(weight: Tensor, reader: FrameType | None) -> Tensor:
    """What `reader` gets for a frozen layer's `weight`. There is no frame while PyTorch traces."""
    if reader is None or torch.compiler.is_dynamo_compiling():
        return weight.as_subclass(UnscaledWeight)
    package = package_of(reader)
    manages_parameters = package in ("fp8gemm", "torch") and reader.f_code.co_name != "forward"
    # A fake or a distributed tensor cannot be viewed as another class.
    is_plain = type(weight) in (Parameter, Tensor)
    if manages_parameters or not is_plain or not _model_unaware_of_scales(reader):
        return weight
    view = weight.as_subclass(UnscaledWeight)
    view.__dict__ = weight.__dict__
    return view


def package_of(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__", "")
    return name.partition(".")[0]


def _model_unaware_of_scales(frame: FrameType | None) -> bool:
    """Whether a module's method led to `frame`, and none of the code between names the scales."""
    while frame and SCALES not in (*frame.f_code.co_names, *frame.f_code.co_consts):
        if isinstance(frame.f_locals.get("self"), torch.nn.Module):
            return True
        frame = frame.f_back
    return False


def _is_our_op(func: Callable[..., Any]) -> bool:
    return "fp8gemm" in (getattr(func, "__module__", None) or "").split(".")


def _keep_guarded(x: Tensor) -> Tensor:
    # An offloading hook makes the next parameter of a copy on the meta device.
    needs_guard = (is_fp8(x) or is_packed(x)) and not x.is_meta and type(x) is not UnscaledWeight
    # Dynamo cannot change the class of `weight.data` itself.
    return x.view_as(x).as_subclass(UnscaledWeight) if needs_guard else x


def _refuse_wide_floats(values: object) -> None:
    tensors = [x for x in tree_leaves(values) if isinstance(x, Tensor)]
    if any(x.is_complex() or (x.is_floating_point() and not is_fp8(x)) for x in tensors):
        _refuse_in_model()


def _refuse_in_model() -> None:
    # Dynamo has no frames to look at. It takes the error as a reason to run that code eagerly.
    if torch.compiler.is_dynamo_compiling() or _model_unaware_of_scales(sys._getframe()):
        raise ArgumentError(
            "the model computes with a frozen layer's weight instead of calling the layer, but "
            f"that holds FP8 values without their {SCALES}; leave the layer out with "
            "convert(..., where=), or do not freeze it; merge an adapter into an unfrozen model"
        )
