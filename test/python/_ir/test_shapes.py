"""Python states the shape rules for itself, so they are held to the compiler's verifier here."""

import random
import re
import subprocess
from typing import get_args

import pytest
import torch

import fp8gemm
from common import E4M3, E5M2
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import mlir_type
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS
from fp8gemm._ir.problem import tensor_type
from fp8gemm._native.files import find_native_file

WIDE = [torch.bfloat16, torch.float16, torch.float32]


def test_the_tables_have_a_row_for_each_public_name():
    assert set(shapes.SCALE_BLOCKS) == set(get_args(fp8gemm.Scaling))
    assert set(shapes.GROUPINGS) == {None, "batched", *get_args(fp8gemm.Grouping)}
    assert shapes.SCALE_BLOCKS[shapes.OUTPUT_SCALING] == (1, shapes.OUTPUT_SCALE_WIDTH)


def draw_call(draw, grouping):
    """The arguments of a matmul, with any mix of options, and now and then a wrong shape."""

    def tensor(shape, dtypes):
        shape = list(shape)
        if shape and draw.random() < 0.04:
            place = draw.randrange(len(shape))
            shape[place : place + 1] = draw.choice([[], [1], [shape[place] + 1], [1, shape[place]]])
        return torch.empty(shape, dtype=draw.choice(dtypes), device="meta")

    rule, g = shapes.GROUPINGS[grouping], draw.choice([1, 2, 3])
    m, n, k = (draw.choice([0, 1, 2, 128, 130, 256, 384]) for _ in range(3))
    call = {"activation": draw.choice([None, "swiglu", *get_args(fp8gemm.Activation)])}
    out = shapes.shape_of(
        rule.out, g, m, n // 2 if call["activation"] in GATED_ACTIVATIONS else n, k
    )
    for name in "ab":
        shape = shapes.shape_of(getattr(rule, name), g, m, n, k)
        scaling = draw.choice(get_args(fp8gemm.Scaling))
        scales = draw.choice(shapes.accepted_scale_shapes(shape, scaling))
        call[name], call[f"{name}_scales"] = tensor(shape, [E4M3, E5M2]), tensor(scales, WIDE)
        call[f"{name}_scaling"] = draw.choice([None, scaling])
    pair = tensor(out, [E4M3]), tensor(shapes.scale_shape(out, "1x128"), [torch.float32])
    call["out"] = draw.choice([None, tensor(out, WIDE), tensor(out, WIDE), pair])
    options = {
        **dict.fromkeys(("accumulate", "fast_accum", "batch_invariant", "power_of_two"), True),
        "out_dtype": draw.choice([*WIDE, E5M2]),
        "alpha": tensor(draw.choice([(), (1,), (g,)]), WIDE),
        "bias": tensor(draw.choice([(n,), (g, n)]), WIDE),
        "clamp": 7.0,
        "row_weights": tensor(out[:-1], WIDE),
        "residual": tensor(out, WIDE),
    }
    if rule.groups:
        groups = tensor(shapes.shape_of(rule.groups, g, m, n, k), [torch.int32])
        call |= {"grouping": grouping, "groups": groups}
        options |= {"zero_padding": True, "alignment": draw.choice([3, 128, 2**16, 2**16 + 1])}
    else:
        options["dynamic_k"] = True
    return call | {name: value for name, value in options.items() if draw.random() < 0.15}


def with_actual_shapes(ir, arguments):
    """The function, with each argument's type replaced by that of the tensor that it is given."""
    names = re.findall(r"(%\w+): tensor", ir)
    pairs = zip(names, arguments, strict=True)
    types = {name: tensor_type(x.shape, mlir_type(x.dtype)) for name, x in pairs}
    results = ", ".join(types[name] for name in ("%out", "%out_scales") if name in types)
    ir = re.sub(r"(-> \(?|return .* : )tensor[^)\n]*", lambda x: x[1] + results, ir)
    return re.sub(r"(%(?!new)\w+)( ?: )tensor<.*?>", lambda x: x[1] + x[2] + types[x[1]], ir)


@pytest.mark.parametrize("grouping", shapes.GROUPINGS)
def test_what_python_accepts_the_verifier_accepts(grouping):
    draw, functions = random.Random(str(grouping)), []
    op = fp8gemm.grouped_matmul if shapes.GROUPINGS[grouping].groups else fp8gemm.matmul
    for _ in range(1200):
        call = draw_call(draw, grouping)
        try:
            (plan,) = find_plans(lambda call=call: op(**call))
        except fp8gemm.ArgumentError:
            continue
        ir = plan.matmuls[0][0].problem.to_ir()
        functions += [ir, with_actual_shapes(ir, plan.launches[0].arguments)]
    assert 300 < len(functions) < 2000

    command = [find_native_file("bin/fp8-opt"), "--split-input-file"]
    text = "// -----\n".join(functions)
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:3000]
    assert done.stdout.count("func.func") == len(functions)
