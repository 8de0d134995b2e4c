"""A function that a front end has just exported compiles, and gives the front end's own result."""

import functools
import json
import warnings

import jax_programs
import numpy as np
import pytest
import torch
import torch_programs
from torch_mlir import fx

import fp8gemm
from fp8gemm._dispatch.rehearsal import find_plans

ROWS, OTHER_ROWS = 40, 67
# Of the result's norm. Rounding to BF16 alone gives 2e-3, and each operand in BF16 as much again.
ROUNDING = 5e-3
# A value that differs in its last bit may be quantised to the next FP8 value, 6% away.
REQUANTIZING = 2e-2

CASES = [
    pytest.param(front_end, program, dynamic, id=f"{prefix}-{name}-{kind}")
    for prefix, front_end in (("torch", torch_programs), ("jax", jax_programs))
    for name, program in front_end.PROGRAMS.items()
    for dynamic, kind in enumerate(["static", "dynamic"][: 1 + program.has_rows])
]


@pytest.mark.parametrize(("front_end", "program", "dynamic"), CASES)
def test_export(front_end, program, dynamic):
    def draw(rows):
        return [front_end.convert(x) for x in program.draw(rows)]

    text = front_end.export(program, draw(ROWS), dynamic=dynamic)
    if program.refusal:
        with pytest.raises(fp8gemm.CompileError, match=program.refusal):
            fp8gemm.compile(text, ignore_rounding=True)
        return

    compiled = fp8gemm.compile(text, ignore_rounding=program.ignore_rounding)
    arguments = draw(OTHER_ROWS if dynamic else ROWS)
    sizes = front_end.size_arguments(OTHER_ROWS) if dynamic else []
    call = functools.partial(compiled, *sizes, *arguments[: len(arguments) - program.constants])
    actual = call()
    expected = front_end.evaluate(program, arguments)
    assert str(actual.dtype) == str(expected.dtype)
    actual, expected = front_end.to_numpy(actual), front_end.to_numpy(expected)
    assert actual.shape == expected.shape
    bound = REQUANTIZING if "mlp" in program.function.__name__ else ROUNDING
    assert np.linalg.norm(actual - expected) <= bound * np.linalg.norm(expected)
    ((launch,),) = (plan.launches for plan in find_plans(call))
    kernels = len(json.loads(launch.kernel.artifact)["launches"])
    assert kernels <= program.launches


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: torch.nn.functional.rms_norm(x, (256,), eps=1e-6), "sum is kept in 'f16'"),
        (lambda x: x / 65536, "constant factor is INF in f16"),
        (lambda x: x * 1e-7, "constant factor is .* in f16"),
        (lambda x: x * (x[0, 0].float() * 1e-12), "scalar factor is narrowed to f16"),
    ],
    ids=["rms_norm", "divisor", "factor", "scale"],
)
def test_what_torch_mlir_narrows_to_16_bits_warns(function, message):
    def compile_(forward):
        module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: forward(x)})()
        return fp8gemm.compile(
            str(fx.export_and_import(module, x, output_type="linalg-on-tensors"))
        )

    x = torch.full((2, 256), 30_000.0, dtype=torch.float16)
    with pytest.warns(UserWarning, match=f"{message}.* to f32 before exporting"):
        compile_(function)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "in the function's IR")
        widened = compile_(lambda x: function(x.float()).half())
    torch.testing.assert_close(widened(x), function(x))
