"""Humming, the peer for 4-bit weights and for FP8 with a scale for each 32."""

from __future__ import annotations

import importlib
import json
from typing import Any

import torch
from torch.nn.functional import pad

from fp8gemm._ir.shapes import SCALE_BLOCKS
from fp8gemm.testing import Case, Inputs

# Where it splits K, it rounds each part to BF16 and adds them in BF16.
NORM_BOUND = 1e-2

_WEIGHT_TYPES = {"mxfp4": "float4e2m1", "int4": "uint4", None: "float8e4m3"}
_SCALE_TYPES = {torch.float8_e8m0fnu: "float8e8m0", torch.bfloat16: "bfloat16"}
# As many as its own layers have, for the parts of K to take turns.
_LOCKS = 2048


def takes(case: Case) -> bool:
    return case.b_scale_dtype in _SCALE_TYPES


def _module(name: str) -> Any:
    return importlib.import_module(f"humming.{name}")


class Humming:
    """One dense or masked case, with the kernel that Humming's own heuristic chooses."""

    def __init__(self) -> None:
        # The arguments that the rotation of weights leaves alone.
        self._fixed: dict[str, Any] = {}

    def arrange(self, case: Case, inputs: Inputs) -> Inputs:
        schema, transform = _module("schema"), _module("transform")
        a_group = SCALE_BLOCKS[case.a_scaling][1] or 0
        layer = transform.prepare_layer_config(
            shape_n=case.n,
            shape_k=case.k,
            weight_schema=schema.HummingWeightSchema(
                b_dtype=_WEIGHT_TYPES[case.b_format],
                bs_dtype=_SCALE_TYPES[case.b_scale_dtype],
                weight_scale_group_size=SCALE_BLOCKS[case.b_scaling][1],
            ),
            input_schema=schema.HummingInputSchema(
                a_dtype="float8e4m3", input_scale_group_size=a_group
            ),
            num_experts=case.group_count if case.grouping else 0,
            torch_dtype=case.out_dtype,
        )
        compute = {
            "gemm_type": "grouped_masked" if case.grouping else "dense",
            "use_m_major_input_scale": bool(a_group),
        }
        rows = sum(case.metadata) or case.m
        tuning = _module("tune").get_heuristics_config(layer, shape_m=rows, **compute)

        # It may overwrite what it is given.
        data, scales = (
            x.clone(memory_format=torch.contiguous_format)
            for x in inputs.b_stored or (inputs.b, inputs.b_scales)
        )
        stored = {"weight": data.view(torch.int32), "weight_scale": scales.view(case.b_scale_dtype)}
        weights = transform.transform_humming_tensors(layer, stored)
        b, b_scales = weights.pop("weight"), weights.pop("weight_scale")
        self._fixed = weights | {
            "layer_config": layer.to_str(),
            "compute_config": json.dumps(compute),
            "tuning_config": json.dumps(tuning),
            "valid_shape_m": rows,
            "locks": b.new_zeros(_LOCKS, dtype=torch.int32),
        }

        # The groups lie end to end, each with all its room.
        a, a_scales = inputs.a.flatten(0, -2), inputs.a_scales.flatten(0, -2)
        if a_group:
            a_scales = pad(a_scales.T, (0, -len(a) % 4))
        return inputs._replace(a=a, a_scales=a_scales.contiguous(), b=b, b_scales=b_scales)

    def launch(self, case: Case, inputs: Inputs, out: torch.Tensor) -> None:
        _module("ops").humming_gemm(
            inputs=inputs.a,
            input_scale=inputs.a_scales,
            weight=inputs.b,
            weight_scale=inputs.b_scales,
            expert_layout=inputs.groups,
            outputs=out.view(-1, case.n),
            **self._fixed,
        )
