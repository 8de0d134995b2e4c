"""`fp8gemm.compile`: whole functions, from their arguments to their results."""

import json
import subprocess

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import fp8gemm
from common import same_bits
from fp8gemm._native.files import find_native_file

E4M3, E5M2, BF16 = torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16
NAMES = {E4M3: "f8E4M3FN", E5M2: "f8E5M2", BF16: "bf16", torch.float32: "f32"}
MAPS = """
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
"""

# [B,S,K] times the transpose of a [K,N] weight, with a scale for each row.
LINEAR = """
func.func @linear(%a: tensor<2x?x128xf8E4M3FN>, %s: tensor<2x?xf32>, %w: tensor<128x{n}xf8E4M3FN>)
    -> tensor<2x?x{n}xf32> {{
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %length = tensor.dim %a, %c1 : tensor<2x?x128xf8E4M3FN>
  %empty = tensor.empty(%length) : tensor<2x?x{n}xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x?x{n}xf32>) -> tensor<2x?x{n}xf32>
  %d = linalg.generic {{
      indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, m)>,
                       affine_map<(b, m, n, k) -> (k, n)>, affine_map<(b, m, n, k) -> (b, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}}
      ins(%a, %s, %w : tensor<2x?x128xf8E4M3FN>, tensor<2x?xf32>, tensor<128x{n}xf8E4M3FN>)
      outs(%zeros : tensor<2x?x{n}xf32>) {{
  ^bb0(%x: f8E4M3FN, %scale: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %y : f8E4M3FN to f32
    %2 = arith.mulf %0, %scale : f32
    %3 = arith.mulf %2, %1 : f32
    %4 = arith.addf %sum, %3 : f32
    linalg.yield %4 : f32
  }} -> tensor<2x?x{n}xf32>
  return %d : tensor<2x?x{n}xf32>
}}
"""


def integers(*shape, dtype=torch.float32, device):
    """Their sums are exact."""
    return torch.randint(-3, 4, shape).to(dtype).to(device)


def linear_arguments(length, n, device):
    a = integers(2, length, 128, dtype=E4M3, device=device)
    return a, integers(2, length, device=device), integers(128, n, dtype=E4M3, device=device)


def linear(a, s, w):
    return (a.float() * s[..., None]) @ w.float()


def cast(source, result):
    x, y = (f"tensor<?x{NAMES[dtype]}>" for dtype in (source, result))
    return fp8gemm.compile(f"""
    func.func @cast(%x: {x}) -> {y} {{
      %c0 = arith.constant 0 : index
      %size = tensor.dim %x, %c0 : {x}
      %empty = tensor.empty(%size) : {y}
      %y = linalg.copy ins(%x : {x}) outs(%empty : {y}) -> {y}
      return %y : {y}
    }}""")


def assert_same_numbers(actual, expected):
    actual, expected = actual.cpu().float(), expected.float()
    assert torch.equal(actual.isnan(), expected.isnan())
    assert same_bits(actual.nan_to_num(0, 1e38, -1e38), expected.nan_to_num(0, 1e38, -1e38))


@pytest.mark.parametrize("n", [64, 35])
def test_a_function_is_raised_and_gives_its_result(device, n):
    function = fp8gemm.compile(LINEAR.format(n=n))
    for length in (5, 5, 7, 0):
        arguments = linear_arguments(length, n, device)
        result = function(*arguments)
        assert result.is_contiguous()
        assert torch.equal(result, linear(*arguments))


def test_only_the_kernel_for_the_given_m_is_built(device, monkeypatch):
    built = []
    build = fp8gemm.Kernel._compile
    monkeypatch.setattr(fp8gemm.Kernel, "_compile", lambda x: built.append(build(x)) or built[-1])
    function = fp8gemm.compile(LINEAR.format(n=48))
    assert not built
    for length in (1, 2):
        function(*linear_arguments(length, 48, device))
    (artifact,) = built
    assert [bool(x["schedule"]) for x in json.loads(artifact)["launches"]] == [False, True]


def test_arguments_of_any_layout_and_library(device):
    function = fp8gemm.compile(LINEAR.format(n=64))
    a, s, w = linear_arguments(6, 64, device)
    expected = linear(a, s, w)
    strided = a.transpose(0, 1).contiguous().transpose(0, 1), s.T.contiguous().T, w.T.contiguous().T
    assert torch.equal(function(*strided), expected)
    result = function(*map(fp8gemm.Array, (a, s, w)))
    assert torch.equal(torch.from_dlpack(result), expected)


