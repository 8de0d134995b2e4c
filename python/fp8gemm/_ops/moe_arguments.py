"""The rules for the arguments of `moe`, and the layer that valid arguments describe."""

from __future__ import annotations

from typing import NamedTuple, get_args

from fp8gemm._interop.keywords import check_choice, check_count
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import FP8_TYPES, INTEGER_TYPES, WIDE_FLOAT_TYPES, itemsize, mlir_type
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation, Epilogue, Input
from fp8gemm._ir.experts import ExpertLayer, ExpertPath, Projection
from fp8gemm._ir.packing import WORD_TYPE, unpacked_shape
from fp8gemm._ir.shapes import MAX_GROUPS, MAX_SIZE, SCALE_BLOCK_WIDTH, Scaling
from fp8gemm._ops import common_rules, scale_rules
from fp8gemm.errors import ArgumentError

MAX_CHOICES = 32
_TOKEN_SCALINGS: tuple[Scaling, ...] = ("1x128", "row", "tensor", "1x64", "1x32")


class Operands(NamedTuple):
    x: Layout
    topk_ids: Layout
    topk_weights: Layout
    w1: Layout
    w1_scales: Layout
    w2: Layout
    w2_scales: Layout
    x_scales: Layout | None
    w1_bias: Layout | None
    w2_bias: Layout | None
    expert_map: Layout | None
    addend: Layout | None
    out: Layout | None


class Options(NamedTuple):
    first_expert: int = 0
    clamp: float | None = None
    expected_m: int | None = None
    batch_invariant: bool = False
    max_sms: int | None = None
    dependent_launch: bool = False
    w1_scaling: Scaling | None = None
    activation: Activation = "swiglu"
    weights_on_input: bool = False
    out_dtype: object = None
    path: ExpertPath | None = None
    w1_schedule: str | None = None
    w2_schedule: str | None = None
    w2_scaling: Scaling | None = None


def describe(operands: Operands, options: Options) -> tuple[ExpertLayer, str]:
    """Checks a call. It also gives the type of the result."""
    _check_options(options, has_expert_map=operands.expert_map is not None)
    _check_types(operands)
    _check_shapes(operands, options.activation)
    x, ids, weights, w1, w1_scales, w2, w2_scales, x_scales, w1_bias, w2_bias, *_ = operands
    activation, usual_dtype = options.activation, "bfloat16" if x_scales else x.dtype
    out_dtype = common_rules.output_dtype(
        operands.out, options.out_dtype, usual_dtype, WIDE_FLOAT_TYPES
    )
    x_scaling = _token_scaling(x, x_scales) if x_scales else None

    # The expert is linear up to its bias, so scaling the product is scaling the input.
    inputs = [Input("alpha", "row", mlir_type(weights.dtype))] if options.weights_on_input else []
    inputs += _describe_bias(w1, w1_bias, activation)
    first = Epilogue(tuple(inputs), activation, common_rules.check_clamp(options.clamp, activation))
    second = Epilogue(tuple(_describe_bias(w2, w2_bias, None)))
    layer = ExpertLayer(
        experts=w2.shape[0],
        choices=ids.shape[1],
        w1=_describe_projection(w1, w1_scales, options.w1_scaling, first),
        w2=_describe_projection(w2, w2_scales, options.w2_scaling, second),
        x_type=mlir_type(x.dtype),
        x_scaling=x_scaling,
        x_scale_type=mlir_type(
            scale_rules.dtype_in_kernel(x_scales, x_scaling)
            if x_scales and x_scaling
            else "float32"
        ),
        ids_type="i64" if itemsize(ids.dtype) == 8 else "i32",
        weights_type=mlir_type(weights.dtype),
        addend_type=mlir_type(operands.addend.dtype) if operands.addend else None,
        out_type=mlir_type(out_dtype),
        first_expert=int(options.first_expert),
        has_expert_map=operands.expert_map is not None,
        # An expert's output may be beyond FP16's range until its routing weight has been applied.
        round_terms=(out_dtype if x_scales else x.dtype) == "bfloat16",
        batch_invariant=bool(options.batch_invariant),
    )
    return layer, out_dtype


def _token_scaling(x: Layout, scales: Layout) -> Scaling:
    """Each row gets scales of its own, to be gathered with."""
    fitting = scale_rules.find_scaling(x, scales, _TOKEN_SCALINGS)
    if fitting not in ("row", "tensor"):
        return fitting
    # Both mean the same for a single block, but round differently, so T must not decide.
    return "1x128" if 0 < x.shape[1] <= SCALE_BLOCK_WIDTH else "row"


def _describe_bias(w: Layout, bias: Layout | None, activation: Activation | None) -> list[Input]:
    return common_rules.describe_bias(bias, w.shape[1], w.shape[0], activation) if bias else []


def _describe_projection(
    w: Layout, scales: Layout, stated: Scaling | None, epilogue: Epilogue
) -> Projection:
    scaling, scale_type, packing = scale_rules.describe_weights(
        w, scales, stated, gated=epilogue.is_gated
    )
    _, n, k = unpacked_shape(w.shape, w.dtype)
    return Projection(w.name, n, k, mlir_type(w.dtype), scaling, epilogue, scale_type, packing)


