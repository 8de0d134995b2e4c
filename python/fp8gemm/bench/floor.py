"""The least time that the hardware allows. Its constants are measured, not from a data sheet."""

from __future__ import annotations

from fp8gemm.bench.workloads import Work

LAUNCH_SECONDS = 1.55e-6
FLOPS = 1550e12
# Bytes per second, by a word of the card's name.
BANDWIDTHS = {"H200": 4.35e12, "H100": 3.0e12}


def bandwidth_of(card: str) -> float | None:
    return next((BANDWIDTHS[word] for word in card.split() if word in BANDWIDTHS), None)


def floor_seconds(workload: Work, card: str) -> float | None:
    """None for a card that has not been measured."""
    bandwidth = bandwidth_of(card)
    return bandwidth and LAUNCH_SECONDS + max(workload.bytes / bandwidth, workload.flops / FLOPS)


def describe_floor(card: str) -> str:
    bandwidth = bandwidth_of(card)
    if bandwidth is None:
        return "The floor of this card has not been measured."
    return (
        f"The floor is {LAUNCH_SECONDS * 1e6:g} us + max(bytes / {bandwidth / 1e12:g} TB/s, "
        f"flops / {FLOPS / 1e12:,.0f} TFLOPS), whose constants are measured."
    )
