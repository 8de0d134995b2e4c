"""The public functions as PyTorch ops, in `torch.ops.fp8gemm`.

`name` returns a list of new tensors. Where the function takes `out`, `name_out` writes to that
list. Their schemas follow from the function's signature, with None for an omitted keyword.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch.utils._pytree import tree_leaves

from fp8gemm._interop.keywords import check_scale_number
from fp8gemm._interop.layout import padded_rows, scale_strides
from fp8gemm._interop.torch_tensors import check_needs_no_gradient
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import FP8_TYPES, dtype_name
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS
from fp8gemm._ir.packing import VERSION
from fp8gemm._ir.problem import schedule_attribute
from fp8gemm._ir.shapes import AnyGrouping, Scaling, Shape, scale_shape
from fp8gemm._torch import TRACEABLE
from fp8gemm._torch.writes import protect_writes
from fp8gemm.errors import ArgumentError

_Result = TypeVar("_Result")
_Fake = Callable[..., list[torch.Tensor]]

# By a word of a parameter's annotation, in order of preference. All else is a name, or IR.
_SCHEMA_TYPES = {
    "Tensor": "Tensor",
    "bool": "bool",
    "int": "SymInt",
    "float": "float",
    "object": "ScalarType",
}


class _Pair(NamedTuple):
    """An argument that may be (data, scales), which a schema spells as two."""

    data: str
    scales: str
    # Exported graphs pass arguments by position, so the scales keep their place before this one.
    before: str


_PAIRS = {"moe": _Pair("x", "x_scales", before="activation")}

_library: Any = torch.library.Library("fp8gemm", "DEF")  # type: ignore[no-untyped-call]
# For each function, the schema's type of each parameter but `out`.
_parameters: dict[str, dict[str, str]] = {}


def call(
    function: Callable[..., _Result], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> _Result:
    """Does what `function(*args, **kwargs)` does, in a way that can be traced."""
    types = _parameters[function.__name__]
    given = {**dict(zip(types, args, strict=False)), **kwargs}
    pair = _PAIRS.get(function.__name__)
    if pair and isinstance(given.get(pair.data), (tuple, list)) and len(given[pair.data]) == 2:
        given[pair.data], given[pair.scales] = given[pair.data]
    out, first = given.pop("out", None), given.get(next(iter(types)))
    # Tracing is a state of the whole process, and another thread may be passing other arrays.
    if not isinstance(first, torch.Tensor):
        return function(*args, **kwargs)
    for name in kwargs:
        if name != "out" and (name not in types or (pair and name == pair.scales)):
            raise ArgumentError(f"{function.__name__} has no keyword {name!r}; omit it")
    if isinstance(given.get("scale"), (int, float)):
        check_scale_number(given["scale"], given.get("scaling", "1x128"))
    values = [_convert(given.get(name), type_, first.device) for name, type_ in types.items()]
    if out is None:
        results = getattr(torch.ops.fp8gemm, function.__name__)(*values)
        out = results[0] if len(results) == 1 else tuple(results)
    else:
        for name, tensor in zip(("out", "out_scales"), _as_list(out), strict=False):
            check_needs_no_gradient(name, tensor)
        getattr(torch.ops.fp8gemm, f"{function.__name__}_out")(_as_list(out), *values)
    if given.get("scale") is not None:
        out = out, values[list(types).index("scale")]
    return out  # type: ignore[no-any-return]


def _convert(value: Any, type_: str, device: torch.device) -> Any:
    if value is None:
        return None
    if isinstance(value, torch.Tensor):
        # As in an eager call, no gradient flows.
        return value.detach()
    if type_ == "Tensor":
        return torch.full((), value, dtype=torch.float32, device=device)
    if type_ == "ScalarType" and not isinstance(value, torch.dtype):
        return getattr(torch, dtype_name(value))
    return schedule_attribute(value) if isinstance(value, Mapping) else value


def _as_list(tensors: torch.Tensor | Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)


def _define(function: Callable[..., Any], fake: _Fake) -> None:
    """`fake` takes the same arguments by name, and only allocates the results."""
    name = function.__name__
    types = _parameters[name] = {}
    declarations = []
    signature = inspect.signature(function).parameters
    parameters = list(signature.values())
    if pair := _PAIRS.get(name):
        scales = signature[pair.data].replace(name=pair.scales, default=None)
        parameters.insert(list(signature).index(pair.before), scales)
    for parameter in parameters:
        if parameter.name != "out":
            words = parameter.annotation.split()
            type_ = next((type_ for word, type_ in _SCHEMA_TYPES.items() if word in words), "str")
            types[parameter.name] = type_
            required = parameter.default is parameter.empty and type_ == "Tensor"
            declarations.append(
                f"{type_} {parameter.name}" if required else f"{type_}? {parameter.name}=None"
            )

    def by_name(target: Callable[..., Any], *values: Any, **keywords: Any) -> Any:
        given = {key: value for key, value in zip(types, values, strict=False) if value is not None}
        if pair and pair.scales in given:
            given[pair.data] = given[pair.data], given.pop(pair.scales)
        return target(**given, **keywords)

    def allocating(*values: Any) -> list[torch.Tensor]:
        # An op may not return one of its arguments, so `call` adds a given scale.
        results = _as_list(by_name(function, *values))
        return (
            results if dict(zip(types, values, strict=False)).get("scale") is None else results[:1]
        )

    def writing(out: list[torch.Tensor], *values: Any) -> None:
        by_name(function, *values, out=out[0] if len(out) == 1 else tuple(out))

    schema = ", ".join(declarations)
    _register(name, f"({schema}) -> Tensor[]", allocating, functools.partial(by_name, fake))
    if "out" in signature:
        _register(f"{name}_out", f"(Tensor(a!)[] out, {schema}) -> ()", writing, lambda *_: None)
        protect_writes(getattr(torch.ops.fp8gemm, f"{name}_out").default, _library)


def _register(name: str, schema: str, real: Callable[..., Any], fake: Callable[..., Any]) -> None:
    _library.define(name + schema, tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(name, real, "CompositeExplicitAutograd")

    def checked_fake(*values: Any) -> Any:
        # One tensor on "meta" is enough for the dispatcher to run this in place of the kernel.
        are_meta = [x.device.type == "meta" for x in tree_leaves(values) if torch.is_tensor(x)]
        if any(are_meta) and not all(are_meta):
            raise ArgumentError(
                f"some tensors of {name} are on meta, and others are not; load those, and move "
                "them to the others' device"
            )
        return fake(*values)

    torch.library.register_fake(f"fp8gemm::{name}", checked_fake, lib=_library)


def _fake_matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    groups: torch.Tensor | None = None,
    grouping: AnyGrouping = None,
    out_dtype: torch.dtype = torch.bfloat16,
    activation: str | None = None,
    **_: object,
) -> list[torch.Tensor]:
    if groups is None and a.ndim == 3:
        grouping = "batched"
    count = (b if groups is None else groups).shape[0]
    n = b.shape[-2] // 2 if activation in GATED_ACTIVATIONS else b.shape[-2]
    shape = shapes.shape_of(shapes.GROUPINGS[grouping].out, count, a.shape[-2], n, a.shape[-1])
    if dtype_name(out_dtype) in FP8_TYPES:
        return _fake_quantized(a, shape, out_dtype, shapes.OUTPUT_SCALING)
    return [a.new_empty(shape, dtype=out_dtype)]


def _fake_quantized(
    like: torch.Tensor,
    shape: Shape,
    dtype: torch.dtype,
    scaling: Scaling,
    scale_dtype: torch.dtype = torch.float32,
) -> list[torch.Tensor]:
    def nonzero(sizes: Shape) -> Shape:
        """Otherwise the strides would ask whether a symbolic size is zero."""
        larger: Any = torch.sym_max
        return tuple(larger(size, 1) for size in sizes)

    blocks = scale_shape(shape, scaling)
    strides = padded_rows(nonzero(shape), dtype_name(dtype))
    data = like.new_empty_strided(shape, strides, dtype=dtype)
    strides = scale_strides(nonzero(blocks), scaling, dtype_name(scale_dtype))
    return [data, like.new_empty_strided(blocks, strides, dtype=scale_dtype)]


def _fake_quantize(
    x: torch.Tensor,
    scaling: Scaling = "1x128",
    dtype: torch.dtype = torch.float8_e4m3fn,
    transpose: bool = False,
    gather: torch.Tensor | None = None,
    scale_dtype: torch.dtype = torch.float32,
    scale: torch.Tensor | None = None,
    **_: object,
) -> list[torch.Tensor]:
    source = x if gather is None else x.new_empty(gather.shape[0], x.shape[-1])
    shape = (source.mT if transpose else source).shape
    return _fake_quantized(x, shape, dtype, scaling, scale_dtype)[: 2 if scale is None else 1]


def _fake_quantize_both(**arguments: Any) -> list[torch.Tensor]:
    return _fake_quantize(**arguments) + _fake_quantize(**arguments, transpose=True)


def _fake_pack_weights(
    data: torch.Tensor, scales: torch.Tensor, format: str, **_: object
) -> list[torch.Tensor]:
    *groups, rows, blocks = scales.shape
    dtype = scales.dtype
    if format == "mxfp4":
        blocks, dtype = shapes.ceil_div(blocks, 4), torch.int32
    return [
        data.new_empty(*groups, rows, data.shape[-1] * data.itemsize // 4, dtype=torch.int32),
        data.new_empty(*groups, blocks, rows, *[1] * VERSION, dtype=dtype),
    ]


def _fake_moe(
    x: torch.Tensor | tuple[torch.Tensor, torch.Tensor],
    out_dtype: torch.dtype | None = None,
    **_: object,
) -> list[torch.Tensor]:
    data, usual = (x[0], torch.bfloat16) if isinstance(x, tuple) else (x, x.dtype)
    return [data.new_empty(data.shape, dtype=out_dtype or usual)]


_FAKES: dict[str, _Fake] = {
    "matmul": _fake_matmul,
    "grouped_matmul": _fake_matmul,
    "quantize": _fake_quantize,
    "quantize_both": _fake_quantize_both,
    "pack_weights": _fake_pack_weights,
    "moe": _fake_moe,
}
for _function in TRACEABLE:
    _define(_function, _FAKES[_function.__name__])