def _check_options(options: Options, *, has_expert_map: bool) -> None:
    check_choice("activation", options.activation, get_args(Activation))
    for name in ("w1_scaling", "w2_scaling"):
        check_choice(name, getattr(options, name), (*get_args(Scaling), None))
    check_choice("path", options.path, (*get_args(ExpertPath), None))
    for name in ("max_sms", "expected_m"):
        check_count(name, getattr(options, name))
    first = options.first_expert
    if not (isinstance(first, int) and 0 <= first <= MAX_SIZE):
        raise ArgumentError(f"first_expert is {first!r}; pass an int from 0 to 2**30")
    if first and has_expert_map:
        raise ArgumentError("expert_map already says which experts are local; omit first_expert")
    if (options.w1_schedule or options.w2_schedule) and not options.path:
        raise ArgumentError(
            "a schedule is for one path, but none is given; pass path='direct' or path='sorted'"
        )


def _check_types(operands: Operands) -> None:
    x = operands.x
    if x.dtype in FP8_TYPES and not operands.x_scales:
        raise ArgumentError(f"x is {x.dtype}, and so needs scales; pass the pair (data, scales)")
    if x.dtype in WIDE_FLOAT_TYPES and operands.x_scales:
        raise ArgumentError(
            f"x is a pair, but {x.dtype} has no scales; if it holds FP8 values that were "
            "widened, convert it back, and if it has been multiplied by them, pass it alone"
        )
    for w in (operands.w1, operands.w2):
        if w.dtype not in (*FP8_TYPES, WORD_TYPE):
            raise ArgumentError(
                f"{w.name} is {w.dtype}; pass one of {', '.join(FP8_TYPES)}, by quantising its "
                "values or by a .view() of bytes that are one of those, or pass 4-bit weights "
                "through fp8gemm.pack_weights"
            )
    allowed: dict[str, tuple[str, ...]] = {
        "x": FP8_TYPES if operands.x_scales else WIDE_FLOAT_TYPES,
        **dict.fromkeys(("topk_ids", "expert_map"), INTEGER_TYPES),
        **dict.fromkeys(("topk_weights", "addend"), WIDE_FLOAT_TYPES),
    }
    for name, dtypes in allowed.items():
        if (tensor := getattr(operands, name)) and tensor.dtype not in dtypes:
            raise ArgumentError(f"{name} is {tensor.dtype}; pass one of {', '.join(dtypes)}")


def _check_shapes(operands: Operands, activation: Activation) -> None:
    x, ids, expert_map = operands.x, operands.topk_ids, operands.expert_map
    w1, w2 = (
        w._replace(shape=unpacked_shape(w.shape, w.dtype)) for w in (operands.w1, operands.w2)
    )
    for tensor, sizes in ((x, "T, H"), (ids, "T, k"), (w2, "G, H, I"), (expert_map, "E")):
        if tensor and len(tensor.shape) != len(sizes.split()):
            raise ArgumentError(
                f"{tensor.name} has shape {list(tensor.shape)}, but must be [{sizes}]; reshape it"
            )
    (tokens, width), choices, (experts, _, inner) = x.shape, ids.shape[1], w2.shape
    halves = 2 if activation in GATED_ACTIVATIONS else 1
    for given, sizes, shape in (
        (ids, "T, k", (tokens, choices)),
        (operands.topk_weights, "T, k", (tokens, choices)),
        (w2, "G, H, I", (experts, width, inner)),
        (w1, "G, 2I, H" if halves == 2 else "G, I, H", (experts, halves * inner, width)),
        (operands.addend, "T, H", x.shape),
        (operands.out, "T, H", x.shape),
    ):
        if given and given.shape != shape:
            also = f", under the activation {activation!r}," if given is w1 else ""
            is_packed = given in (w1, w2) and given.dtype == WORD_TYPE
            has, advice = ("packs", "pack weights") if is_packed else ("has", "pass a tensor")
            raise ArgumentError(
                f"{given.name} {has} shape {list(given.shape)}, but x, topk_ids and w2{also} make "
                f"it [{sizes}] = {list(shape)}; {advice} of that shape"
            )
    for name, count, unit, least, most in (
        ("topk_ids", choices, "choices for each token", 1, MAX_CHOICES),
        ("w2", experts, "experts", 1, MAX_GROUPS),
        ("x", tokens, "tokens", 0, MAX_SIZE // MAX_CHOICES),
    ):
        if not least <= count <= most:
            raise ArgumentError(
                f"{name} has {count} {unit}, but a call takes {least} to {most}; "
                "make several calls for more"
            )
    for tensor in filter(None, (w1, expert_map)):
        if max(tensor.shape) > MAX_SIZE:
            raise ArgumentError(
                f"{tensor.name} has shape {list(tensor.shape)}, but each size is at most 2**30; "
                "split the layer"
            )
