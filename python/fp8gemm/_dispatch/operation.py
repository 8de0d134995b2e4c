"""Finds the plan for a call's arguments, and runs it. Every public op goes through here."""

from __future__ import annotations

import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fp8gemm._compile.selection import forget_tables, set_tuning_file
from fp8gemm._dispatch import replay
from fp8gemm._dispatch.plan import Plan, Planner
from fp8gemm._dispatch.rehearsal import current_rehearsal
from fp8gemm._interop.arrays import Array
from fp8gemm._interop.frameworks import Framework, adopt, framework_of
from fp8gemm._interop.layout import TMA_ALIGNMENT, Layout
from fp8gemm._interop.placeholders import Placeholder, Unplaced
from fp8gemm._interop.torch_tensors import is_torch_tensor, lacks_memory, plain_tensor
from fp8gemm._ir.dtypes import dtype_name
from fp8gemm._native.devices import select_device
from fp8gemm.errors import ArgumentError

# Each takes about 10 KB.
_MAX_PLANS = 8192
# A tensor with no memory has its offset for an address. Real ones lie so low too rarely for a
# closer look to cost time. Replay.cpp does the same.
_LOW_ADDRESS = 2**33

_plans: dict[tuple[object, ...], Plan] = {}
_tables: dict[tuple[object, ...], replay.Table] = {}


class Operation:
    """An op, as the names of its tensors and a function that plans a call.

    The planner is called as `planner(plan, options, **layouts)`, and returns the layout of the
    result, or a tuple of them. It runs once for each combination of options, shapes, strides,
    types, devices and alignments, and must depend on nothing else.

    Args:
        optional: The names of those tensors that may be None, as their layouts then are.
        variations: For a planner that sets `Plan.rows`, what may then differ from call to call.
    """

    def __init__(
        self,
        planner: Planner,
        names: Sequence[str],
        optional: Sequence[str] = (),
        variations: Mapping[str, replay.Varies] | None = None,
    ) -> None:
        self._planner = planner
        self._names = (*names, *optional)
        self._optional = frozenset(optional)
        self._variations = bytes(variations.get(x, 0) for x in self._names) if variations else b""

    def __call__(self, options: tuple[object, ...], *arguments: Any) -> Any:
        """`options` is a plain tuple, which is much quicker to build than a named one."""
        try:
            table = _tables.get((self, options))
        except TypeError:
            table = None
        rehearsal = current_rehearsal()
        if table and rehearsal is None:
            result = replay.extension().replay(table, self._variations, arguments)
            if result is not None:
                return result

        try:
            key, tensors, addresses = _read(self, options, arguments)
            plan = _plans.get(key)
        except (AttributeError, TypeError, RuntimeError):
            plan = None
        if plan is None or plan.target != plan.framework.find_target():
            if isinstance(arguments[0], Placeholder):
                return self._plan_ahead(options, arguments)
            plan, arguments = self._find_or_make_plan(options, arguments)
            _, tensors, addresses = _read(self, options, arguments)
        if rehearsal is not None:
            rehearsal.plans.append(plan)
            # A graph outlives the rehearsal, and so must hold the kernels.
            if not plan.framework.is_capturing():
                return rehearsal.stand_in_for(plan, tensors)
        result = plan.run(tensors, addresses)
        if plan.offered != (device := select_device(plan.location)):
            plan.offered = device
            if is_torch_tensor(arguments[0]) and replay.extension():
                table = _tables.setdefault((self, options), {})
                replay.add(table, plan, self._variations, arguments)
        return result

    def _find_or_make_plan(
        self, options: tuple[object, ...], arguments: Sequence[Any]
    ) -> tuple[Plan, tuple[Any, ...]]:
        """The slow path, which checks the arguments. It also returns them, as `adopt` does."""
        given = {
            name: adopt(name, value)
            for name, value in zip(self._names, arguments, strict=True)
            if value is not None or name not in self._optional
        }
        _check_hashable(options)
        adopted = tuple(given.get(name) for name in self._names)
        key, _, _ = _read(self, options, adopted)
        arrays = {name: x for name, x in given.items() if isinstance(x, Array)}
        # The quick lookup leaves these out, and so never finds a plan for arrays.
        key += tuple((x._memory.writable, x._follows_cupy) for x in arrays.values())
        plan = _plans.get(key)
        if plan and plan.target != (target := plan.framework.find_target()):
            key += (target,)
            plan = _plans.get(key)
        if plan is None:
            read_only = {name for name, x in arrays.items() if not x._memory.writable}
            plan = self._plan(options, given, framework_of(given), read_only)
            if len(_plans) >= _MAX_PLANS:
                _forget_plans()
            _plans[key] = plan
        # `adopt` cannot tell which arguments of a compiled function are written.
        originals = dict(zip(self._names, arguments, strict=True))
        for name in (plan.inputs[slot].name for slot in plan.written):
            if is_torch_tensor(originals[name]):
                plain_tensor(name, originals[name], is_written=True)
        return plan, adopted

    def _plan_ahead(self, options: tuple[object, ...], arguments: Sequence[Any]) -> Plan:
        """A call on placeholders returns its plan, for another compiler to carry out."""
        _check_hashable(options)
        given = {name: x for name, x in zip(self._names, arguments, strict=True) if x is not None}
        for name, x in zip(self._names, arguments, strict=True):
            if not isinstance(x, Placeholder) and (name in given or name not in self._optional):
                raise ArgumentError(f"{name} is of type {type(x).__name__}; pass an array")
        return self._plan(options, given, Unplaced(list(given.values())), set())

    def _plan(
        self,
        options: tuple[object, ...],
        given: dict[str, Any],
        framework: Framework,
        read_only: set[str],
    ) -> Plan:
        layouts: dict[str, Layout] = {}
        for slot, (name, x) in enumerate(given.items()):
            dtype, misalignment = dtype_name(x.dtype), x.data_ptr() % TMA_ALIGNMENT
            layouts[name] = Layout(name, tuple(x.shape), x.stride(), dtype, misalignment, slot)
        plan = Plan(framework, list(layouts.values()), read_only)
        options = tuple(map(_plain, options))
        plan.results = self._planner(plan, options, **dict.fromkeys(self._names) | layouts)
        return plan


