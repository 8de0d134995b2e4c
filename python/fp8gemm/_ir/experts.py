"""What an expert layer is compiled for, and the level 0 IR that says so."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Literal

from fp8gemm._ir.epilogue import Epilogue
from fp8gemm._ir.packing import WeightFormat
from fp8gemm._ir.problem import scales_keyword, tensor_type, weight_type
from fp8gemm._ir.shapes import OUTPUT_SCALING, Scaling, scale_shape

ExpertPath = Literal["direct", "sorted"]
# Those of the matmuls by w1 and by w2. The compiler chooses one that is None.
Schedules = tuple[str | None, str | None]

_Shape = tuple[int | None, ...]
_FP8 = "f8E4M3FN"


@dataclasses.dataclass(frozen=True)
class Projection:
    """One of an expert's two matmuls. `n` and `k` are the sizes of its weight."""

    name: str
    n: int
    k: int
    mlir_type: str
    scaling: Scaling
    # Its only "row" input is the routing weights.
    epilogue: Epilogue
    scale_type: str = "f32"
    packing: WeightFormat | None = None

    @property
    def width(self) -> int:
        """Of its result."""
        return self.n // (1 + self.epilogue.is_gated)


@dataclasses.dataclass(frozen=True)
class ExpertLayer:
    """All that the code of a layer depends on, apart from its path and schedules.

    The number of tokens is left to run time. Types have MLIR's names.
    """

    experts: int
    choices: int
    w1: Projection
    w2: Projection
    x_type: str
    # None unless the tokens arrive in FP8.
    x_scaling: Scaling | None
    ids_type: str
    weights_type: str
    addend_type: str | None
    out_type: str
    first_expert: int
    has_expert_map: bool
    round_terms: bool
    batch_invariant: bool
    x_scale_type: str = "f32"

    @property
    def arguments(self) -> dict[str, str]:
        """The type of each argument of the function, in order."""
        tokens, choices = (None, self.w1.k), (None, self.choices)
        types = {"x": tensor_type(tokens, self.x_type)}
        if self.x_scaling:
            types["x_scales"] = tensor_type(scale_shape(tokens, self.x_scaling), self.x_scale_type)
        types["topk_ids"] = tensor_type(choices, self.ids_type)
        types["topk_weights"] = tensor_type(choices, self.weights_type)
        if self.has_expert_map:
            types["expert_map"] = tensor_type((None,), "i32")
        for w in (self.w1, self.w2):
            shape = self.experts, w.n, w.k
            types[w.name] = weight_type(shape, w.mlir_type, w.packing)
            types[f"{w.name}_scales"] = tensor_type(scale_shape(shape, w.scaling), w.scale_type)
            for name, kind, type_, per_expert in w.epilogue.inputs:
                if kind == "column":
                    sizes = (self.experts, w.width) if per_expert else (w.width,)
                    types[f"{w.name}_{name}"] = tensor_type(sizes, type_)
        if self.addend_type:
            types["addend"] = tensor_type(tokens, self.addend_type)
        types["out"] = tensor_type(tokens, self.out_type)
        return types

    def to_ir(
        self,
        path: ExpertPath | None = None,
        schedules: Schedules = (None, None),
        **hints: int | None,
    ) -> str:
        """A function of the whole layer. Both matmuls get those `hints` that are not None."""
        body = _Body(self.arguments)
        ids, x = "topk_ids", "x"
        if self.has_expert_map:
            empty = body.empty("empty_local_ids", (None, self.choices), "i32")
            clauses = [body.use("ids", ids), body.use("map", "expert_map"), body.use("outs", empty)]
            body.add("map_ids", clauses, {(ids := "local_ids"): empty})
        if not self.x_scaling:
            outs = body.empty_quantized(x := "tokens", (None, self.w1.k))
            clauses = [body.use("x", "x"), body.use_scaled("outs", outs[x], OUTPUT_SCALING)]
            body.add("quantize", clauses, outs)

        def multiply(
            op: str,
            factors: tuple[str, Scaling, Projection],
            clauses: list[str],
            outs: Mapping[str, str],
            **own: object,
        ) -> None:
            a, a_scaling, w = factors
            inputs = [
                f"{kind} {body.typed('topk_weights' if kind == 'row' else f'{w.name}_{name}')}"
                for name, kind, *_ in w.epilogue.inputs
            ]
            shared = {"batch_invariant": self.batch_invariant, "first_expert": self.first_expert}
            attributes = ", ".join(
                name if value is True else f"{name} = {value}"
                for name, value in {**own, **shared, **hints}.items()
                if value
            )
            region = w.epilogue.to_ir(approximate=True)
            clauses = [
                body.use_scaled("a", a, a_scaling),
                body.use_scaled("b", w.name, w.scaling, w.packing),
                body.use("ids", ids),
                *clauses,
                *([f"ins({', '.join(inputs)})"] if inputs else []),
                " ".join(map(body.use, ("outs", "scales"), outs.values())),
                *([f"{{{attributes}}}"] if attributes else []),
                *(["epilogue {", *region, "}"] if region else []),
            ]
            body.add(f"{op} {path}" if path else op, clauses, outs)

        multiply(
            "dispatch_matmul",
            (x, self.x_scaling or OUTPUT_SCALING, self.w1),
            [],
            body.empty_quantized("hidden", (None, self.choices, self.w2.k)),
            gated=self.w1.epilogue.is_gated,
            schedule=schedules[0],
        )
        weighted = any(kind == "row" for _, kind, *_ in self.w1.epilogue.inputs)
        terms = [] if weighted else [body.use("weights", "topk_weights")]
        terms += [body.use("addend", "addend")] if self.addend_type else []
        multiply(
            "combine_matmul",
            ("hidden", OUTPUT_SCALING, self.w2),
            terms,
            {"result": "out"},
            round_terms=self.round_terms,
            schedule=schedules[1],
        )
        return body.to_function("fp8gemm_moe", "result")


