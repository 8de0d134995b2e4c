"""Turns checked arguments into a launch. Whatever depends only on layouts is done once."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from fp8gemm import _capi
from fp8gemm._arguments import Options, describe
from fp8gemm._devices import Device, Gpu, select_device
from fp8gemm._kernels import Kernel, load_kernel
from fp8gemm._problem import Scaling, scale_shape
from fp8gemm._selection import forget_tables, select_kernel
from fp8gemm._tensors import TMA_ALIGNMENT, Layout, convert_scales, mlir_type, repack_operand
from fp8gemm.errors import ArgumentError

if TYPE_CHECKING:
    import torch

    _Mend = Callable[[torch.Tensor], torch.Tensor]

_DENSE_NAMES = ("a", "a_scales", "b", "b_scales", "out")
_GROUPED_NAMES = ("a", "a_scales", "b", "b_scales", "groups", "out")


class Call:
    """Serves every call that has the same layouts and options, from any thread."""

    def __init__(self, layouts: dict[str, Layout], options: Options) -> None:
        self.query, self.expected_m, self._out_shape = describe(layouts, options)
        self._options = options
        self._location = layouts["a"].device
        self._allocates = "out" not in layouts
        self._mends = [
            *_mends(layouts, "a", self.query.problem.a_scaling),
            *_mends(layouts, "b", self.query.problem.b_scaling),
        ]
        self._launchers: dict[Device, _Launcher] = {}

    @functools.cached_property
    def kernel(self) -> Kernel:
        return select_kernel(self.query, self.expected_m)

    def run(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        import torch

        kernel, device = self.kernel, select_device(self._location)
        if self._allocates:
            dtype = self._options.out_dtype or torch.bfloat16
            tensors.append(torch.empty(self._out_shape, dtype=dtype, device=self._location))
        if 0 in self._out_shape:
            return tensors[-1]
        for position, mend in self._mends:
            tensors[position] = mend(tensors[position])

        launcher = self._launchers.get(device)
        if launcher is None:
            program = load_kernel(kernel, device)
            launcher = self._launchers[device] = _Launcher(program, tensors, self._options)
        stream = torch._C._cuda_getCurrentRawStream(device.ordinal) if type(device) is Gpu else 0
        if stream and self._options.check_groups and torch.cuda.is_current_stream_capturing():
            raise ArgumentError(
                "check_groups waits for the GPU, which a CUDA graph cannot capture; omit it"
            )
        launcher.launch(tensors, stream)
        return tensors[-1]


class _Launcher:
    """A loaded program, with its C arguments filled in except for the pointers."""

    def __init__(
        self, program: ctypes.c_void_p, tensors: Sequence[torch.Tensor], options: Options
    ) -> None:
        self._program = program
        self._arguments = (_capi.Tensor * len(tensors))(*map(_tensor_view, tensors))
        self._options = _capi.LaunchOptions(
            sm_limit=options.max_sms or 0,
            dependent_launch=options.dependent_launch,
            check_groups=options.check_groups,
        )
        self._launch = _capi.library().fp8gemmProgramLaunch
        size, zeroed_size = ctypes.c_size_t(), ctypes.c_size_t()
        _capi.check(
            _capi.library().fp8gemmProgramGetWorkspaceSize(
                program, self._arguments, len(tensors), self._options, size, zeroed_size
            )
        )
        self._workspace_size, self._zeroed_size = size.value, zeroed_size.value

    def launch(self, tensors: Sequence[torch.Tensor], stream: int) -> None:
        # Other threads may be launching from the same templates.
        arguments = type(self._arguments).from_buffer_copy(self._arguments)
        options = _capi.LaunchOptions.from_buffer_copy(self._options)
        for position, tensor in enumerate(tensors):
            arguments[position].data = tensor.data_ptr()
        options.stream = stream
        if self._workspace_size:
            # An FP8 operand's elements are bytes. PyTorch reuses them only in stream order.
            workspace = tensors[0].new_empty(self._workspace_size)
            workspace[: self._zeroed_size].zero_()
            options.workspace, options.workspace_size = workspace.data_ptr(), self._workspace_size
        _capi.check(self._launch(self._program, arguments, len(tensors), options))


def prepare(tensors: Sequence[torch.Tensor], options: Options) -> Call:
    """The call for these tensors, which are in the kernel's order and may lack `out`."""
    try:
        # Plain tuples are several times cheaper to build than Layouts.
        layouts = [
            (t.shape, t.stride(), t.dtype, t.device, t.data_ptr() % TMA_ALIGNMENT) for t in tensors
        ]
    except (AttributeError, TypeError):
        _check_are_tensors(tensors, options)
        raise
    return _prepare(options, *layouts)


@functools.lru_cache(maxsize=4096)
def _prepare(options: Options, *layouts: tuple[Any, ...]) -> Call:
    named = zip(_names(options), layouts, strict=False)
    return Call({name: Layout(tuple(shape), *rest) for name, (shape, *rest) in named}, options)


def forget_choices() -> None:
    """Makes later calls choose their schedules anew. Kernels stay compiled."""
    forget_tables()
    _prepare.cache_clear()


def _names(options: Options) -> tuple[str, ...]:
    return _GROUPED_NAMES if options.grouping else _DENSE_NAMES


def _check_are_tensors(values: Sequence[object], options: Options) -> None:
    import torch

    for name, value in zip(_names(options), values, strict=False):
        if not isinstance(value, torch.Tensor):
            raise ArgumentError(
                f"{name} is of type {type(value).__name__}, but must be a torch.Tensor; "
                "convert it with torch.as_tensor()"
            ) from None


def _mends(layouts: dict[str, Layout], name: str, scaling: Scaling) -> list[tuple[int, _Mend]]:
    """What makes an operand and its scales fit for the kernel, with the position of each."""
    operand, scales = layouts[name], layouts[f"{name}_scales"]
    position = _DENSE_NAMES.index(name)
    shape = scale_shape(operand.shape, scaling)
    mends: list[tuple[int, _Mend]] = []
    if not operand.is_tma_addressable:
        mends.append((position, functools.partial(repack_operand, name=name)))
    if mlir_type(scales.dtype) != "f32" or scales.shape != shape:
        mends.append((position + 1, functools.partial(convert_scales, shape=shape)))
    return mends


def _tensor_view(tensor: torch.Tensor) -> _capi.Tensor:
    return _capi.Tensor(
        type=_capi.ELEMENT_TYPES[mlir_type(tensor.dtype)],
        rank=tensor.ndim,
        sizes=tuple(tensor.shape),
        strides=tensor.stride(),
    )
