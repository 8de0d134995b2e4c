"""`fp8gemm.compile`: a whole function, from its IR."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from fp8gemm._compile.cache import compile_cached
from fp8gemm._compile.kernels import Kernel
from fp8gemm._compile.selection import find_tuning_file
from fp8gemm._compile.signature import choose_m, evaluate
from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan, warn_caller
from fp8gemm._interop.layout import Layout, Tensor, row_major
from fp8gemm._ir.dtypes import ELEMENT_TYPES
from fp8gemm._ir.shapes import Shape
from fp8gemm._native import capi
from fp8gemm._native.targets import likely_target
from fp8gemm._torch.tracing import check_is_not_recorded
from fp8gemm.errors import ArgumentError

# An entry of an artifact's `arguments`.
_Declaration = Mapping[str, Any]

_DTYPES = {kind.mlir_name: name for name, kind in ELEMENT_TYPES.items()}


def compile(text: str, *, ignore_rounding: bool = False) -> CompiledFunction:
    """Compiles an MLIR function, and returns a callable from its arguments to its results.

    Args:
        text: A module with one function, and perhaps others that it calls. It may be linalg on
            tensors, as torch-mlir and JAX export it, or the `fp8gemm` dialect at any level.
        ignore_rounding: Also raises linalg that rounds in other places than the kernels do.

    Raises:
        CompileError: With the cause, if a part of the function cannot run on the device.
    """
    if not isinstance(text, str):
        raise ArgumentError(
            f"text is of type {type(text).__name__}, but must be MLIR in a str; pass str(module), "
            "or the contents of a file"
        )
    return CompiledFunction(text, capi.IGNORE_ROUNDING if ignore_rounding else 0)


class CompiledFunction:
    """What `fp8gemm.compile` returns.

    It takes PyTorch tensors or DLPack arrays. It returns the function's result, a tuple if there
    are several, or None. Where M is dynamic, each range of M is compiled when it is first met.
    """

    def __init__(self, text: str, flags: int) -> None:
        self._text, self._flags, self._tuning_file = text, flags, find_tuning_file()
        self._signatures: dict[str, Any] = {}
        self._signature = self._signature_for(likely_target())
        for warning in dict.fromkeys(self._signature.get("warnings", ())):
            warn_caller(f"in the function's IR, {warning}")
        self._inputs = [x for x in self._signature["arguments"] if "sizes" not in x]
        if not self._inputs:
            raise ArgumentError("the function takes no tensor, so nothing says where it is to run")
        names = [x["name"] for x in self._inputs]
        if len(set(names)) < len(names):
            names = [f"argument {position}" for position in range(len(names))]
        self._operation = Operation(self._plan, names)
        # What each kernel demands of the arguments, and whether it needs a workspace.
        self._demands: dict[Kernel, tuple[list[_Declaration], set[int], bool]] = {}
        if not self._signature["choices"]:
            self._find_demands(self._kernel(0, likely_target()))

    def __call__(self, *arguments: Tensor) -> Any:
        if len(arguments) != len(self._inputs):
            raise ArgumentError(
                f"the function takes {len(self._inputs)} tensors, but was given {len(arguments)}"
            )
        check_is_not_recorded("a function from fp8gemm.compile")
        results = self._operation((), *arguments)
        return results if self._signature["results"] else None

    @property
    def artifact(self) -> bytes:
        """The launch plan and the PTX for every M, as `fp8-compile` writes them."""
        return self._kernel(0, likely_target()).artifact

    def _signature_for(self, target: str) -> Any:
        """Only its choices of M depend on the target."""
        if target not in self._signatures:
            kind, tuning = capi.OutputKind.SIGNATURE, self._tuning_file
            self._signatures[target] = json.loads(
                compile_cached(
                    self._text, kind, tuning_file=tuning, flags=self._flags, target=target
                )
            )
        return self._signatures[target]

    def _kernel(self, expected_m: int, target: str) -> Kernel:
        return Kernel(self._text, _options=(self._flags, expected_m, self._tuning_file, target))

    def _find_demands(self, kernel: Kernel) -> tuple[list[_Declaration], set[int], bool]:
        if kernel not in self._demands:
            artifact = json.loads(kernel.artifact)
            parameters = [x for launch in artifact["launches"] for x in launch["parameters"]]
            self._demands[kernel] = (
                artifact["arguments"],
                {
                    x["argument"]
                    for x in parameters
                    if x["kind"] == "tensor_map" or "alignment" in x
                },
                any("data" not in x for x in artifact.get("intermediates", ())),
            )
        return self._demands[kernel]

    def _plan(self, plan: Plan, _: object, /, **given: Layout) -> Layout | tuple[Layout, ...]:
        tensors = list(given.values())
        for tensor, declared in zip(tensors, self._inputs, strict=True):
            _check(tensor, declared)
        shapes = [_merge_leading(tensor.shape) for tensor in tensors]
        m = choose_m(self._signature_for(plan.target)["choices"], shapes)
        kernel = self._kernel(m, plan.target)
        declarations, by_tma, needs_workspace = self._find_demands(kernel)

        for position, (tensor, declared) in enumerate(zip(tensors, declarations, strict=False)):
            if declared["written"]:
                plan.writes(tensor)
            else:
                tensors[position] = _make_readable(plan, tensor, declared, position in by_tma)
        results = []
        for result in self._signature["results"]:
            position = result["argument"]
            if position < len(self._inputs):
                results.append(plan.inputs[position])
                continue
            declared = declarations[position]
            shape = tuple(max(evaluate(size, shapes), 0) for size in result["sizes"])
            results.append(plan.allocate(declared["name"], shape, _DTYPES[declared["type"]]))
            tensors.append(results[-1])
        plan.launch(kernel, list(map(_within_rank, tensors)), needs_workspace=needs_workspace)
        return results[0] if len(results) == 1 else tuple(results)


def _check(tensor: Layout, declared: _Declaration) -> None:
    dtype, shape = _DTYPES[declared["type"]], declared.get("full_shape", declared["shape"])
    if tensor.dtype != dtype:
        may_be_bits = "int" in tensor.dtype and "float" in dtype
        advice = "if its integers are the bits of floats, view them as their own type; then "
        raise ArgumentError(
            f"{tensor.name} is {tensor.dtype}, but the function takes {dtype}; "
            f"{advice if may_be_bits else ''}convert it, or export the function for its type"
        )
    if len(tensor.shape) != len(shape) or any(
        size not in (None, given) for size, given in zip(shape, tensor.shape, strict=True)
    ):
        sizes = ", ".join("?" if size is None else str(size) for size in shape)
        raise ArgumentError(
            f"{tensor.name} has shape {list(tensor.shape)}, but the function takes [{sizes}]; "
            "export it for this shape, or with a dynamic size"
        )


def _merge_leading(shape: Shape) -> Shape:
    kept = capi.MAX_RANK - 1
    return shape if len(shape) <= capi.MAX_RANK else (math.prod(shape[:-kept]), *shape[-kept:])


def _within_rank(tensor: Layout) -> Layout:
    """The view that the runtime takes."""
    if len(tensor.shape) <= capi.MAX_RANK:
        return tensor
    if not _has_strides(tensor, row_major(tensor.shape)):
        raise ArgumentError(f"{tensor.name} is written, and must be contiguous")
    return tensor.view(_merge_leading(tensor.shape))


def _has_strides(tensor: Layout, strides: Sequence[int | None]) -> bool:
    return all(
        size <= 1 or wanted in (None, stride)
        for size, stride, wanted in zip(tensor.shape, tensor.strides, strides, strict=True)
    )


def _make_readable(plan: Plan, tensor: Layout, declared: _Declaration, by_tma: bool) -> Layout:
    """`tensor` itself, or a copy with a layout that the kernels take."""
    if declared.get("contiguous"):
        dense = row_major(tensor.shape)
        if _has_strides(tensor, dense) and not tensor.misalignment:
            return tensor
        return plan.copy(tensor, strides=dense)
    if "strides" in declared:
        # The runtime says what a memref's type demands.
        return tensor
    return plan.tma_addressable(tensor) if by_tma else plan.converted(tensor, tensor.dtype)
