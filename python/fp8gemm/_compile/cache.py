"""Keeps the compiler's output on disk, for other processes and later runs."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path

from fp8gemm._native import capi
from fp8gemm.errors import ArgumentError, CacheWarning

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DEFAULT_MEGABYTES = 1000
# An entry's first hexadecimal digit picks its folder. Each has an equal part of the limit, so
# that a writer need look at only one.
_SHARDS = 16
# The name of an entry, or of one that is being written. Nothing else is ever deleted.
_OWN_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")

_unwritable: set[Path] = set()


def cache_folder() -> Path:
    """FP8GEMM_CACHE_DIR, or else `fp8gemm` in the user's cache folder. It may not exist."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return _absolute(Path(os.environ.get("FP8GEMM_CACHE_DIR") or Path(user_cache, "fp8gemm")))


# A relative folder stays where it was first seen, whatever directory the process moves to.
_absolute: Callable[[Path], Path] = functools.cache(Path.absolute)
cache_folder()


def compile_cached(
    ir: str,
    output: capi.OutputKind,
    *,
    sm_limit: int = 0,
    tuning_file: Path | None = None,
    flags: int = 0,
    expected_m: int = 0,
    target: str = "",
) -> bytes:
    """What the compiler gives, from the disk if this very build has been asked before."""

    def locate() -> Path:
        inputs = (
            capi.build_id(),
            ir,
            int(output),
            sm_limit,
            flags,
            expected_m,
            target,
            _read_tuning(tuning_file),
        )
        name = hashlib.sha256(repr(inputs).encode()).hexdigest()
        return cache_folder() / "kernels" / name[0] / name

    path, limit = locate(), _size_limit()
    result = _read(path)
    if result is None:
        tuning = os.fsencode(tuning_file or "")
        result = capi.compile_ir(
            ir,
            output,
            flags=flags,
            expected_m=expected_m,
            sm_limit=sm_limit,
            tuning_file=tuning,
            target=target.encode() or None,
        )
        # A tuner may have replaced the file meanwhile.
        if path == locate():
            _write(path, result, limit)
    return result


def _size_limit() -> int:
    """In bytes."""
    megabytes = os.environ.get("FP8GEMM_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise ArgumentError(
            f"FP8GEMM_CACHE_MB is {megabytes!r}; set it to a whole number of megabytes, or unset it"
        )
    return int(megabytes) * 10**6


def _read_tuning(path: Path | None) -> bytes | str | None:
    try:
        return path.read_bytes() if path else None
    except OSError:
        # The compiler will say why.
        return "unreadable"


def _checksum(path: Path, contents: bytes) -> bytes:
    """It covers the entry's name too, so that a misplaced entry counts as damaged."""
    return hashlib.sha256(path.name.encode() + contents).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    # Eviction goes by this time. Few file systems keep that of the last read.
    with contextlib.suppress(OSError):
        os.utime(path)
    checksum, contents = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return contents if checksum == _checksum(path, contents) else None


def _write(path: Path, contents: bytes, limit: int) -> None:
    """Readers see all of an entry or none. Racing writers write the same, so none needs a lock."""
    root, draft = path.parent.parent, path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Another process may evict or delete anything at any time.
        with contextlib.suppress(FileNotFoundError):
            draft.write_bytes(_checksum(path, contents) + contents)
            draft.replace(path)
            _evict(path.parent, limit // _SHARDS)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if root not in _unwritable:
            _unwritable.add(root)
            warnings.warn(
                f"cannot write to {root} ({error.strerror}), so other processes will compile "
                "their kernels again; set FP8GEMM_CACHE_DIR to a writable folder",
                CacheWarning,
                stacklevel=1,
            )


def _evict(shard: Path, room: int) -> None:
    """Keeps the most recently used files that fit. A killed writer's draft ages like the rest."""
    files = []
    for name in filter(_OWN_NAME.fullmatch, os.listdir(shard)):
        with contextlib.suppress(OSError):
            status = (shard / name).stat()
            files.append((status.st_mtime_ns, status.st_size, name))
    for _, size, name in sorted(files, reverse=True):
        if size <= room:
            room -= size
        else:
            with contextlib.suppress(OSError):
                (shard / name).unlink()
