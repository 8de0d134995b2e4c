"""The declarations of include/fp8gemm-c, for ctypes."""

from __future__ import annotations

import ctypes
import enum
import functools
import struct
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from fp8gemm import errors
from fp8gemm._native.files import find_native_file, read_build_id
from fp8gemm._native.fork_guard import ForkGuard

MAX_RANK = 3
# An Fp8gemmCompileFlag.
IGNORE_ROUNDING = 1

# Fp8gemmElementType, by MLIR's name for each type.
ELEMENT_TYPES = {
    "f8E4M3FN": 0,
    "f8E5M2": 1,
    "bf16": 2,
    "f16": 3,
    "f32": 4,
    "i32": 5,
    "i64": 6,
    "f8E8M0FNU": 7,
}

_ERROR_KINDS: dict[int, type[errors.Error]] = {
    1: errors.CompileError,
    2: errors.ArtifactError,
    3: errors.ArgumentError,
    4: errors.NoDeviceError,
    5: errors.DeviceError,
}


class OutputKind(enum.IntEnum):
    ARTIFACT = 0
    PLAN = 1
    PTX = 2
    SCHEDULE = 3
    TABLE = 4
    CANDIDATES = 5
    EXPLANATION = 6
    SIGNATURE = 7


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("output", c_int),
        ("target", c_char_p),
        ("source_name", c_char_p),
        ("expected_m", ctypes.c_int64),
        ("sm_limit", ctypes.c_int32),
        ("tuning_file", c_char_p),
        ("candidate_count", c_size_t),
    )


# An Fp8gemmTensor after its `data`: type, rank, sizes and strides.
TENSOR_DESCRIPTION = struct.Struct(f"ii{MAX_RANK}q{MAX_RANK}q")
# Fp8gemmLaunchOptions: stream, workspace, its size, SM limit, dependent launch and checkGroups.
LAUNCH_OPTIONS = struct.Struct("PPNiii0P")

# Errors, devices, programs and byte strings are all opaque pointers.
_Handle = c_void_p
_NewHandle = POINTER(c_void_p)

_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "fp8gemmErrorGetKind": (c_int, [_Handle]),
    "fp8gemmErrorGetMessage": (c_char_p, [_Handle]),
    "fp8gemmErrorDestroy": (None, [_Handle]),
    "fp8gemmBytesGetData": (c_void_p, [_Handle]),
    "fp8gemmBytesGetSize": (c_size_t, [_Handle]),
    "fp8gemmBytesDestroy": (None, [_Handle]),
    "fp8gemmGetVersion": (c_char_p, []),
    "fp8gemmCompileWithFlags": (
        _Handle,
        [c_char_p, c_size_t, POINTER(CompileOptions), ctypes.c_uint32, _NewHandle],
    ),
    "fp8gemmDeviceOpenCuda": (_Handle, [c_int, _NewHandle]),
    "fp8gemmDeviceOpenEmulator": (_Handle, [c_int, c_uint64, _NewHandle]),
    "fp8gemmDeviceAllocate": (_Handle, [_Handle, c_size_t, _NewHandle]),
    "fp8gemmDeviceFree": (None, [_Handle, c_void_p]),
    "fp8gemmDeviceWrite": (_Handle, [_Handle, c_void_p, c_void_p, c_size_t]),
    "fp8gemmDeviceCopy": (_Handle, [_Handle, c_void_p, c_void_p, c_size_t, c_void_p]),
    "fp8gemmDeviceGetSmCount": (c_int, [_Handle]),
    "fp8gemmDeviceGetStreamSmCount": (c_int, [_Handle, c_void_p]),
    "fp8gemmDeviceGetBandwidth": (c_int, [_Handle]),
    "fp8gemmProgramLoad": (_Handle, [_Handle, c_char_p, c_size_t, _NewHandle]),
    "fp8gemmProgramDestroy": (None, [_Handle]),
    "fp8gemmProgramGetWorkspaceSize": (
        _Handle,
        [_Handle, c_char_p, c_size_t, c_char_p, POINTER(c_size_t), POINTER(c_size_t)],
    ),
    "fp8gemmProgramLaunch": (_Handle, [_Handle, c_char_p, c_size_t, c_char_p]),
}


@functools.cache
def _load() -> tuple[ctypes.CDLL, str]:
    path = find_native_file("lib/libfp8gemm.so")
    try:
        loaded = ctypes.CDLL(str(path))
        for name, (result, arguments) in _SIGNATURES.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise errors.LibraryError(
            f"{path} does not fit this machine or this package ({error}); build it again here"
        ) from None
    return loaded, read_build_id(path)


def library() -> ctypes.CDLL:
    """The native library. Calls into it release the GIL, so threads compile in parallel."""
    return _load()[0]


def build_id() -> str:
    """Tells the loaded library from every other build."""
    return _load()[1]


_no_fork = ForkGuard()


def check(error: int | None) -> None:
    """Raises the Fp8gemmError that a function returned, if any."""
    if error is None:
        return
    kind = library().fp8gemmErrorGetKind(error)
    message = library().fp8gemmErrorGetMessage(error).decode(errors="replace")
    library().fp8gemmErrorDestroy(error)
    raise _ERROR_KINDS[kind](message.strip())


def create(function: str, *arguments: object) -> c_void_p:
    """Calls a function whose last parameter receives a new handle."""
    handle = c_void_p()
    check(getattr(library(), function)(*arguments, ctypes.byref(handle)))
    return handle


def compile_ir(
    ir: str, output: OutputKind, *, flags: int = 0, **fields: int | bytes | None
) -> bytes:
    """`fields` are those of CompileOptions."""
    source = ir.encode()
    options = CompileOptions(output=output, source_name=b"python", **fields)
    with _no_fork:
        result = create("fp8gemmCompileWithFlags", source, len(source), options, flags)
    data = ctypes.string_at(
        library().fp8gemmBytesGetData(result), library().fp8gemmBytesGetSize(result)
    )
    library().fp8gemmBytesDestroy(result)
    return data


def load_program(device: c_void_p, artifact: bytes) -> c_void_p:
    return create("fp8gemmProgramLoad", device, artifact, len(artifact))


def workspace_size(program: c_void_p, tensors: bytes, count: int, options: bytes) -> int:
    """In bytes. No function that this package writes needs any of them zeroed."""
    size, zeroed = c_size_t(), c_size_t()
    check(library().fp8gemmProgramGetWorkspaceSize(program, tensors, count, options, size, zeroed))
    assert not zeroed.value
    return size.value


def version() -> str:
    return str(library().fp8gemmGetVersion().decode())
