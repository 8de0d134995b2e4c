"""Stops code that was written for `nn.Linear` from computing with a frozen layer's `weight`.

That holds FP8 values that still need their scales, and PyTorch would widen them without a word.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, SupportsIndex

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.nn import Parameter
from torch.utils._pytree import tree_map_only

from fp8gemm._dispatch import replay
from fp8gemm._dispatch.plan import warn_caller
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn._callers import (
    MOVERS,
    calls_compiled_code,
    find_user,
    is_in_unaware_call,
    is_traced_code_aware,
    package_of,
    run_when_traced,
)
from fp8gemm.nn._checkpoint import SCALES, is_fp8, is_packed
from fp8gemm.nn._sharding import is_distributed
from fp8gemm.nn._traced_uses import MAKES_ANOTHER, has_wide_floats, watch_graph

# These compute without showing a wide tensor. Merging an adapter casts it to FP8 first.
_ARITHMETIC = re.compile(
    r"_*(tolist|item|[ir]?(add|sub|mul|matmul|truediv)|div|b?mm|addmm|einsum|linear|clamp"
    r"|fill|zero|eye|constant)_*"
)
# These write a number among the FP8 values, which is right only for zero.
_WRITES_NUMBER = re.compile(r"__setitem__|(masked_fill|index_fill|fill_diagonal|scatter)_?")
_WRITES_TENSOR = "copy_", "__setitem__", "index_copy_"
_GET_DATA = vars(torch._C.TensorBase)["data"].__get__
_SET_DATA = vars(torch._C.TensorBase)["data"].__set__
_SET_REQUIRES_GRAD = vars(torch._C.TensorBase)["requires_grad"].__set__


class UnscaledWeight(Tensor):
    """It may be inspected, moved, sliced and joined, but meets no wider float.

    It is a parameter, or a view of one. Copies that are stored are plain.
    """

    # Whether a model that misuses it is stopped, or only warned.
    refuses = True

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        # accelerate makes a parameter's successor by calling its class.
        return guard(Parameter(unguarded(data), requires_grad))

    # PyTorch 2.11's Dynamo fails its own guard on a subclass's inherited `T` and `mT`.
    @property
    def T(self) -> Tensor:  # type: ignore[override]
        return self.permute(list(range(self.ndim))[::-1])

    @property
    def mT(self) -> Tensor:  # type: ignore[override]
        return self.transpose(-2, -1)

    def __copy__(self) -> Tensor:
        alias = self.detach()
        return UnscaledWeight(alias, self.requires_grad) if isinstance(self, Parameter) else alias

    def __deepcopy__(self, memo: object) -> Tensor:
        is_parameter = isinstance(self, Parameter)
        clone = self.detach().clone()
        return UnscaledWeight(clone, self.requires_grad) if is_parameter else clone

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        plain = unguarded(self)
        if isinstance(self, Parameter):
            plain = Parameter(plain, self.requires_grad)
            vars(plain).update(vars(self))
            del vars(plain)["_is_param"]
        return plain.__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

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
                args = args[0]._base, *args[1:]
            # A write through `.data` must count in the version, which shows stale scales.
            if func == _GET_DATA:
                return unguarded(args[0]).detach().as_subclass(cls)
            if func == _SET_DATA:
                args = args[0], unguarded(args[1])
                if args[0].device == args[1].device:
                    torch.autograd.graph.increment_version(args[0])
            # Our ops take the scales as well, and a compiled graph was checked as it was traced.
            if _is_our_op(func) or (
                isinstance(func, torch._ops.OpOverload) and func.namespace == "aten"
            ):
                # Inductor's freezing gives the parameter to a mode that refuses its class.
                if not torch.compiler.is_dynamo_compiling() and _is_faking():
                    args = tree_map_only(cls, unguarded, args)
                return func(*args, **(kwargs or {}))
            result = cls._run_checked(name, func, args, kwargs or {})
            if name in _WRITES_TENSOR and _is_unwatched(args[0]):
                _report_copying(torch.compiler.is_dynamo_compiling())
            if name == "__dlpack__":
                _report_misuse(refuses=False)
            is_type = isinstance(result, torch.dtype) or (name == "type" and type(result) is str)
            if is_type or (MAKES_ANOTHER.fullmatch(name) and is_fp8(result)):
                _report_reading_type(torch.compiler.is_dynamo_compiling())
            if (name == "requires_grad_" or func == _SET_REQUIRES_GRAD) and args[0].requires_grad:
                _warn_of_learning()
            return result

    @classmethod
    def _run_checked(
        cls, name: str, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if MAKES_ANOTHER.fullmatch(name):
            return func(*args, **kwargs)
        is_misused = _ARITHMETIC.fullmatch(name) or has_wide_floats((args, kwargs))
        if _WRITES_NUMBER.fullmatch(name):
            value = kwargs.get("value", args[-1])
            is_misused = is_misused or (isinstance(value, (int, float)) and value != 0)
        if is_misused:
            _report_misuse(cls.refuses)
        if name == "__iter__":
            return iter([_keep_guarded(row, cls) for row in args[0].unbind()])
        result = func(*args, **kwargs)
        if not is_misused and has_wide_floats(result):
            _report_misuse(cls.refuses)
        if func in torch.overrides.get_default_nowrap_functions():
            return result
        return tree_map_only(Tensor, lambda x: _keep_guarded(x, cls), result)


class ReadWeight(UnscaledWeight):
    """The view that a running model gets. It sees TorchScript, `vmap` and `as_tensor` too.

    A parameter of this class could not be compiled.
    """

    @classmethod
    @_disable_dynamo
    def _run_checked(
        cls, name: str, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return super()._run_checked(name, func, *tree_map_only(cls, unguarded, (args, kwargs)))

    @classmethod
    @_disable_dynamo
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: Any,
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        try:
            return cls._run_checked(func.overloadpacket.__name__, func, args, kwargs or {})
        except ArgumentError as error:
            # TorchScript raises an error of its own, without our message.
            warn_caller(str(error), ScalingWarning)
            raise


class WatchedWeight(UnscaledWeight):
    """A view of the weight of a layer that was made by hand, whose owner may know what it is."""

    refuses = False


# A compiled graph passes the parameter itself to our ops.
replay.TENSOR_TYPES.extend((UnscaledWeight, ReadWeight))


def guard(parameter: Tensor) -> Tensor:
    """Changes its class in place, for all who hold it. A sharded one stays as it is."""
    if type(parameter) is Parameter:
        parameter.__class__ = UnscaledWeight  # type: ignore[assignment]
        parameter._is_param = True
    return parameter


def unguarded(weight: Tensor) -> Tensor:
    if not isinstance(weight, UnscaledWeight):
        return weight
    if torch.compiler.is_dynamo_compiling():
        with torch._C.DisableTorchFunctionSubclass():
            return weight.detach()
    # Unlike `detach`, this passes by a dispatch mode, which would refuse the class.
    if type(weight) is not ReadWeight:
        return Tensor._make_subclass(Tensor, weight)
    with torch._C._DisableTorchDispatch():
        return Tensor._make_subclass(Tensor, weight)


def guarded(weight: Tensor, reader: FrameType | None, is_converted: bool) -> Tensor:
    """What `reader` gets for a frozen weight, which may be a plain one. Dynamo has no frames."""
    if isinstance(weight, UnscaledWeight):
        if reader is None:
            _watch_traced_uses()
        # Dynamo cannot take that view, and watches the parameter itself.
        needs_view = reader and is_in_unaware_call(reader) and not calls_compiled_code(reader)
        return _view(weight, ReadWeight) if needs_view else weight
    if reader is None:
        if is_converted:
            return weight.as_subclass(UnscaledWeight)
        _report_hidden_use()
        return weight
    package = package_of(reader)
    if (package == "torch" and reader.f_code.co_name != "forward") or find_user(reader) != "model":
        return weight
    # A fake or a distributed tensor cannot be viewed as another class.
    if type(weight) not in (Parameter, Tensor):
        hides_use = torch.compiler.is_exporting() or is_distributed(weight)
        if hides_use and is_in_unaware_call(reader):
            _report_hidden_use()
        return weight
    # PEFT takes any layer for an `nn.Linear`, however it was made.
    return _view(weight, UnscaledWeight if is_converted or package == "peft" else WatchedWeight)


def _view(weight: Tensor, kind: type[UnscaledWeight]) -> Tensor:
    if type(weight) is kind:
        return weight
    view = weight.as_subclass(kind)
    view.__dict__ = weight.__dict__
    return view


def _is_our_op(func: Callable[..., Any]) -> bool:
    return "fp8gemm" in (getattr(func, "__module__", None) or "").split(".")


def _is_faking() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def _keep_guarded(x: Tensor, kind: type[UnscaledWeight]) -> Tensor:
    # Under Dynamo, an op that changes nothing gives the graph's input, which cannot change class.
    return x.detach().as_subclass(kind) if _is_unwatched(x) else x


def _is_unwatched(x: Tensor) -> bool:
    return (is_fp8(x) or is_packed(x)) and type(x) in (Tensor, Parameter)


def _report_misuse(refuses: bool) -> None:
    # Dynamo has no frames to look at. It takes the error as a reason to run that code eagerly.
    user = "model" if torch.compiler.is_dynamo_compiling() else find_user(sys._getframe())
    if user == "model" and refuses:
        raise ArgumentError(
            "the model computes with a frozen layer's weight instead of calling the layer, but "
            f"that holds FP8 values without their {SCALES}; leave the layer out with "
            "convert(..., where=), or do not freeze it; load and merge an adapter after "
            "convert(..., frozen=False), and freeze the result"
        )
    if user != "aware":
        _warn("a frozen layer's weight is used as a plain one")


@run_when_traced
def _report_reading_type(is_traced: bool) -> None:
    """What is then cast to it cannot be followed. Loaders read it too, but not during a call."""
    is_unaware = not is_traced_code_aware() if is_traced else is_in_unaware_call(sys._getframe(2))
    if is_unaware:
        _warn("the model reads the type of a frozen layer's weight, and may round to it")


@run_when_traced
def _report_copying(is_traced: bool) -> None:
    """The copy cannot be followed. Libraries make such copies to offload and to gather."""
    writer = sys._getframe(2)
    if is_traced or (package_of(writer) not in MOVERS and find_user(writer) != "aware"):
        _warn("a frozen layer's weight is copied into a plain tensor")


@run_when_traced
def _report_hidden_use() -> None:
    if not is_traced_code_aware():
        _warn("the model reads a frozen layer's weight, whose use tracing or sharding hides")


@run_when_traced
def _watch_traced_uses() -> None:
    if not is_traced_code_aware():
        watch_graph(UnscaledWeight, lambda: _warn("compiled code widens a frozen layer's weight"))


def _warn_of_learning() -> None:
    warn_caller(
        "a frozen layer's weight is set to require a gradient, but never gets one; leave a layer "
        "that must learn, such as a classification head, out with convert(..., where=)"
    )


def _warn(what: str) -> None:
    warn_caller(
        f"{what}, but it holds FP8 values without their {SCALES}; read dequantized_weight(), "
        "write through load_state_dict, or do not freeze this layer",
        ScalingWarning,
    )
