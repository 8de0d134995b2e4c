"""Checks and times the contenders of one workload."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
import uuid
from collections.abc import Iterator, Sequence

import torch

from fp8gemm._native import capi
from fp8gemm._native.devices import Gpu, Location, open_device, select_device
from fp8gemm.bench.contenders import EPILOGUES, Contender
from fp8gemm.bench.timing import Graph, take_turns, weight_rotation
from fp8gemm.errors import CompileError
from fp8gemm.testing import Case, Data, FusedCall, Inputs, Output, kernel_of, make_inputs
from fp8gemm.testing.checks import Band, CheckError
from fp8gemm.testing.storage import all_bytes


@dataclasses.dataclass
class Outcome:
    """How one contender did: a time, or the reason why it has none."""

    seconds: float | None = None
    error_norm: float | None = None
    schedule: str = ""
    failure: str = ""
    # Whether the failure is only that the compiler turned the kernel down.
    refused: bool = False
    estimate_us: float | None = None
    # These two are measured for expert layers only.
    peak_bytes: int | None = None
    kernels: list[tuple[str, float]] = dataclasses.field(default_factory=list)


def summarize(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}"


@contextlib.contextmanager
def recording_failure(name: str, outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        outcome.failure = summarize(error)
        outcome.refused = isinstance(error, CompileError)
        # After a device fault this raises too, and the process is given up.
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            raise RuntimeError(f"{name}: {outcome.failure}") from error


@contextlib.contextmanager
def open_gpu() -> Iterator[tuple[torch.device, str]]:
    """The current GPU and its name, with a current stream that graphs can be captured on."""
    ordinal = torch.cuda.current_device() if torch.cuda.is_available() else 0
    # Without a Hopper GPU, this says why more clearly than PyTorch would.
    open_device(Gpu(ordinal))
    device = torch.device("cuda", ordinal)
    with torch.cuda.stream(torch.cuda.Stream(device)):  # type: ignore[no-untyped-call]
        yield device, torch.cuda.get_device_name(device)


def release_spare_memory(device: torch.device) -> None:
    """Giving memory back is slow, so wait until PyTorch's cache could crowd out the driver."""
    if device.type != "cuda":
        return
    if torch.cuda.memory_reserved() > torch.cuda.get_device_properties(device).total_memory / 2:
        torch.cuda.empty_cache()


class _Trial:
    """One kind of data for one case, with what earlier checks have established."""

    def __init__(self, case: Case, data: Data, device: torch.device) -> None:
        self.inputs = make_inputs(case, data, device)
        self._data = data
        self._reference: list[Band] = []
        self._passed: list[tuple[torch.Tensor, float]] = []

    def check(self, output: Output, *, padding: bool) -> float:
        # Most schedules give the same bytes, guard bands and all, and so need no second look.
        written = all_bytes(output.tensor)
        for known, error_norm in self._passed:
            if torch.equal(known, written):
                return error_norm
        if not self._reference:
            self._reference = list(output.compute_reference(self.inputs, self._data))
        error_norm = output.check(
            self.inputs, self._data, padding=padding, reference=self._reference
        )
        if padding:
            self._passed.append((written, error_norm))
        return error_norm


class Contest:
    """The data of one workload, which contenders share wherever their layouts agree."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._trials: dict[tuple[Case, Data], _Trial] = {}
        self._outputs: dict[Case, torch.Tensor] = {}
        self._rotations: dict[object, list[Inputs]] = {}

    def run(self, contenders: Sequence[Contender]) -> dict[str, Outcome]:
        outcomes, graphs = {}, {}
        for contender in contenders:
            outcome = outcomes[contender.name] = Outcome(estimate_us=contender.estimate_us)
            with recording_failure(contender.name, outcome):
                if contender.name in EPILOGUES:
                    graphs[contender.name] = self._capture(self._fuse(contender))
                    continue
                if not contender.is_peer:
                    outcome.schedule = kernel_of(contender.case).schedule
                outcome.error_norm = self.check(contender)
                graphs[contender.name] = self._capture(contender)
        for name, seconds in take_turns(graphs).items():
            outcomes[name].seconds = seconds
        return outcomes

    def check(self, contender: Contender) -> float:
        """Raises unless the results are right. Returns the error's norm on random data."""
        case = contender.case
        # Peers promise neither exact sums nor untouched padding rows.
        kinds: tuple[Data, ...] = ("random",) if contender.is_peer else ("exact", "random")
        # With `fast_accum`, the check bounds each element and leaves the norm to its caller.
        judged = case.but(fast_accum=True) if contender.norm_bound else case
        for data in kinds:
            trial, output = self._trial(case, data), Output(judged, self._device)
            contender.launch(case, contender.arrange(case, trial.inputs), output.tensor)
            error_norm = trial.check(output, padding=not contender.is_peer)
        if (bound := contender.norm_bound) and error_norm > bound:
            raise CheckError(f"the error's relative norm is {error_norm:.2e}, above {bound:.1e}")
        return error_norm

    def _fuse(self, contender: Contender) -> Contender:
        """Checks the epilogue of its name. Returns a contender that launches with it."""
        call = FusedCall(contender.case, EPILOGUES[contender.name], self._device)
        call.run()
        call.check()
        launch = functools.partial(contender.launch, **call.keywords)
        return dataclasses.replace(contender, launch=launch)

    def _capture(self, contender: Contender) -> Graph:
        case = _layout_of(contender.case)
        key = case, contender.arrange
        if key not in self._rotations:
            inputs = contender.arrange(case, self._trial(case, "random").inputs)
            self._rotations[key] = weight_rotation(inputs)
        if case not in self._outputs:
            self._outputs[case] = Output(case, self._device).tensor
        out = self._outputs[case]
        launch = functools.partial(contender.launch, contender.case)
        return Graph(lambda inputs: launch(inputs, out), self._rotations[key])

    def _trial(self, case: Case, data: Data) -> _Trial:
        key = _layout_of(case), data
        if key not in self._trials:
            self._trials[key] = _Trial(case, data, self._device)
        return self._trials[key]


def _layout_of(case: Case) -> Case:
    """Without the options that change neither the data nor the right result."""
    return case.but(schedule=None, batch_invariant=False, dependent_launch=False)


def seconds_to_load(case: Case, device: torch.device) -> float:
    """The time from level 0 IR to a loaded kernel, with every cache cold."""
    handle = open_device(select_device(Location(device.type, device.index)))
    # The driver keeps what it has assembled on disk, so give it a kernel that it has never seen.
    ir = kernel_of(case).ir.replace("@fp8gemm_", f"@cold_{uuid.uuid4().hex}_")
    start = time.perf_counter()
    capi.load_program(handle, capi.compile_ir(ir, capi.OutputKind.ARTIFACT))
    return time.perf_counter() - start
