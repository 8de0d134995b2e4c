"""Reads layers from a safetensors file, or from a folder of shards and its index."""

from __future__ import annotations

import collections
import functools
import json
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._checkpoint import FIELDS, State, checked_state, join, scale_names, split_key

_INDEXES = "*.safetensors.index*.json"
# By layer, and then by the name within it, the files that hold a tensor.
_Places = dict[str, dict[str, set[Path]]]


def read_layers(path: str | os.PathLike[str], layers: Sequence[Sequence[str]]) -> list[State]:
    """For each sequence of names, the state of those layers with their output features joined."""
    checkpoint = _Checkpoint(Path(path))
    return [join([checkpoint.read_layer(name) for name in names]) for names in layers]


class _Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open = functools.cache(_open)
        if path.is_dir():
            self._files = sorted(path.glob("*.safetensors"))
            self._indexed = self._read_indexes(path)
        elif path.suffix == ".json":
            self._files, self._indexed = [], _by_layer(_read_index(path).items())
        else:
            self._files, self._indexed = [path], _layers_of_shard(path)

    def _read_indexes(self, folder: Path) -> _Places:
        entries: list[tuple[str, Path]] = []
        for index in sorted(folder.glob(_INDEXES)):
            listed = _read_index(index)
            shards = set(listed.values())
            # Transformers reads model.safetensors before its index. Either may be the stale one.
            stem, _, variant = index.stem.partition(".safetensors.index")
            whole = folder / f"{stem}{variant}.safetensors"
            has_rival = whole.exists() and whole not in shards
            if has_rival:
                entries += [(key, whole) for key in self._open(whole)[0].keys()]  # noqa: SIM118
            if not has_rival or any(shard.exists() for shard in shards):
                entries += listed.items()
        return _by_layer(entries)

    def read_layer(self, name: str) -> State:
        """Only its own tensors are read."""
        indexed = self._indexed.get(name, {})
        # The index has the last word. What it omits counts only if it lies beside the weight.
        files = indexed.get("weight", self._files)
        places: dict[str, set[Path]] = collections.defaultdict(set)
        for file in files:
            for field in self._open(file)[1].get(name, ()):
                places[field].add(file)
        places |= indexed

        prefix = name and f"{name}."
        if "weight" not in places:
            raise ArgumentError(f"{self._path} has no {prefix}weight; pass the name of a layer")
        if self._path.is_dir() and self._indexed and "weight" not in indexed:
            warnings.warn(
                f"the index omits {prefix}weight, so it is read from {min(places['weight'])}, "
                "which may be stale; pass that file itself if it is the right one",
                stacklevel=1,
            )
        wanted = places.keys() & {*FIELDS, *scale_names(places)}
        return checked_state(name, {x: self._read(prefix + x, places[x]) for x in sorted(wanted)})

    def _read(self, key: str, files: set[Path]) -> Tensor:
        name, field = split_key(key)
        copies: list[Tensor] = []
        for file in sorted(files):
            shard, contents = self._open(file)
            if field not in contents.get(name, ()):
                raise ArgumentError(
                    f"the index puts {key} in {file}, which lacks it; download the checkpoint again"
                )
            copies.append(shard.get_tensor(key))
        if not all(_same(copies[0], copy) for copy in copies[1:]):
            raise ArgumentError(
                f"{key} differs between {' and '.join(map(str, sorted(files)))}; "
                "pass the right file or index, or move the stale one out of the folder"
            )
        return copies[0]


def _by_layer(entries: Iterable[tuple[str, Path]]) -> _Places:
    places: _Places = {}
    for key, file in entries:
        name, field = split_key(key)
        places.setdefault(name, {}).setdefault(field, set()).add(file)
    return places


def _layers_of_shard(shard: Path) -> _Places:
    """Those whose weight an index beside it puts there. They may go on in the next shard."""
    indexes = map(_read_index, shard.parent.glob(_INDEXES))
    places = _by_layer(entry for x in indexes if shard in x.values() for entry in x.items())
    return {name: fields for name, fields in places.items() if fields.get("weight") == {shard}}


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
