"""What the matmuls take as `epilogue`."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Identity:
    """Stores the product as it is."""


@dataclasses.dataclass(frozen=True)
class Alpha:
    """Multiplies the product."""

    alpha: float
