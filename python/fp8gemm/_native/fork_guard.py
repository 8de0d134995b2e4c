"""Keeps forks apart from compilations."""

from __future__ import annotations

import os
import threading


class ForkGuard:
    """Has a fork wait for compilations, whose locks inside LLVM a child could never release."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(before=self._wait, after_in_parent=self._go, after_in_child=self._reset)

    def __enter__(self) -> None:
        with self._gate, self._idle:
            self._active += 1

    def __exit__(self, *_: object) -> None:
        with self._idle:
            self._active -= 1
            self._idle.notify()

    def _reset(self) -> None:
        self._gate, self._idle, self._active = threading.Lock(), threading.Condition(), 0

    def _wait(self) -> None:
        self._gate.acquire()
        with self._idle:
            self._idle.wait_for(lambda: self._active == 0)

    def _go(self) -> None:
        self._gate.release()
