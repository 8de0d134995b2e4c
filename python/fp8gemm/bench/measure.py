"""Checks and times the contenders of one workload."""

from __future__ import annotations

import dataclasses
import functools
import time
import uuid
from collections.abc import Sequence

import torch

from fp8gemm import _capi
from fp8gemm._devices import open_device, select_device
from fp8gemm.bench.contenders import Contender
from fp8gemm.bench.timing import Graph, take_turns, weight_rotation
from fp8gemm.testing import Case, Data, Inputs, Output, kernel_of, make_inputs


@dataclasses.dataclass
class Outcome:
    """How one contender did: a time, or the reason why it has none."""

    seconds: float | None = None
    error_norm: float | None = None
    schedule: str = ""
    failure: str = ""


def summarize(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}"


class Contest:
    """The data of one workload, which contenders share wherever their layouts agree."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._inputs: dict[tuple[Case, Data], Inputs] = {}
        self._outputs: dict[Case, torch.Tensor] = {}
        self._rotations: dict[object, list[Inputs]] = {}

    def run(self, contenders: Sequence[Contender]) -> dict[str, Outcome]:
        outcomes, graphs = {}, {}
        for contender in contenders:
            outcome = outcomes[contender.name] = Outcome()
            try:
                if not contender.is_peer:
                    outcome.schedule = kernel_of(contender.case).schedule
                outcome.error_norm = self.check(contender)
                graphs[contender.name] = self._capture(contender)
            except Exception as error:
                outcome.failure = summarize(error)
                # After a device fault this raises too, and the process is given up.
                try:
                    torch.cuda.synchronize()
                except RuntimeError:
                    raise RuntimeError(f"{contender.name}: {outcome.failure}") from error
        for name, seconds in take_turns(graphs).items():
            outcomes[name].seconds = seconds
        return outcomes

    def check(self, contender: Contender) -> float:
        """Raises unless the results are right. Returns the error's norm on random data."""
        case = contender.case
        # Peers promise neither exact sums nor untouched padding rows.
        kinds: tuple[Data, ...] = ("random",) if contender.is_peer else ("exact", "random")
        for data in kinds:
            inputs, output = self._inputs_for(case, data), Output(case, self._device)
            contender.launch(case, contender.arrange(case, inputs), output.tensor)
            error_norm = output.check(inputs, data, padding=not contender.is_peer)
        self._outputs.setdefault(case.but(schedule=None), output.tensor)
        return error_norm

    def _capture(self, contender: Contender) -> Graph:
        case = contender.case.but(schedule=None)
        key = case, contender.arrange
        if key not in self._rotations:
            inputs = contender.arrange(case, self._inputs_for(case, "random"))
            self._rotations[key] = weight_rotation(inputs)
        out = self._outputs[case]
        launch = functools.partial(contender.launch, contender.case)
        return Graph(lambda inputs: launch(inputs, out), self._rotations[key])

    def _inputs_for(self, case: Case, data: Data) -> Inputs:
        key = case.but(schedule=None), data
        if key not in self._inputs:
            self._inputs[key] = make_inputs(case, data, self._device)
        return self._inputs[key]


def seconds_to_load(case: Case, device: torch.device) -> float:
    """The time from level 0 IR to a loaded kernel, with every cache cold."""
    handle = open_device(select_device(device))
    # The driver keeps what it has assembled on disk, so give it a kernel that it has never seen.
    ir = kernel_of(case).ir.replace("@fp8gemm_", f"@cold_{uuid.uuid4().hex}_")
    start = time.perf_counter()
    _capi.load_program(handle, _capi.compile_ir(ir, _capi.OutputKind.ARTIFACT))
    return time.perf_counter() - start
