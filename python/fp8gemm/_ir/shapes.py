"""The shape rules of scalings and of groupings, each in one table, and the limits on sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

# fmt: off
Scaling = Literal[
    "1x128", "128x128", "row", "tensor", "64x128", "32x128",
    "128x64", "64x64", "32x64", "1x64",
    "128x32", "64x32", "32x32", "1x32",
]
# fmt: on
Grouping = Literal["contiguous", "masked", "offsets", "k_grouped", "k_flat"]
# None is a single matmul. "batched" is what `matmul` does with two stacks of matrices.
AnyGrouping = Grouping | Literal["batched"] | None
Shape = tuple[int, ...]
# None is a size known only at run time.
_Size = TypeVar("_Size", bound=int | None)

SCALE_BLOCK_HEIGHT = 128
SCALE_BLOCK_WIDTH = 128
# A contiguous group starts on a multiple of so many rows, and a K group of so many columns.
CONTIGUOUS_ALIGNMENT = 128
K_GROUP_ALIGNMENT = 128
MAX_ALIGNMENT = 2**16
MAX_GROUPS = 1024
MAX_BATCH = 2**20
MAX_SIZE = 2**30
# The least that a block's largest magnitude counts as.
MIN_AMAX = 1e-30

# The rows and columns that one scale covers; None is all of them. Scales that fit several of these
# are taken for the first, so that a single row does not get a kernel of its own.
SCALE_BLOCKS: dict[Scaling, tuple[int | None, int | None]] = {
    "1x128": (1, SCALE_BLOCK_WIDTH),
    "row": (1, None),
    "tensor": (None, None),
    "128x128": (SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH),
    "64x128": (64, 128),
    "32x128": (32, 128),
    "128x64": (128, 64),
    "64x64": (64, 64),
    "32x64": (32, 64),
    "1x64": (1, 64),
    "128x32": (128, 32),
    "64x32": (64, 32),
    "32x32": (32, 32),
    "1x32": (1, 32),
}
# The scalings of a layer's weight, and of a matmul's FP8 result.
WEIGHT_SCALING: Scaling = "128x128"
OUTPUT_SCALING: Scaling = "1x128"
OUTPUT_SCALE_WIDTH = 128


class GroupingRule(NamedTuple):
    """The dimensions of each tensor of a matmul, and what its groups allow."""

    a: str
    b: str
    out: str
    groups: str = ""
    # The dimension in which the groups lie end to end, if any.
    along: Literal["M", "K"] | None = None
    # Whether rows of the result can belong to no group.
    has_padding: bool = False
    takes_alignment: bool = False


GROUPINGS: dict[AnyGrouping, GroupingRule] = {
    None: GroupingRule("M, K", "N, K", "M, N"),
    "contiguous": GroupingRule("M, K", "G, N, K", "M, N", "M", "M", has_padding=True),
    "masked": GroupingRule("G, max_m, K", "G, N, K", "G, max_m, N", "G", has_padding=True),
    "offsets": GroupingRule("M, K", "G, N, K", "M, N", "G", "M", True, takes_alignment=True),
    "k_grouped": GroupingRule("M, K", "N, K", "G, M, N", "G", "K"),
    "k_flat": GroupingRule("M, K", "N, K", "G, M, N", "G", "K"),
    "batched": GroupingRule("G, M, K", "G, N, K", "G, M, N"),
}


def shape_of(dimensions: str, g: int, m: _Size, n: int, k: _Size) -> tuple[_Size | int, ...]:
    """`dimensions` is a field of a `GroupingRule`."""
    sizes: dict[str, _Size | int] = {"G": g, "M": m, "max_m": m, "N": n, "K": k}
    return tuple(sizes[name] for name in dimensions.split(", "))


def scale_shape(shape: tuple[_Size, ...], scaling: Scaling) -> tuple[_Size | int, ...]:
    """The shape of the scales of an operand."""

    def count(size: _Size, block: int | None) -> _Size | int:
        if block is None:
            return 1
        return size if size is None else ceil_div(size, block)

    return (*shape[:-2], *map(count, shape[-2:], SCALE_BLOCKS[scaling]))


def is_narrow(scaling: Scaling) -> bool:
    """Whether the kernel must promote several times in each block of K."""
    return (SCALE_BLOCKS[scaling][1] or SCALE_BLOCK_WIDTH) < SCALE_BLOCK_WIDTH


def accepted_scale_shapes(shape: Shape, scaling: Scaling) -> list[Shape]:
    """The full shape of the scales, and the shorter ones of a scaling that spans whole rows."""
    (height, width), full = SCALE_BLOCKS[scaling], scale_shape(shape, scaling)
    if width:
        return [full]
    return (
        [full, full[:-1]]
        if height
        else [full, full[:-2], (1, 1, 1)[: len(shape)], (1, 1), (1,), ()]
    )


def could_be_halves(n: int) -> bool:
    """Of gate and up, where nothing else says so. Narrow shards are multiples of 8."""
    return n % (2 if n > 256 else 16) == 0


def could_be_transposed_rows(shape: Sequence[int], scales: Sequence[int]) -> bool:
    """[1, N] may be one row of blocks, or row scales as `torch._scaled_mm` takes B's."""
    return shape[-2] > 1 and tuple(scales) == (*shape[:-2], 1, shape[-2])


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def round_up(x: int, multiple: int) -> int:
    return ceil_div(x, multiple) * multiple
