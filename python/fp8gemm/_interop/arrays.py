"""The tensors of callers who do not use PyTorch."""

from __future__ import annotations

import ctypes
import sys
import weakref
from typing import TYPE_CHECKING, Any

from fp8gemm._interop import dlpack
from fp8gemm._interop.dlpack import Memory
from fp8gemm._interop.layout import Tensor, byte_range, row_major
from fp8gemm._interop.torch_tensors import is_torch_tensor, plain_tensor
from fp8gemm._ir.dtypes import ELEMENT_TYPES, decode, dtype_name, itemsize
from fp8gemm._ir.shapes import Shape
from fp8gemm._native import capi
from fp8gemm._native.devices import Gpu, Location, open_device
from fp8gemm.errors import ArgumentError

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What the CUDA driver guarantees.
_ALLOCATION_ALIGNMENT = 256
# The libraries that are known to export their own memory.
_SHARING = ("numpy", "cupy", "torch")


class Array:
    """A view of any DLPack array, and the result of a call that has no PyTorch tensors.

    `from_dlpack` of CuPy, JAX, NumPy or PyTorch takes it without a copy, if that library has its
    type. `numpy()` works for every type.

    Args:
        array: Its memory is shared.
        dtype: Takes the bits for another type of the same size, such as "float8_e4m3fn" for bytes.
    """

    # The library whose memory it is a view of.
    _lender: str | None = None

    def __init__(self, array: Tensor, dtype: object = None) -> None:
        self._memory: Memory
        # The streams that it was lent to, which our calls do not wait for. Its views share this.
        self._borrowers: set[int | None] = set()
        # Whether work on it is ordered by CuPy's current stream. Otherwise each call waits.
        self._follows_cupy: bool
        if isinstance(array, Array):
            vars(self).update(vars(array))
            self._await_torch()
        else:
            is_copy = False
            if is_torch_tensor(array):
                tensor: Any = array
                array, is_copy = plain_tensor("array", tensor), tensor.is_neg()
            self._lender = library = _library_of(array)
            self._follows_cupy = library == "cupy"
            self._memory = _borrow(array, self._follows_cupy)
            # JAX's arrays are immutable, but its capsules do not say so.
            is_foreign = library not in _SHARING
            if library == "jaxlib" or is_copy or (is_foreign and self._is_copy_of(array)):
                self._memory = self._memory._replace(writable=False)
        if dtype is not None:
            new, old = (ELEMENT_TYPES.get(name) for name in (dtype_name(dtype), self.dtype))
            if not (new and old and new.itemsize == old.itemsize):
                raise ArgumentError(
                    f"dtype is {dtype_name(dtype)}, which cannot take the bits of {self.dtype}; "
                    "pass a type of the same size"
                )
            self._memory = self._memory._replace(dtype=dtype_name(dtype))

    def _is_copy_of(self, array: Tensor) -> bool:
        """Not every producer flags its copies. While one lives, another must lie elsewhere."""
        return 0 not in self.shape and _borrow(array, False).address != self.data_ptr()

    def _await_torch(self, reader: int | None = None) -> None:
        """A view may outlive many writes on PyTorch's stream, which `reader` would not see."""
        if self._lender == "torch" and self.device.kind == "cuda":
            writer = sys.modules["torch"].cuda.current_stream(self.device.ordinal)
            if (writer.cuda_stream or 1) != (reader or 1):
                writer.synchronize()

    # These have PyTorch's names, so that a call reads both kinds of tensor alike.

    @property
    def shape(self) -> Shape:
        return self._memory.shape

    @property
    def dtype(self) -> str:
        return self._memory.dtype

    @property
    def device(self) -> Location:
        return self._memory.location

    def stride(self) -> Shape:
        """In elements."""
        return self._memory.strides

    def is_neg(self) -> bool:
        return False

    def data_ptr(self) -> int:
        return self._memory.address

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. Types that NumPy lacks are widened to float32."""
        return decode(_read_bits(self), self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an fp8gemm.Array is copied to NumPy; share it with from_dlpack")
        return self.numpy() if dtype is None else self.numpy().astype(dtype)

    def __deepcopy__(self, memo: object) -> Array:
        # Scales keep their padded layout. Another library's may overlap, or run backward.
        is_plain = all(stride > 0 for stride in self.stride())
        strides = self.stride() if is_plain else row_major(self.shape)
        copy = allocate(self.shape, strides, self.dtype, self.device, self._follows_cupy)
        write(copy, self)
        return copy

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an fp8gemm.Array is only shared; numpy() copies it to the host")
        ours = stream_of(self.device, self._follows_cupy)
        if stream != -1:
            self._await_torch(stream)
        if stream != -1 and (stream or 1) != (ours or 1):
            self._borrowers.add(stream)
            # Only our stream has been told to wait for the lender's writes.
            if self._follows_cupy or self._lender:
                wait(self.device, ours)
        return dlpack.lend(self._memory, max_version)

    def __repr__(self) -> str:
        return f"fp8gemm.Array(shape={self.shape}, dtype={self.dtype}, device={self.device})"


def _library_of(array: object) -> str:
    """A subclass of a GPU library's array is on that library's stream."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(array).__mro__]
    return next((x for x in libraries if x in ("cupy", "torch")), libraries[0])