class _Body:
    """Appends ops on named tensors. The scales of `name` are called `name_scales`."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        self._arguments, self._types = arguments, dict(arguments)
        self._lines = [
            "%first = arith.constant 0 : index",
            f"%count = tensor.dim %x, %first : {arguments['x']}",
        ]

    def typed(self, name: str) -> str:
        return f"%{name} : {self._types[name]}"

    def use(self, keyword: str, name: str) -> str:
        return f"{keyword}({self.typed(name)})"

    def use_scaled(
        self, keyword: str, name: str, scaling: Scaling, packing: WeightFormat | None = None
    ) -> str:
        scales = self.use(scales_keyword(scaling, packing), f"{name}_scales")
        return f"{self.use(keyword, name)} {scales}"

    def empty(self, name: str, shape: _Shape, element: str) -> str:
        """A destination with a row for each token, which the compiler places in the workspace."""
        self._types[name] = tensor_type(shape, element)
        self._lines.append(f"%{name} = tensor.empty(%count) : {self._types[name]}")
        return name

    def empty_quantized(self, name: str, shape: _Shape) -> dict[str, str]:
        """The destinations of the result `name` and of its scales."""
        blocks = scale_shape(shape, OUTPUT_SCALING)
        return {
            name: self.empty(f"empty_{name}", shape, _FP8),
            f"{name}_scales": self.empty(f"empty_{name}_scales", blocks, "f32"),
        }

    def add(self, op: str, clauses: list[str], outs: Mapping[str, str]) -> None:
        """`outs` gives the destination of each result."""
        self._types |= {result: self._types[out] for result, out in outs.items()}
        results = ", ".join(f"%{result}" for result in outs)
        operation = "\n      ".join([f"fp8gemm.{op}", *clauses])
        self._lines.append(f"{results} = {operation} -> {', '.join(self._types[x] for x in outs)}")

    def to_function(self, name: str, result: str) -> str:
        parameters = ",\n    ".join(
            f'%{x}: {type_} {{fp8gemm.name = "{x}"}}' for x, type_ in self._arguments.items()
        )
        lines = "".join(f"  {line}\n" for line in [*self._lines, f"return {self.typed(result)}"])
        return f"func.func @{name}(\n    {parameters}) -> {self._types[result]} {{\n{lines}}}\n"
