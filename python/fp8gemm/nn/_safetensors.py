"""Reads layers from a safetensors file, or from a folder of shards and its index."""

from __future__ import annotations

import collections
import contextlib
import functools
import glob
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._checkpoint import (
    KNOWN_NAMES,
    WEIGHT_NAMES,
    State,
    Stored,
    fused_fields,
    scale_names,
    split_key,
)
from fp8gemm.nn._config import read_config, warn_of_rotations
from fp8gemm.nn._formats import recognise, require_scales
from fp8gemm.nn._fused_experts import (
    DOWN,
    GATE_UP,
    check_orientation,
    recognise_fused,
    warn_if_named_as_joined,
    warn_if_square,
)
from fp8gemm.nn._joining import deinterleave, join

_INDEXES = "*.safetensors.index*.json"
# By layer, and then by the name within it, the files that hold a tensor.
_Places = dict[str, dict[str, set[Path]]]


def read_layers(
    path: str | os.PathLike[str], layers: Sequence[Sequence[str]], interleaved: bool | None
) -> list[Stored]:
    """For each sequence of names, those layers with their output features joined."""
    checkpoint = _Checkpoint(Path(path))
    return [join([checkpoint.read_layer(x, interleaved) for x in names]) for names in layers]


def check_copies_agree(files: Sequence[Path]) -> None:
    """For a loader that reads all of every file, and prefers a whole one to the index beside it."""
    if len(files) == 1:
        listed = {x for index in _indexes_of(files[0]) for x in _read_index(index).values()}
        files = [*files, *filter(Path.exists, sorted(listed))]
    if len(files) < 2:
        return
    shards = {x: _Pickle(x) if x.suffix == ".bin" else _open(x)[0] for x in files}
    holders = collections.defaultdict(list)
    for file, shard in shards.items():
        for key in shard.keys():  # noqa: SIM118
            holders[key].append(file)
    for key, found in holders.items():
        if len(found) > 1:
            advice = "delete the stale file, or the stale copy from it"
            _read_copies(key, {file: shards[file] for file in found}, advice)


def _indexes_of(whole: Path) -> list[Path]:
    """That of a variant, such as model.fp8.safetensors, is model.safetensors.index.fp8.json."""
    stem, dot, variant = whole.stem.partition(".")
    names = {f"{whole.name}.index.json", f"{stem}.safetensors.index{dot}{variant}.json"}
    return [index for index in map(whole.with_name, names) if index.exists()]


class _Pickle(dict[str, Tensor]):
    """A shard from `torch.save`, read as one of safetensors is."""

    def __init__(self, file: Path) -> None:
        super().__init__(torch.load(file, "cpu", weights_only=True, mmap=True))

    get_tensor = dict.__getitem__


