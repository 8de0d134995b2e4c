"""Keeps the compiler's output on disk, for other processes and later runs."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
import warnings
from pathlib import Path

from fp8gemm import _capi
from fp8gemm.errors import CacheWarning

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# No writer takes this long, so an older draft is from one that was killed.
_ABANDONED_SECONDS = 3600

_unwritable: set[Path] = set()


def cache_folder() -> Path:
    """FP8GEMM_CACHE_DIR, or else `fp8gemm` in the user's cache folder. It may not exist."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("FP8GEMM_CACHE_DIR") or Path(user_cache, "fp8gemm"))


def compile_cached(
    ir: str, output: _capi.OutputKind, *, sm_limit: int = 0, tuning_file: Path | None = None
) -> bytes:
    """What the compiler gives, from the disk if this very build has been asked before."""

    def locate() -> Path:
        inputs = ir, int(output), sm_limit, _read_tuning(tuning_file)
        build = f"{_capi.version()}-{_capi.build_id()}"
        return (
            cache_folder() / "kernels" / build / hashlib.sha256(repr(inputs).encode()).hexdigest()
        )

    path = locate()
    result = _read(path)
    if result is None:
        tuning = os.fsencode(tuning_file or "")
        result = _capi.compile_ir(ir, output, sm_limit=sm_limit, tuning_file=tuning)
        # A tuner may have replaced the file meanwhile.
        if path == locate():
            _write(path, result)
    return result


def _read_tuning(path: Path | None) -> bytes | str | None:
    try:
        return path.read_bytes() if path else None
    except OSError:
        # The compiler will say why.
        return "unreadable"


def _checksum(path: Path, contents: bytes) -> bytes:
    """It covers the entry's place too, so that a misplaced entry counts as damaged."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + contents).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, contents = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return contents if checksum == _checksum(path, contents) else None


def _write(path: Path, contents: bytes) -> None:
    """Readers see all of an entry or none. Racing writers write the same, so none needs a lock."""
    root = path.parent.parent
    draft = root / "drafts" / os.urandom(16).hex()
    try:
        for folder in (path.parent, draft.parent):
            folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(draft.parent)
        draft.write_bytes(_checksum(path, contents) + contents)
        draft.replace(path)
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


def _remove_abandoned(drafts: Path) -> None:
    for draft in drafts.iterdir():
        with contextlib.suppress(OSError):
            if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                draft.unlink()