@pytest.mark.gpu
def test_a_call_can_be_captured(device):
    function = fp8gemm.compile(LINEAR.format(n=64))
    a, s, w = linear_arguments(6, 64, device)
    function(a, s, w)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = function(a, s, w)
    s += 1
    graph.replay()
    assert torch.equal(result, linear(a, s, w))


def test_bad_arguments_are_named(device):
    function = fp8gemm.compile(LINEAR.format(n=64))
    a, s, w = linear_arguments(6, 64, device)
    for arguments, message in [
        ((a, s), "takes 3 tensors, but was given 2"),
        ((a.float(), s, w), "argument 0 is float32, but the function takes float8_e4m3fn"),
        ((a[:1], s, w), r"argument 0 has shape \[1, 6, 128\], but the function takes \[2, \?, 128"),
        ((a, s[:, :5], w), "size|dimension"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            function(*arguments)
    with pytest.raises(fp8gemm.ArgumentError, match="pass str"):
        fp8gemm.compile(b"")
    with pytest.raises(fp8gemm.ArgumentError, match="takes no tensor"):
        fp8gemm.compile("func.func @nothing() { return }")


def test_a_contraction_that_is_not_raised_is_refused():
    text = LINEAR.format(n=64).replace("f8E4M3FN", "bf16")
    with pytest.raises(fp8gemm.CompileError, match="FP8"):
        fp8gemm.compile(text)


@pytest.mark.parametrize("dtype", [E4M3, E5M2], ids=NAMES.get)
def test_fp8_casts_are_exact(device, dtype):
    codes = torch.arange(256, dtype=torch.uint8).view(dtype)
    assert_same_numbers(cast(dtype, torch.float32)(codes.to(device)), codes)

    # Every number, every tie and the floats beside it, and what lies beyond the largest.
    numbers = codes[: int(torch.tensor(torch.finfo(dtype).max).to(dtype).view(torch.uint8)) + 1]
    numbers = numbers.float()
    beyond = 2 * numbers[-1:] - numbers[-2:-1]
    ties = (numbers + torch.cat([numbers[1:], beyond])) / 2
    near = [torch.nextafter(ties, ties * factor) for factor in (0, 2)]
    x = torch.cat([numbers, ties, *near, beyond, torch.tensor([1e30, torch.inf, torch.nan])])
    x = torch.cat([x, -x])
    expected = x.to(dtype).float()
    if dtype == E4M3:
        # PyTorch saturates on some devices.
        expected[x.abs() > ties[-1]] = torch.nan
    assert_same_numbers(cast(torch.float32, dtype)(x.to(device)), expected)


@pytest.mark.parametrize("columns", [5, 100])
def test_reductions_and_several_results(device, columns):
    x = f"tensor<?x{columns}xf32>"
    function = fp8gemm.compile(f"""{MAPS}
    func.func @center(%x: {x}, %start: tensor<?xf32>) -> ({x}, tensor<?xf32>, {x}) {{
      %sums = linalg.reduce {{arith.addf}} ins(%x : {x}) outs(%start : tensor<?xf32>)
          dimensions = [1]
      %y = linalg.generic {{indexing_maps = [#row, #id], iterator_types = ["parallel", "parallel"]}}
          ins(%sums : tensor<?xf32>) outs(%x : {x}) {{
      ^bb0(%sum: f32, %old: f32):
        %j = linalg.index 1 : index
        %wide = arith.index_cast %j : index to i32
        %column = arith.sitofp %wide : i32 to f32
        %0 = arith.subf %old, %sum : f32
        %1 = arith.addf %0, %column : f32
        linalg.yield %1 : f32
      }} -> {x}
      return %y, %sums, %y : {x}, tensor<?xf32>, {x}
    }}""")
    values, start = integers(19, columns, device=device), integers(19, device=device)
    before = values.clone(), start.clone()
    y, sums, again = function(values, start)
    assert torch.equal(values, before[0])
    assert torch.equal(start, before[1])
    assert torch.equal(sums, start + values.sum(1))
    assert torch.equal(y, values - sums[:, None] + torch.arange(columns, device=device))
    assert torch.equal(again, y)


def test_constants_views_and_four_dimensions(device):
    function = fp8gemm.compile("""
    func.func private @table() -> tensor<3x2xf32> {
      %table = arith.constant dense_resource<table> : tensor<2x3xf32>
      %empty = tensor.empty() : tensor<3x2xf32>
      %0 = linalg.transpose ins(%table : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>)
          permutation = [1, 0]
      return %0 : tensor<3x2xf32>
    }
    func.func @main(%x: tensor<2x?x5x6xf32>) -> tensor<2x?x3x2xf32> {
      %c1 = arith.constant 1 : index
      %size = tensor.dim %x, %c1 : tensor<2x?x5x6xf32>
      %part = tensor.extract_slice %x[0, 0, 1, 1] [2, %size, 3, 2] [1, 1, 1, 3]
          : tensor<2x?x5x6xf32> to tensor<2x?x3x2xf32>
      %table = call @table() : () -> tensor<3x2xf32>
      %empty = tensor.empty(%size) : tensor<2x?x3x2xf32>
      %wide = linalg.broadcast ins(%table : tensor<3x2xf32>) outs(%empty : tensor<2x?x3x2xf32>)
          dimensions = [0, 1]
      %y = linalg.add ins(%part, %wide : tensor<2x?x3x2xf32>, tensor<2x?x3x2xf32>)
          outs(%empty : tensor<2x?x3x2xf32>) -> tensor<2x?x3x2xf32>
      return %y : tensor<2x?x3x2xf32>
    }
    {-# dialect_resources: {builtin: {
      table: "0x04000000000000000000803F0000004000004040000080400000A040"}} #-}""")
    x = integers(2, 7, 5, 6, device=device)
    table = torch.arange(6.0, device=device).view(2, 3)
    for _ in range(2):
        assert torch.equal(function(x), x[:, :, 1:4, 1::3] + table.T)
    assert len(json.loads(function.artifact)["launches"]) == 1


@pytest.mark.parametrize("dimension", [0, 1])
@pytest.mark.parametrize("size", ["3", "?"])
def test_a_long_concatenation(device, dimension, size):
    count, piece = 70, f"tensor<{size}x{size}xf32>"
    sizes = [size, size]
    sizes[dimension] = "?" if size == "?" else str(3 * count)
    whole = f"tensor<{sizes[0]}x{sizes[1]}xf32>"
    # Every other piece is computed, from the one before it.
    sums = "\n".join(
        f"%p{i + 2} = linalg.add ins(%p{i}, %y : !t, !t) outs(%y : !t) -> !t"
        for i in range(0, count - 2, 2)
    )
    pieces = ", ".join("%y" if i % 2 else f"%p{i}" for i in range(count))
    function = fp8gemm.compile(f"""!t = {piece}
    func.func @main(%p0: !t, %y: !t) -> {whole} {{
      {sums}
      %all = tensor.concat dim({dimension}) {pieces} : ({", ".join(["!t"] * count)}) -> {whole}
      return %all : {whole}
    }}""")
    x, y = integers(2, 3, 3, device=device)
    expected = torch.cat([y if i % 2 else x + i // 2 * y for i in range(count)], dimension)
    assert torch.equal(function(x, y), expected)


@pytest.mark.parametrize(
    ("name", "literal", "value"),
    [("bf16", "-1.5", -1.5), ("f8E4M3FN", "448.0", 448), ("i64", "-7", -7)],
)
def test_a_splat_that_is_returned_is_not_stored(device, name, literal, value):
    function = fp8gemm.compile(f"""!t = tensor<30x100x{name}>
    func.func @main(%x: tensor<4xf32>) -> !t {{
      %splat = arith.constant dense<{literal}> : !t
      return %splat : !t
    }}""")
    assert function(torch.ones(4, device=device)).float().tolist() == [[value] * 100] * 30
    assert not json.loads(function.artifact).get("intermediates")


@pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
@pytest.mark.parametrize("power", [0.0, 1.0, 2.0, 3.0, 0.5, -0.5])
def test_a_constant_power(device, dtype, power):
    name = NAMES[dtype]
    function = fp8gemm.compile(f"""!t = tensor<9x{name}>
    func.func @main(%x: !t) -> !t {{
      %power = arith.constant {power} : {name}
      %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: {name}, %unused: {name}) {{
        %0 = math.powf %in, %power : {name}
        linalg.yield %0 : {name}
      }}
      return %y : !t
    }}""")
    x = torch.tensor([0, -0.0, 0.25, 4, -4, 2**-20, torch.inf, -torch.inf, torch.nan], dtype=dtype)
    # With a tensor as its exponent, PyTorch's power is C's.
    expected = torch.pow(x.double(), torch.full((9,), power).double()).to(device, dtype)
    actual = function(x.to(device))
    torch.testing.assert_close(actual, expected, rtol=2**-18, atol=0, equal_nan=True)
    assert actual[1].signbit() == expected[1].signbit()


def test_a_high_power_is_rounded_once(device):
    function = fp8gemm.compile("""!t = tensor<16xbf16>
    func.func @main(%x: !t) -> !t {
      %power = arith.constant 100 : i32
      %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: bf16, %unused: bf16) {
        %0 = math.fpowi %in, %power : bf16, i32
        linalg.yield %0 : bf16
      }
      return %y : !t
    }""")
    x = torch.linspace(0.9, 1.1, 16, dtype=BF16, device=device)
    torch.testing.assert_close(function(x).double(), x.double() ** 100, rtol=2**-8 + 2**-17, atol=0)


def test_the_pieces_of_a_long_concatenation_need_no_memory_of_their_own(device):
    count = 130
    sums = "\n".join(
        f"%e{i} = tensor.empty(%m) : !t  %c{i} = arith.constant {i}.0 : f32\n"
        f"%p{i} = linalg.fill ins(%c{i} : f32) outs(%e{i} : !t) -> !t"
        for i in range(count)
    )
    pieces, types = ", ".join(f"%p{i}" for i in range(count)), ", ".join(["!t"] * count)
    function = fp8gemm.compile(f"""!t = tensor<?x1xf32>
    func.func @main(%x: !t) -> tensor<?x{count}xf32> {{
      %zero = arith.constant 0 : index
      %m = tensor.dim %x, %zero : !t
      {sums}
      %all = tensor.concat dim(1) {pieces} : ({types}) -> tensor<?x{count}xf32>
      return %all : tensor<?x{count}xf32>
    }}""")
    assert function(torch.ones(3, 1, device=device)).tolist() == [list(range(count))] * 3


def test_a_sum_of_more_tensors_than_a_kernel_takes(device):
    count = 40
    sums = "\n".join(
        f"%s{i + 1} = linalg.add ins(%s{i}, %x{i} : !t, !t) outs(%s0 : !t) -> !t"
        for i in range(count)
    )
    function = fp8gemm.compile(f"""!t = tensor<?x?x?xf32>
    func.func @main(%s0: !t, {", ".join(f"%x{i}: !t" for i in range(count))}) -> !t {{
      {sums}
      return %s{count} : !t
    }}""")
    x = integers(count + 1, 2, 3, 4, device=device)
    assert torch.equal(function(*x), x.sum(0))


def test_padding_concatenation_and_gathering(device):
    function = fp8gemm.compile(f"""{MAPS}
    func.func @main(%x: tensor<3x20xf32>, %rows: tensor<4xi32>, %fill: tensor<f32>)
        -> tensor<8x23xf32> {{
      %empty = tensor.empty() : tensor<4x20xf32>
      %taken = linalg.generic
          {{indexing_maps = [#row, #id], iterator_types = ["parallel", "parallel"]}}
          ins(%rows : tensor<4xi32>) outs(%empty : tensor<4x20xf32>) {{
      ^bb0(%row: i32, %unused: f32):
        %i = arith.index_cast %row : i32 to index
        %j = linalg.index 1 : index
        %0 = tensor.extract %x[%i, %j] : tensor<3x20xf32>
        linalg.yield %0 : f32
      }} -> tensor<4x20xf32>
      %both = tensor.concat dim(0) %x, %taken
          : (tensor<3x20xf32>, tensor<4x20xf32>) -> tensor<7x20xf32>
      %value = tensor.extract %fill[] : tensor<f32>
      %y = tensor.pad %both low[1, 2] high[0, 1] {{
      ^bb0(%i: index, %j: index):
        tensor.yield %value : f32
      }} : tensor<7x20xf32> to tensor<8x23xf32>
      return %y : tensor<8x23xf32>
    }}""")
    x = integers(3, 20, device=device)
    rows = torch.tensor([2, 0, 0, 1], dtype=torch.int32, device=device)
    expected = torch.nn.functional.pad(torch.cat([x, x[rows]]), (2, 1, 1, 0), value=9)
    assert torch.equal(function(x, rows, torch.tensor(9.0, device=device)), expected)


@pytest.mark.parametrize("step", ["tile", "stage-output"])
def test_a_kernel_at_a_lower_level_writes_its_argument(device, step):
    a, b = (integers(rows, 128, dtype=E4M3, device=device) for rows in (20, 64))
    a_scales, b_scales = torch.ones(20, 1, device=device), torch.full((1, 1), 2.0, device=device)
    ir = fp8gemm.explain(fp8gemm.matmul, a, a_scales, b, b_scales, out_dtype=torch.float32).ir
    command = [find_native_file("bin/fp8-opt"), f"--fp8gemm-lower-to-nvgpu=stop-after={step}"]
    text = subprocess.run(command, input=ir, text=True, capture_output=True, check=True).stdout
    d = torch.zeros(20, 64, device=device)
    assert fp8gemm.compile(text)(a, a_scales, b, b_scales, d) is d
    assert torch.equal(d, 2 * a.float() @ b.float().T)


def test_an_index_is_clamped_at_both_ends(device):
    function = fp8gemm.compile("""
    func.func @f(%table: tensor<6xf32>, %at: tensor<5xi64>) -> tensor<5xf32> {
      %empty = tensor.empty() : tensor<5xf32>
      %0 = linalg.map ins(%at : tensor<5xi64>) outs(%empty : tensor<5xf32>) (%i: i64, %old: f32) {
        %index = arith.index_cast %i : i64 to index
        %entry = tensor.extract %table[%index] : tensor<6xf32>
        %two = arith.constant 2.0 : f32
        %power = math.powf %two, %entry : f32
        linalg.yield %power : f32
      }
      return %0 : tensor<5xf32>
    }""")
    at = torch.tensor([-100, -1, 2, 100, 2**32], device=device)
    assert function(torch.arange(6.0, device=device), at).tolist() == [1, 1, 4, 32, 32]


def test_an_intermediate_of_four_dimensions(device):
    function = fp8gemm.compile("""
    func.func @f(%x: tensor<2x3x5x7x3xf32>) -> tensor<2x3x5xf32> {
      %zero = arith.constant 0.0 : f32
      %e4 = tensor.empty() : tensor<2x3x5x7xf32>
      %z4 = linalg.fill ins(%zero : f32) outs(%e4 : tensor<2x3x5x7xf32>) -> tensor<2x3x5x7xf32>
      %0 = linalg.reduce { arith.maximumf } ins(%x : tensor<2x3x5x7x3xf32>)
          outs(%z4 : tensor<2x3x5x7xf32>) dimensions = [4]
      %e3 = tensor.empty() : tensor<2x3x5xf32>
      %z3 = linalg.fill ins(%zero : f32) outs(%e3 : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
      %1 = linalg.reduce { arith.addf } ins(%0 : tensor<2x3x5x7xf32>)
          outs(%z3 : tensor<2x3x5xf32>) dimensions = [3]
      return %1 : tensor<2x3x5xf32>
    }""")
    x = integers(2, 3, 5, 7, 3, device=device)
    assert torch.equal(function(x), x.amax(4).clamp_min(0).sum(3))


@pytest.mark.emulator
def test_a_destination_that_would_stay_unwritten_is_refused(device):
    function = fp8gemm.compile("""func.func @square(%x: memref<4xf32>, %y: memref<4xf32>) {
      linalg.square ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
      return
    }""")
    x, y = torch.full((4,), 3.0), torch.zeros(4)
    function(x, y)
    assert (y == 9).all()
    with pytest.raises(fp8gemm.ArgumentError, match="is a negative view"):
        function(x, torch._neg_view(y))

    class Copying:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self):
            return y.numpy().copy().__dlpack__()

    with pytest.raises(fp8gemm.ArgumentError, match="DLPack gave a copy"):
        function(x.numpy(), Copying())
    with pytest.raises(fp8gemm.ArgumentError, match="view them as their own type; then convert"):
        function(x.view(torch.int32), y)


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_tracer_that_would_leave_the_call_out_is_refused(device, pre_dispatch):
    function = fp8gemm.compile(LINEAR.format(n=16))
    a, scales, w = linear_arguments(3, 16, device)
    traced = make_fx(lambda s: function(a, s, w), pre_dispatch=pre_dispatch)
    with pytest.raises(fp8gemm.ArgumentError, match="tracer cannot record a function from"):
        traced(scales)
