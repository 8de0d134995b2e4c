"""What needs PyTorch itself: tracing, custom ops, and quantisation on any device."""

from typing import Any

# The functions that `tracing.traceable` has wrapped. `custom_ops` makes an op of each.
TRACEABLE: list[Any] = []
