"""What a checkpoint's configuration says, for where its tensors alone could mean two things."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

_CONV1D_MODELS = "gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp_decoder"


class Config(NamedTuple):
    """Layers may differ, so each set holds what is stated for any of them."""

    # The rows and columns that one scale covers.
    blocks: frozenset[tuple[int, int]] = frozenset()
    # The widths of compressed-tensors' integer weights.
    integer_bits: frozenset[int] = frozenset()
    # What two weights in an int8 are.
    nibbles: str | None = None
    # Whether some layers' inputs or outputs must be rotated as the model runs.
    rotates: bool = False
    # Whether some layers are GPT-2's Conv1D, whose weight is [K, N].
    has_conv1d: bool = False
    # Whether the model's own gate and up rows alternate.
    interleaves: bool = False
    # The file or index that transformers reads, in place of the usual ones.
    weights_file: str | None = None
    # Whether any scales of inputs are left over, or are not for E4M3.
    ignores_input_scales: bool = False
    # Whether fused experts' gate and up weights are known to have been quantised apart.
    has_halves: bool = False


def warn_of_rotations(config: Config, source: object) -> None:
    if config.rotates:
        warnings.warn(
            f"the config.json of {source} rotates some layers' inputs or outputs as the model "
            "runs, which a layer does not; apply its transform_config around those layers",
            stacklevel=1,
        )


def read_config(folder: Path) -> Config:
    """A file that is absent or damaged says nothing, and so whatever needs it is refused."""
    try:
        return parse_config(_read(folder / "config.json"), _read(folder / "hf_quant_config.json"))
    except (TypeError, AttributeError, ValueError):
        return Config()


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}


def parse_config(model: Any, modelopt: Any) -> Config:
    parts = model, *model.values()
    model = (model.get("text_config") or {}) | model
    stated = model.get("quantization_config") or {}
    weights = [x.get("weights") or {} for x in (stated.get("config_groups") or {}).values()]
    blocks = [stated.get("weight_block_size"), *(x.get("block_structure") for x in weights)]
    blocks += [(1, x["group_size"]) for x in weights if (x.get("group_size") or 0) > 0]

    nibbles = None
    algorithm = (modelopt.get("quantization") or stated).get("quant_algo")
    # SGLang reads ModelOpt's mixed precision as W4AFP8, whose groups are always of 128.
    if stated.get("quant_method") == "w4afp8" or algorithm == "MIXED_PRECISION":
        nibbles = "int4"
        # Its layers that are not experts are FP8.
        blocks += [(1, 128), (128, 128)]
    elif (model | stated).get("expert_dtype") == "fp4":
        nibbles = "mxfp4"

    transforms = ((stated.get("transform_config") or {}).get("config_groups") or {}).values()
    places = {x.get("location") for group in transforms for x in group.get("apply") or ()}
    is_dynamic = stated.get("activation_scheme") == "dynamic"
    return Config(
        frozenset((int(rows), int(columns)) for rows, columns in filter(None, blocks)),
        frozenset(x.get("num_bits", 8) for x in weights if x.get("type") == "int"),
        nibbles,
        bool(places & {"input", "output"}),
        any(isinstance(x, dict) and x.get("model_type") in _CONV1D_MODELS for x in parts),
        model.get("model_type") == "gpt_oss",
        str(file) if (file := model.get("transformers_weights")) else None,
        _has_other_inputs(stated) or (is_dynamic and nibbles != "int4"),
    )


def _has_other_inputs(stated: Any) -> bool:
    """Than E4M3, as AMD's Quark or compressed-tensors says."""
    groups = (stated.get("config_groups") or {}).values()
    kinds = [x.get("input_activations") or {} for x in groups]
    is_e5m2 = "e5m2" in str((stated.get("global_quant_config") or {}).get("input_tensors"))
    return is_e5m2 or any(x.get("type") == "int" and not x.get("dynamic") for x in kinds)