class _Checkpoint:
    def __init__(self, path: Path) -> None:
        self._config = read_config(path if path.is_dir() else path.parent)
        if path.is_dir() and self._config.weights_file:
            path /= self._config.weights_file
        self._path = path
        self._open = functools.cache(_open)
        self._shard = None
        if path.is_dir():
            self._files = sorted(path.glob("*.safetensors"))
            self._indexed = self._read_indexes(path)
        elif path.suffix == ".json":
            self._files, self._indexed = [], _by_layer(_read_index(path).items())
        else:
            self._files, self._indexed, self._shard = [path], self._list_with(path), path
        warn_of_rotations(self._config, path)

    @functools.cached_property
    def _shards(self) -> set[Path]:
        """Those of the index that have been downloaded."""
        readable = set()
        for shard in {x for fields in self._indexed.values() for xs in fields.values() for x in xs}:
            with contextlib.suppress(OSError, ArgumentError):
                self._open(shard)
                readable.add(shard)
        return readable

    @functools.cached_property
    def _is_partial(self) -> bool:
        """Whether the shards' names show that some are missing, and no index says what they had."""
        if not self._files or any(self._files[0].parent.glob(_INDEXES)):
            return False
        series = filter(None, map(_numbered_with, self._files))
        return any(len(found) < count for found, count in series)

    def _list_with(self, shard: Path) -> _Places:
        """A layer may go on in the next shard. An index says which, or else the shards' names."""
        indexes = (_read_index(x) for folder in shard.parents[:2] for x in folder.glob(_INDEXES))
        entries = [entry for x in indexes if shard in x.values() for entry in x.items()]
        if not entries and (numbered := _numbered_with(shard)):
            entries = [(key, x) for x in numbered[0] for key in self._open(x)[0].keys()]  # noqa: SIM118
        return _by_layer(entries)

    def _read_indexes(self, folder: Path) -> _Places:
        entries: list[tuple[str, Path]] = []
        for index in sorted(folder.glob(_INDEXES)):
            listed = _read_index(index)
            shards = set(listed.values())
            # Transformers reads model.safetensors before its index, or a variant's. Either may be
            # the stale one.
            stem, _, variant = index.stem.partition(".safetensors.index")
            wholes = {folder / f"{stem}{x}.safetensors" for x in ("", variant)}
            wholes.add(folder / "model.safetensors")
            rivals = [x for x in wholes - shards if x.exists()]
            entries += [(key, x) for x in rivals for key in self._open(x)[0].keys()]  # noqa: SIM118
            # Saving again may delete a variant's shards, and leave its index.
            if not (rivals or variant) or any(shard.exists() for shard in shards):
                entries += listed.items()
        return _by_layer(entries)

    def read_layer(self, name: str, interleaved: bool | None) -> Stored:
        """Only its own tensors are read."""
        prefix = name and f"{name}."
        if self._config.has_conv1d and name.rpartition(".")[2].startswith(("c_", "q_attn")):
            raise ArgumentError(
                f"{prefix}weight is a Conv1D's, to judge by config.json, and so is [K, N]; give a "
                'layer\'s load_state_dict its .T as "weight"'
            )
        stored = None
        if places := self._locate(name, WEIGHT_NAMES):
            tensors = self._read_fields(name, {x: x for x in places}, places)
            if "bias" not in tensors:
                tensors |= self._read_tied_bias(prefix, places)
            stored = recognise(prefix, tensors, self._config)
            stored = deinterleave(stored) if stored and interleaved else stored
            if interleaved is None and self._config.interleaves and GATE_UP in name:
                warn_caller(
                    f"the gate and up rows of {name} may alternate, to judge by config.json, but "
                    "are kept in their order; pass interleaved=True to sort them for moe, or False"
                )
        elif fused := self._read_fused(name):
            stored = recognise_fused(name, fused, self._config, interleaved=interleaved)
        if stored is None:
            raise ArgumentError(
                f"{self._path} has no {prefix}weight; pass the name of a layer, in a format that "
                "the layers take"
            )
        warn_if_named_as_joined(name, stored.weight, stored.scales)
        stored = require_scales(prefix, stored)
        if stored.bias is None and self._is_partial:
            warn_caller(
                f"{self._path} lacks some shards and their index, so any bias or input scale of "
                f"{name} is missed if it lies in one of those; download the index too"
            )
        return stored

    def _read_tied_bias(self, prefix: str, places: dict[str, set[Path]]) -> State:
        """`save_model` stores tied tensors once, and has the metadata say under which name."""
        for file in sorted(set().union(*places.values())):
            if twin := (self._open(file)[0].metadata() or {}).get(f"{prefix}bias"):
                module, field = split_key(twin)
                return {"bias": self._read(twin, self._indexed.get(module, {}).get(field, {file}))}
        return {}

    def _read_fused(self, name: str) -> State | None:
        module, _, stem = name.rpartition(".")
        # "a.weight" is no layer: read as one, it would lose its bias.
        places = {} if stem.endswith("weight") else self._locate(module, (stem, f"{stem}_blocks"))
        if not places:
            return None
        if is_paired := stem in (GATE_UP, DOWN) and places.keys() >= {GATE_UP, DOWN}:
            prefix = module and f"{module}."
            files = {prefix + x: min(places[x]) for x in (GATE_UP, DOWN)}
            shapes = (
                self._shard_with(x, file).get_slice(x).get_shape() for x, file in files.items()
            )
            check_orientation(name, *shapes)
        tensors = self._read_fields(module, fused_fields(stem, places), places)
        if not is_paired:
            warn_if_square(name, tensors)
        return tensors

    def _locate(self, module: str, weights: Sequence[str]) -> dict[str, set[Path]]:
        """The files of each of a module's tensors, if one of them has a name among `weights`."""
        indexed = self._indexed.get(module, {})
        listed = set().union(*(indexed.get(name, ()) for name in weights))
        if self._shard and listed != {self._shard}:
            if listed and self._open(self._shard)[1].get(module, {}).keys() & weights:
                other = min(listed - {self._shard})
                warn_caller(
                    f"{module} is read from {self._shard}, which may be stale, since the "
                    f"checkpoint has it in {other}; pass the folder to follow its index"
                )
            indexed, listed = {}, set()
        # The index has the last word. What it omits counts unless it is beside a stale weight.
        places: dict[str, set[Path]] = collections.defaultdict(set)
        for file in (listed | self._shards) if listed else self._files:
            fields = self._open(file)[1].get(module, {})
            if not listed or file in listed or fields.keys().isdisjoint(weights):
                for field in fields:
                    places[field].add(file)
        places |= indexed

        weight = next((name for name in weights if name in places), None)
        if weight and self._path.is_dir() and self._indexed and not listed:
            warn_caller(
                f"the index omits {module and f'{module}.'}{weight}, so it is read from "
                f"{min(places[weight])}, which may be stale; pass that file itself if it is the "
                "right one"
            )
        return places if weight else {}

    def _read_fields(
        self, module: str, names: dict[str, str], places: dict[str, set[Path]]
    ) -> State:
        """Those that matter to a layer. `names` gives each one's name within the module."""
        prefix = module and f"{module}."
        wanted = sorted(names.keys() & {*KNOWN_NAMES, *scale_names(names)})
        for field in sorted(names.keys() - {*wanted, "_extra_state"}):
            key, file = prefix + names[field], min(places[names[field]])
            # A lone number is a statistic from calibration.
            if math.prod(self._shard_with(key, file).get_slice(key).get_shape()) > 1:
                warn_caller(
                    f"{key} is left out of the layer; if the model needs it, as it would a "
                    "rotation or a mask, apply it around the layer"
                )
        return {x: self._read(prefix + names[x], places[names[x]]) for x in wanted}

    def _shard_with(self, key: str, file: Path) -> Any:
        name, field = split_key(key)
        shard, contents = self._open(file)
        if field not in contents.get(name, ()):
            raise ArgumentError(
                f"the index puts {key} in {file}, which lacks it; download the checkpoint again"
            )
        return shard

    def _read(self, key: str, files: set[Path]) -> Tensor:
        advice = "pass the right file or index, or move the stale one out of the folder"
        return _read_copies(key, {x: self._shard_with(key, x) for x in sorted(files)}, advice)


