"""Reads and writes the capsules of DLPack 1.1, and of the unversioned protocol before it."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as pointer
from typing import Any, NamedTuple

from fp8gemm._interop.layout import row_major
from fp8gemm._ir.dtypes import ELEMENT_TYPES
from fp8gemm._ir.shapes import Shape
from fp8gemm._native.devices import Location

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_READ_ONLY, _IS_COPIED = 1, 2
_DTYPES = {(t.dlpack_code, 8 * t.itemsize, 1): name for name, t in ELEMENT_TYPES.items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", pointer),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", pointer),
        ("deleter", pointer),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(pointer, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Memory(NamedTuple):
    """Strided memory, which is valid while `owner` lives."""

    address: int
    shape: Shape
    strides: Shape
    dtype: str
    location: Location
    writable: bool
    owner: object


def device_of(location: Location) -> tuple[int, int]:
    return (_CUDA if location.kind == "cuda" else _CPU), location.ordinal or 0


def location_of(array: Any) -> Location:
    kind, ordinal = array.__dlpack_device__()
    if kind in (_CUDA, _CUDA_MANAGED):
        return Location("cuda", int(ordinal))
    return Location("cpu" if kind in (_CPU, _CUDA_HOST) else f"DLPack's device {int(kind)}")


def borrow(array: Any, stream: int) -> Memory:
    """The memory of `array`, ready for work on `stream`."""
    location = location_of(array)
    # The protocol calls the default stream 1.
    on_stream = {"stream": stream or 1} if location.kind == "cuda" else {}
    try:
        capsule = array.__dlpack__(**on_stream, max_version=(1, 1))
    except TypeError:
        capsule = array.__dlpack__(**on_stream)
    tensor, flags = _open(capsule)
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else row_major(shape)
    # CuPy divides a negative stride's bytes as if they were unsigned.
    size = max(tensor.bits // 8, 1)
    strides = tuple(c_int64(stride * size).value // size for stride in strides)
    code = tensor.code, tensor.bits, tensor.lanes
    dtype = _DTYPES.get(code) or str(getattr(array, "dtype", f"DLPack's type {code}"))
    address = (tensor.data or 0) + tensor.byte_offset
    writable = not flags & (_READ_ONLY | _IS_COPIED)
    # The capsule is left unconsumed, so that its own destructor releases the memory.
    return Memory(address, shape, strides, dtype, location, writable, capsule)


class _Keeper:
    """Keeps what a capsule points to alive, as the base of a NumPy array."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.shape, self.strides = ((c_int64 * len(x))(*x) for x in (memory.shape, memory.strides))
        self.__array_interface__ = {
            "version": 3,
            "shape": (),
            "typestr": "|u1",
            "data": (ctypes.addressof(self.shape), not memory.writable),
        }


def lend(memory: Memory, max_version: tuple[int, int] | None) -> object:
    """A capsule of `memory`.

    Its deleter may run at exit, or while an exception unwinds, where a ctypes callback must not.
    So NumPy makes a capsule, with a native deleter, and the description in it is replaced.
    """
    import numpy

    keeper = _Keeper(memory)
    capsule = numpy.asarray(keeper).__dlpack__(max_version=max_version)
    tensor, _ = _open(capsule)
    element = ELEMENT_TYPES[memory.dtype]
    tensor.data, tensor.byte_offset = memory.address, 0
    tensor.device_type, tensor.device_id = device_of(memory.location)
    tensor.code, tensor.bits = element.dlpack_code, 8 * element.itemsize
    tensor.rank, tensor.shape, tensor.strides = len(memory.shape), keeper.shape, keeper.strides
    return capsule


def _open(capsule: object) -> tuple[_Tensor, int]:
    """The description in a capsule, and its flags."""
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(address), 0
    versioned = _VersionedTensor.from_address(address)
    if versioned.version[0] != 1:
        raise BufferError(f"it has version {versioned.version[0]} of DLPack, not 1")
    return versioned.tensor, versioned.flags
