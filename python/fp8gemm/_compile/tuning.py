"""Where the tuning file is, and how winners get into it. The compiler is what applies them."""

from __future__ import annotations

import fcntl
import json
import os
from pathlib import Path
from typing import Any

from fp8gemm._compile.cache import cache_folder
from fp8gemm.errors import TuningError

_FORMAT, _VERSION = "fp8gemm-tuning", 1
_IDENTITY = ("problem", "sm_count", "bandwidth")

Entry = dict[str, Any]


def default_tuning_file() -> Path:
    """`tuning.json` in FP8GEMM_CACHE_DIR, or else in the user's cache folder. It may not exist."""
    return cache_folder() / "tuning.json"


def read_entries(path: Path) -> list[Entry]:
    """There are none if there is no file. One that a rewrite would harm is refused."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != _FORMAT:
            raise TuningError(f"{path} lacks the format {_FORMAT!r}; name another file")
        if document["version"] > _VERSION:
            raise TuningError(
                f"{path} has version {document['version']}, but this release writes {_VERSION}; "
                "upgrade fp8gemm, or name another file"
            )
        return [
            entry | {"problem": str(entry["problem"]), "m": int(entry["m"])}
            for entry in document["entries"]
        ]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError) as error:
        raise TuningError(
            f"{path} is damaged ({type(error).__name__}: {error}); delete it, or name another file"
        ) from None


def store_entry(path: Path, winner: Entry, bucket: tuple[int, int]) -> None:
    """Adds `winner`, in place of the entries for its problem and card whose M is in `bucket`."""

    def is_replaced(entry: Entry) -> bool:
        # An entry that names no card holds for all, and is outdated with any of them.
        is_alike = all(entry.get(x, winner.get(x)) == winner.get(x) for x in _IDENTITY)
        return is_alike and bool(bucket[0] <= entry["m"] <= bucket[1])

    path.parent.mkdir(parents=True, exist_ok=True)
    # Tuners take turns, so that none loses another's entry. Readers need no lock, because the
    # file is replaced in one step.
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        entries = [entry for entry in read_entries(path) if not is_replaced(entry)] + [winner]
        entries.sort(key=lambda entry: (entry["problem"], entry["m"]))
        draft = path.with_name(f"{path.name}.new")
        with draft.open("w") as file:
            json.dump({"format": _FORMAT, "version": _VERSION, "entries": entries}, file, indent=2)
            print(file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