def is_on_cupys_stream(array: object) -> bool:
    return array._follows_cupy if isinstance(array, Array) else _library_of(array) == "cupy"


def stream_of(location: Location, follows_cupy: bool) -> int:
    if not follows_cupy:
        return 0
    return int(sys.modules["cupy"].cuda.get_current_stream(location.ordinal).ptr)


def wait(location: Location, stream: int) -> None:
    """Returns once the work on `stream` is done."""
    if location.kind == "cuda":
        word = ctypes.c_int()
        _copy(location, ctypes.addressof(word), ctypes.addressof(word), 1, stream)


def allocate(shape: Shape, strides: Shape, dtype: str, location: Location, cupy: bool) -> Array:
    size = len(byte_range(shape, strides, dtype))
    owner: Any
    if location.kind != "cuda":
        owner = ctypes.create_string_buffer(size + _ALLOCATION_ALIGNMENT)
        address = ctypes.addressof(owner) + -ctypes.addressof(owner) % _ALLOCATION_ALIGNMENT
    elif cupy:
        cuda = sys.modules["cupy"].cuda
        with cuda.Device(location.ordinal):
            owner = cuda.alloc(size)
        address = owner.ptr
    else:
        device = open_device(Gpu(location.ordinal or 0))
        owner = capi.create("fp8gemmDeviceAllocate", device, size)
        address = owner.value
        weakref.finalize(owner, capi.library().fp8gemmDeviceFree, device, address).atexit = False
    array = Array.__new__(Array)
    array._memory = Memory(address, shape, strides, dtype, location, True, owner)
    array._follows_cupy, array._borrowers = cupy, set()
    return array


def write(array: Array, values: Array | float) -> None:
    """Fills a new array by way of the host. Only float32 can be filled from another type."""
    import numpy

    staging = numpy.zeros(len(byte_range(array.shape, array.stride(), array.dtype)), numpy.uint8)
    bits = _view_bits(staging, array, 0)
    if not isinstance(values, Array):
        if values:
            bits.view(array.dtype)[...] = values
    elif values.dtype == array.dtype:
        bits[...] = _read_bits(values)
    else:
        bits.view(array.dtype)[...] = values.numpy()
    stream = stream_of(array.device, array._follows_cupy)
    _copy(array.device, array.data_ptr(), staging.ctypes.data, staging.size, stream)


def write_at_once(location: Location, address: int, value: float) -> None:
    """In FP32, and apart from any stream."""
    word = ctypes.c_float(value)
    copy = address, ctypes.addressof(word), ctypes.sizeof(word)
    if location.kind == "cuda":
        device = open_device(Gpu(location.ordinal or 0))
        capi.check(capi.library().fp8gemmDeviceWrite(device, *copy))
    else:
        ctypes.memmove(*copy)


def _borrow(array: Any, follows_cupy: bool) -> Memory:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(array, numpy.ndarray) and array.dtype.isbuiltin == 2:
        # NumPy exports none of the types that ml_dtypes adds to it, but will export their bits.
        bits = array.view(f"{array.dtype.byteorder}u{array.itemsize}")
        return _borrow(bits, False)._replace(dtype=array.dtype.name)
    return dlpack.borrow(array, stream_of(dlpack.location_of(array), follows_cupy))


def _copy(location: Location, to: int, source: int, size: int, stream: int) -> None:
    if location.kind == "cuda":
        device = open_device(Gpu(location.ordinal or 0))
        capi.check(capi.library().fp8gemmDeviceCopy(device, to, source, size, stream))
    else:
        ctypes.memmove(to, source, size)


def _view_bits(staging: NDArray[Any], array: Array, offset: int) -> NDArray[Any]:
    import numpy

    size = itemsize(array.dtype)
    strides = [stride * size for stride in array.stride()] if staging.size else None
    return numpy.ndarray(array.shape, f"u{size}", staging.data, offset, strides)


def _read_bits(array: Array) -> NDArray[Any]:
    import numpy

    array._await_torch()
    reach = byte_range(array.shape, array.stride(), array.dtype)
    staging = numpy.empty(len(reach), numpy.uint8)
    stream = stream_of(array.device, array._follows_cupy)
    _copy(array.device, staging.ctypes.data, array.data_ptr() + reach.start, staging.size, stream)
    return _view_bits(staging, array, -reach.start)
