"""Arrays that are not PyTorch's, on the host and on a GPU."""

import copy
import gc
import re
import sys
import types
import weakref

import numpy as np
import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, ONE_OF_EACH, same_bits, short_name
from fp8gemm._interop import dlpack
from fp8gemm.testing import Case, Inputs, Output, make_inputs, run


class Foreign:
    """A tensor that shows nothing but DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


class Unversioned(Foreign):
    def __init__(self, tensor):
        super().__init__(tensor)
        self.__dlpack__ = lambda stream=None: tensor.__dlpack__(stream=stream)


def wrap(inputs, kind=Foreign):
    return Inputs(*(tensor if tensor is None else kind(tensor) for tensor in inputs))


@pytest.mark.parametrize("kind", [Foreign, Unversioned])
@pytest.mark.parametrize("name", ["dense", "masked"])
def test_dlpack_arrays_give_what_tensors_give(device, name, kind):
    case = ONE_OF_EACH[name]
    inputs = make_inputs(case, "exact", device)
    result = run(case, wrap(inputs, kind))
    assert (type(result), result.shape, result.dtype) == (fp8gemm.Array, case.out_shape, "bfloat16")
    assert same_bits(torch.from_dlpack(result), run(case, inputs))

    output = Output(case, device)
    run(case, wrap(inputs, kind), kind(output.tensor))
    output.check(inputs, "exact")


def test_arrays_are_repacked_and_their_scales_converted(device):
    case = Case(20, 40, 200, a_storage="dense", b_storage="column")
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    narrow = inputs._replace(
        a_scales=inputs.a_scales.bfloat16(), b_scales=inputs.b_scales.to(torch.float8_e8m0fnu)
    )
    run(case, wrap(narrow), Foreign(output.tensor))
    output.check(inputs, "exact")


@pytest.mark.emulator
def test_numpy_arrays_that_run_backward(device):
    case = Case(20, 40, 256, out_dtype=torch.float32)
    a, a_scales, b, b_scales, _ = inputs = make_inputs(case, "exact", device)
    a_bytes, b_bytes = (x.view(torch.uint8).numpy() for x in (a, b))
    result = fp8gemm.matmul(
        fp8gemm.Array(a_bytes[::-1], "float8_e4m3fn"),
        a_scales.numpy()[::-1],
        fp8gemm.Array(b_bytes, E4M3),
        b_scales.numpy(),
        out_dtype=np.float32,
    )
    assert np.array_equal(np.from_dlpack(result)[::-1], run(case, inputs).numpy())


@pytest.mark.emulator
def test_numpy_arrays_of_ml_dtypes(device):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    a = np.arange(-4, 4).repeat(16)[None].astype(ml_dtypes.float8_e4m3fn)
    scale = np.full((), 0.5, ml_dtypes.bfloat16)
    assert fp8gemm.matmul(a, scale, a, scale).numpy().tolist() == [[44 * 16 / 4]]
    with pytest.raises(fp8gemm.ArgumentError, match="byte order"):
        fp8gemm.matmul(a, scale.astype(scale.dtype.newbyteorder()), a, scale)


@pytest.mark.parametrize(
    "dtype", [E4M3, E5M2, torch.float8_e8m0fnu, torch.bfloat16, torch.float16], ids=short_name
)
def test_every_value_reaches_numpy(device, dtype):
    bits = torch.arange(256**dtype.itemsize).to({1: torch.uint8, 2: torch.int16}[dtype.itemsize])
    array = fp8gemm.Array(Foreign(bits.to(device)), dtype)
    for values in (array.numpy(), np.asarray(array)):
        assert np.array_equal(values, bits.view(dtype).float().numpy(), equal_nan=True)


def test_shared_memory_lives_as_long_as_its_last_user():
    source = np.arange(6.0).reshape(2, 3).copy()
    alive = weakref.ref(source)
    shared = np.from_dlpack(fp8gemm.Array(source.T))
    del source
    gc.collect()
    assert alive() is not None
    assert shared.tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(IndexError):
        np.from_dlpack(fp8gemm.Array(shared))[9]
    del shared
    gc.collect()
    assert alive() is None


@pytest.mark.emulator
def test_refusals(device):
    a, scale = fp8gemm.Array(np.zeros((4, 16), np.uint8), E4M3), np.ones((), np.float32)
    frozen = np.zeros((4, 4), np.float32)
    fp8gemm.matmul(a, scale, a, scale, out=frozen)
    frozen.flags.writeable = False
    jax_array = type("ArrayImpl", (Foreign,), {"__module__": "jaxlib._jax"})
    for arguments, message in [
        ({"out": frozen}, "out is read-only"),
        ({"out": jax_array(frozen.copy())}, "out is read-only"),
        ({"out": frozen.copy()[::-1]}, "out has strides [-4, 1]"),
        ({"b_scales": torch.ones(())}, "b_scales is a torch.Tensor and a is not"),
        ({"b_scales": scale.astype(complex)}, "b_scales is complex128, but must be FP32"),
        ({"b_scales": scale.astype(object)}, "b_scales cannot be shared through DLPack"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=re.escape(message)):
            fp8gemm.matmul(**{"a": a, "a_scales": scale, "b": a, "b_scales": scale} | arguments)
    with pytest.raises(fp8gemm.ArgumentError, match="cannot take the bits of float32"):
        fp8gemm.Array(scale, E4M3)
    with pytest.raises(BufferError, match="is only shared"):
        a.__dlpack__(copy=True)


@pytest.mark.emulator
@pytest.mark.parametrize("says_so", [False, True])
def test_an_array_that_exports_a_copy_cannot_be_out(device, says_so):
    class Copying(Foreign):
        def __init__(self, array):
            super().__init__(array)
            if says_so:
                self.__dlpack__ = lambda **options: array.__dlpack__(**options, copy=True)
            else:
                self.__dlpack__ = lambda: array.copy().__dlpack__()

    a, scale = fp8gemm.Array(np.full((4, 16), 0x38, np.uint8), E4M3), np.ones((), np.float32)
    out, scales = np.zeros((4, 4), np.float32), np.zeros((4, 1), np.float32)
    fp8gemm.matmul(a, Copying(scale), a, scale, out=out)
    assert (out == 16).all()
    with pytest.raises(fp8gemm.ArgumentError, match=r"out is .* DLPack gave a copy"):
        fp8gemm.matmul(a, scale, a, scale, out=Copying(out))
    with pytest.raises(fp8gemm.ArgumentError, match=r"out_scales is .* DLPack gave a copy"):
        fp8gemm.quantize(np.ones((4, 16), np.float32), out=(a, Copying(scales)))
    with pytest.raises(fp8gemm.ArgumentError, match="DLPack gave a copy"):
        fp8gemm.matmul(a, scale, a, scale, out=fp8gemm.Array(Copying(out)))


def test_a_later_version_of_dlpack_is_refused():
    array = Foreign(np.zeros(1))
    capsule = array.__dlpack__(max_version=(1, 0))
    address = dlpack._capsule_pointer(capsule, b"dltensor_versioned")
    dlpack._VersionedTensor.from_address(address).version[0] = 2
    array.__dlpack__ = lambda **_: capsule
    with pytest.raises(fp8gemm.ArgumentError, match="it has version 2 of DLPack"):
        fp8gemm.quantize(array)


@pytest.mark.gpu
def test_cupy_arrays_use_its_stream_and_its_pool(device, monkeypatch):
    """CuPy is played by PyTorch."""

    def alloc(size):
        memory = torch.empty(size, dtype=torch.uint8, device=device)
        return types.SimpleNamespace(ptr=memory.data_ptr(), memory=memory)

    def get_current_stream(ordinal):
        return types.SimpleNamespace(
            ptr=torch.cuda.current_stream(ordinal).cuda_stream,
            is_capturing=torch.cuda.is_current_stream_capturing,
        )

    cuda = types.SimpleNamespace(
        alloc=alloc, get_current_stream=get_current_stream, Device=torch.cuda.device
    )
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(cuda=cuda))
    ndarray = type("Subclass", (type("ndarray", (Foreign,), {"__module__": "cupy"}),), {})

    case = ONE_OF_EACH["dense"]
    inputs = make_inputs(case, "exact", device)
    expected, graph = run(case, inputs), torch.cuda.CUDAGraph()
    # Any other stream, a wait or the driver's allocator would ruin the capture.
    with torch.cuda.graph(graph):
        results = [run(case, wrap(inputs, ndarray))]
        fp8gemm.explain(lambda: results.append(run(case, wrap(inputs, ndarray))))
    graph.replay()
    assert all(same_bits(torch.from_dlpack(result), expected) for result in results)

    # Among other libraries' arrays, the call must wait for what CuPy's stream still has to write.
    others, late = wrap(inputs, fp8gemm.Array), torch.zeros_like(inputs.a_scales)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        late.copy_(inputs.a_scales)
        result = run(case, others._replace(a_scales=ndarray(late)))
    assert same_bits(torch.from_dlpack(result), expected)


def test_a_deep_copy_has_memory_of_its_own(device):
    x = torch.arange(12.0, device=device).view(3, 4)
    for view in (x.T[1:], x[:1].expand(2, 4)):
        expected, copied = view.cpu().numpy().copy(), copy.deepcopy(fp8gemm.Array(Foreign(view)))
        x += 1
        assert np.array_equal(copied.numpy(), expected)


def test_a_masked_array_is_refused():
    with pytest.raises(fp8gemm.ArgumentError, match=r"x is a masked array.* pass x\.filled"):
        fp8gemm.quantize(np.ma.masked_greater(np.ones((2, 128), np.float32), 0))


@pytest.mark.filterwarnings("error:out has been shared")
def test_an_out_that_another_stream_may_be_reading_warns(device):
    ones = fp8gemm.Array(torch.ones(1, 16, device=device).to(torch.float8_e4m3fn))
    scale = fp8gemm.Array(torch.ones((), device=device))
    out = fp8gemm.matmul(ones, scale, ones, scale)
    torch.from_dlpack(out)
    fp8gemm.matmul(ones, scale, ones, scale, out=out)
    fp8gemm.Array(out).__dlpack__(stream=0x7000)
    with pytest.warns(UserWarning, match="out has been shared with another stream"):
        fp8gemm.matmul(ones, scale, ones, scale, out=out)


@pytest.mark.gpu
def test_a_view_of_a_tensor_waits_for_pytorchs_stream(device):
    ones = fp8gemm.Array(torch.ones(1, 16, device=device).to(torch.float8_e4m3fn))
    scale = torch.ones((), device=device)
    view = fp8gemm.Array(scale)
    out = fp8gemm.matmul(ones, view, ones, view)
    readers = (
        view.numpy,
        lambda: (fp8gemm.matmul(ones, view, ones, view, out=out).numpy() / 16) ** 0.5,
    )
    with torch.cuda.stream(torch.cuda.Stream()):
        # The first fill may load its kernel, which waits.
        for value, read in enumerate(readers * 2, 2):
            torch.cuda._sleep(100_000_000)
            scale.fill_(value)
            assert read().item() == value


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [lambda x: x, Foreign], ids=["tensor", "foreign"])
def test_whoever_borrows_a_view_waits_for_its_writer(device, kind):
    x, reader = torch.zeros(4, device=device), torch.cuda.Stream()
    # The first round loads kernels and allocates, which waits.
    for value in (1, 2, 3):
        torch.cuda._sleep(100_000_000)
        view = fp8gemm.Array(kind(x.fill_(value)))
        with torch.cuda.stream(reader):
            assert torch.from_dlpack(view).tolist() == [value] * 4
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        doubled = 2 * torch.from_dlpack(view)
    graph.replay()
    assert doubled.tolist() == [6] * 4


def test_a_reversed_array_whose_strides_have_wrapped():
    class LikeCupy(Foreign):
        def __dlpack__(self, **keywords):
            capsule = super().__dlpack__(**keywords)
            dlpack._open(capsule)[0].strides[0] += 2**62
            return capsule

    x = np.arange(12, dtype=np.float32).reshape(3, 4)[::-1]
    assert np.array_equal(fp8gemm.Array(LikeCupy(x)).numpy(), x)


@pytest.mark.gpu
def test_arrays_that_a_graph_would_miss_are_refused(device):
    x = torch.ones(2, 128, device=device)
    view, expected = fp8gemm.Array(x), fp8gemm.quantize(x)[0]
    tensor = torch.from_dlpack(view)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for array in (view, Foreign(x)):
            with pytest.raises(fp8gemm.ArgumentError, match="outside the CUDA graph that is"):
                fp8gemm.quantize(array)
        data, _ = fp8gemm.quantize(tensor)
    graph.replay()
    assert same_bits(data, expected)
