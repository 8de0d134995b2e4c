"""The op `route`, with which an expert layer sorts its choices, against a stable sort."""

import pytest
import torch

from fp8gemm._dispatch.operation import Operation
from fp8gemm._ops.memory_bound import Clause, Op, launch_ops


def plan_route(plan, options, ids, order):
    experts, first = options
    rows = plan.allocate("rows", ids.shape, "int32")
    ends = plan.allocate("ends", (experts,), "int32")
    clauses = [
        Clause("ids", "ids", ids, static_width=True),
        Clause("outs", "rows", rows, static_width=True),
        Clause("ends", "ends", ends, static_width=True),
        Clause("order", "order", order),
    ]
    launch_ops(plan, Op("route", clauses, [f"first_expert = {first}"]))
    return rows, ends


ROUTE = Operation(plan_route, ["ids", "order"])


@pytest.mark.parametrize(
    ("tokens", "choices", "experts"),
    [
        (0, 8, 2),
        (37, 1, 1),
        (300, 6, 5),
        (2100, 8, 3),
        (90, 10, 300),
        pytest.param(4096, 8, 128, marks=pytest.mark.gpu),
        pytest.param(70001, 32, 1024, marks=pytest.mark.gpu),
    ],
)
def test_routing_is_a_stable_sort(device, tokens, choices, experts):
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(-1, experts + 4, (tokens, choices), generator=generator).int().to(device)
    order = torch.full_like(ids.flatten(), -7)
    rows, ends = ROUTE((experts, 2), ids, order)

    local = ids.flatten().long() - 2
    local[(local < 0) | (local >= experts)] = experts
    keys, choices_in_order = local.sort(stable=True)
    places = choices_in_order.argsort()
    assert torch.equal(rows.flatten(), places.masked_fill(local == experts, -1).int())
    assert torch.equal(ends, local.bincount(minlength=experts + 1).cumsum(0)[:-1].int())
    assert torch.equal(order, choices_in_order.masked_fill(keys == experts, -7).int())