def _read(
    operation: Operation, options: object, arguments: Sequence[Any]
) -> tuple[tuple[object, ...], list[Any], list[int]]:
    """All that a plan depends on, then the tensors that were given, and their addresses."""
    key: list[object] = [operation, options]
    tensors, addresses = [], []
    for x in arguments:
        if x is None:
            key.append(None)
        else:
            address = x.data_ptr()
            # No plan is made for a subclass that `adopt` unwraps or refuses, so it finds none.
            misalignment = address % TMA_ALIGNMENT
            key += type(x), x.shape, x.stride(), x.dtype, x.device, x.is_neg(), misalignment
            if address < _LOW_ADDRESS and lacks_memory(x):
                key.append("no memory")
            tensors.append(x)
            addresses.append(address)
    return tuple(key), tensors, addresses


def _check_hashable(options: tuple[object, ...]) -> None:
    for value in options:
        # A tensor hashes by identity, so a later change of its value would go unseen.
        if type(value).__hash__ is None or is_torch_tensor(value):
            raise ArgumentError(
                f"a keyword is the {type(value).__name__} {value!r}, but must be a plain value; "
                "pass a bool, a number or a name"
            )


def _plain(option: object) -> object:
    """NumPy's integers as Python's, whose plans they share."""
    if isinstance(option, numbers.Integral) and not isinstance(option, int):
        return int(option)
    return option


def use_tuning_file(path: str | os.PathLike[str] | None) -> None:
    """Has later calls take tuned schedules from `path`, or from no file if it is None.

    Until this is called, `default_tuning_file()` is used if it exists.
    """
    set_tuning_file(None if path is None else Path(path).absolute())
    forget_choices()


def forget_choices() -> None:
    """Makes later calls choose their schedules anew. Kernels stay compiled."""
    forget_tables()
    _forget_plans()


def _forget_plans() -> None:
    _plans.clear()
    _tables.clear()


# A child cannot use its parent's GPU, which opening the device again will tell it.
os.register_at_fork(after_in_child=_forget_plans)
