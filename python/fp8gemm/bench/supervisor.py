"""Runs jobs in a child process, so that a device fault or a hang costs one job and not the run."""

from __future__ import annotations

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from typing import NamedTuple, TypeVar

from fp8gemm.bench.measure import summarize

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Lost(NamedTuple):
    """Stands in for the result of a job whose process failed."""

    reason: str


class StartError(Exception):
    """A child failed before its first job, so another would too."""


def supervise(
    jobs: Sequence[_Job],
    start: Callable[[Sequence[_Job]], AbstractContextManager[Callable[[_Job], _Result]]],
    timeout: float,
) -> Generator[_Result | Lost, None, None]:
    """Yields the result of each job in turn.

    Each child enters `start` with the jobs that remain, for as long as it takes, and gets the
    function that runs one. Children are forked, so the caller must not have initialised CUDA.
    """
    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(jobs):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_serve, args=(jobs[done:], start, sender))
        child.start()
        sender.close()
        try:
            if isinstance(ready := _receive(receiver, None), Lost):
                raise StartError(ready.reason)
            while done < len(jobs):
                result: _Result | Lost = _receive(receiver, timeout)  # type: ignore[assignment]
                done += 1
                yield result
                if isinstance(result, Lost):
                    break
        finally:
            child.kill()
            child.join()
            receiver.close()


def prepare_in_parallel(
    jobs: Sequence[_Job], prepare: Callable[[_Job], object], processes: int, timeout: float
) -> None:
    """Shares the jobs among forked children, for what they leave on disk. Failures are ignored."""

    def work(share: Sequence[_Job]) -> None:
        for job in share:
            with contextlib.suppress(Exception):
                prepare(job)

    context, deadline = multiprocessing.get_context("fork"), time.monotonic() + timeout
    children = [context.Process(target=work, args=[jobs[i::processes]]) for i in range(processes)]
    try:
        for child in children:
            child.start()
        for child in children:
            child.join(max(deadline - time.monotonic(), 0))
    finally:
        for child in filter(lambda child: child.pid, children):
            child.kill()
            child.join()


def _serve(
    jobs: Sequence[_Job],
    start: Callable[[Sequence[_Job]], AbstractContextManager[Callable[[_Job], object]]],
    sender: Connection,
) -> None:
    try:
        with start(jobs) as run:
            sender.send("ready")
            for job in jobs:
                sender.send(run(job))
    except Exception as error:
        sender.send(Lost(summarize(error)))


def _receive(receiver: Connection, timeout: float | None) -> object:
    if not receiver.poll(timeout):
        return Lost(f"no result after {timeout:g} s")
    try:
        return receiver.recv()
    except EOFError:
        return Lost("the process died")