def _read_copies(key: str, shards: dict[Path, Any], advice: str) -> Tensor:
    copies: list[Tensor] = [shard.get_tensor(key) for shard in shards.values()]
    if not all(_same(copies[0], copy) for copy in copies[1:]):
        raise ArgumentError(f"{key} differs between {' and '.join(map(str, shards))}; {advice}")
    return copies[0]


def _numbered_with(shard: Path) -> tuple[list[Path], int] | None:
    """The shards that are named like this one, and how many there should be."""
    if not (name := re.fullmatch(r"(.*-)\d+(-of-(\d+)\..*)", shard.name)):
        return None
    return list(shard.parent.glob(f"{glob.escape(name[1])}*{glob.escape(name[2])}")), int(name[3])


def _by_layer(entries: Iterable[tuple[str, Path]]) -> _Places:
    places: _Places = {}
    for key, file in entries:
        name, field = split_key(key)
        places.setdefault(name, {}).setdefault(field, set()).add(file)
    return places


def _read_index(index: Path) -> dict[str, Path]:
    try:
        files = json.loads(index.read_bytes())["weight_map"]
        return {key: index.parent / file for key, file in files.items()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ArgumentError(
            f"{index} is damaged ({error!r}); its weight_map must give each tensor's file"
        ) from None


def _open(file: Path) -> tuple[Any, _Places]:
    """A shard, and what it holds."""
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError:
        raise ImportError("reading a checkpoint needs `pip install safetensors`") from None
    try:
        shard: Any = safe_open(file, "pt")
    except SafetensorError as error:
        raise ArgumentError(f"{file} is damaged ({error}); pass a safetensors file") from None
    return shard, _by_layer((key, file) for key in shard.keys())  # noqa: SIM118


def _same(x: Tensor, y: Tensor) -> bool:
    alike = (x.shape, x.dtype) == (y.shape, y.dtype)
    return alike and torch.equal(x.flatten().view(torch.uint8), y.flatten().view(torch.uint8))
