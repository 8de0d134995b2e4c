"""The rules for the arguments of a matmul's epilogue."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

from fp8gemm._dtypes import WIDE_FLOAT_TYPES, mlir_type
from fp8gemm._epilogue import Activation, Epilogue, Input
from fp8gemm._keywords import check_choice, check_number
from fp8gemm._tensors import Layout, Shape
from fp8gemm.errors import ArgumentError

if TYPE_CHECKING:
    from fp8gemm._arguments import Operands, Options


def check_activation(n: int, options: Options) -> None:
    """`b` has `n` rows."""
    check_choice("activation", options.activation, (*get_args(Activation), None))
    if options.activation == "swiglu" and n % 2:
        raise ArgumentError(
            f"b has N = {n}, but 'swiglu' needs an even N; pass gate rows, then as many up rows"
        )


def describe_epilogue(
    operands: Operands, options: Options, out_shape: Shape, group_count: int
) -> Epilogue:
    n, clamp = operands.b.shape[-2], options.clamp
    per_group: list[Shape] = [(group_count,)] if options.grouping else []
    inputs = []
    if alpha := operands.alpha:
        type_ = _check_input(alpha, [(), (1,), *per_group])
        inputs.append(Input("alpha", "scalar", type_, alpha.size > 1))
    if bias := operands.bias:
        type_ = _check_input(bias, [(n,), *((*groups, n) for groups in per_group)])
        names = ("bias", "up_bias") if options.activation == "swiglu" else ("bias",)
        inputs += [Input(name, "column", type_, len(bias.shape) == 2) for name in names]
    if weights := operands.row_weights:
        inputs.append(Input("row_weights", "row", _check_input(weights, [out_shape[:-1]])))
    if residual := operands.residual:
        inputs.append(Input("residual", "element", _check_input(residual, [out_shape])))

    if clamp is not None:
        if options.activation != "swiglu":
            raise ArgumentError(
                f"clamp applies to the activation 'swiglu', not {options.activation!r}; omit it"
            )
        clamp = check_number("clamp", clamp, "a positive, finite float", above=0)
    return Epilogue(tuple(inputs), options.activation, clamp)


def _check_input(tensor: Layout, shapes: list[Shape]) -> str:
    """Returns its type in MLIR."""
    if tensor.dtype not in WIDE_FLOAT_TYPES:
        raise ArgumentError(
            f"{tensor.name} is {tensor.dtype}, but must be FP32, BF16 or FP16; "
            "convert it with .float()"
        )
    if tensor.shape not in shapes:
        choices = " or ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
        raise ArgumentError(
            f"{tensor.name} has shape {list(tensor.shape)}, which does not fit; pass {choices}"
        )
    return mlir_type(tensor.dtype)
