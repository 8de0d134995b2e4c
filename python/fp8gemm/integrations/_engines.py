"""What the plugins of vLLM and SGLang tell their users. This imports neither engine."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import fp8gemm

WarmUpCalls = list[Callable[[], object]]


class Engine(NamedTuple):
    name: str
    # Each plugin reaches into private code, which changes between minor releases.
    known_releases: tuple[str, ...]
    logger: logging.Logger

    def is_known(self, version: str) -> bool:
        """Warns if it is not."""
        if ".".join(version.split(".")[:2]) in self.known_releases:
            return True
        self.logger.warning(
            "fp8gemm's plugin knows %s %s, but this is %s. %s keeps its own kernels.",
            *(self.name, " and ".join(self.known_releases), version, self.name),
        )
        return False

    def start(
        self, ours: dict[str, WarmUpCalls], theirs: dict[str, str], reasons: Collection[str]
    ) -> None:
        """Says which layers are ours, and compiles their kernels.

        Args:
            ours: For each layer's path, calls like those that it will get.
            theirs: For each other layer's path, the name of what runs it.
            reasons: Why layers were declined.
        """
        self.logger.info(
            "fp8gemm runs %s. %s keeps %s.%s",
            _counted(map(_last_name, ours)),
            self.name,
            _counted(f"{_last_name(path)} ({kernel})" for path, kernel in theirs.items()),
            f" Declined, because: {'; '.join(sorted(reasons))}." if reasons else "",
        )
        fp8gemm.warm_up([call for calls in ours.values() for call in calls], every_m=True)


def _last_name(path: str) -> str:
    return path.rpartition(".")[2]


def _counted(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).items()) or "no layer"
