"""The Triton kernels around the baseline's matmuls. Each touches a row once, and no padding.

A *pair* is a token and one of its experts, and `rows` holds each pair's row in the experts' input.
That input is cut into slabs of SLAB rows, each with column-major scales: a slab for each expert in
the masked layout, and otherwise one for all. SLOTS is TOP_K, rounded up to a power of two.
"""

# Triton has no type annotations.
# mypy: disable-error-code="import-untyped, untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def _await_predecessor(DEPENDENT: tl.constexpr) -> None:
    if DEPENDENT:
        tl.extra.cuda.gdc_wait()
        tl.extra.cuda.gdc_launch_dependents()


@triton.jit
def _quantize(blocks: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    # Triton's `/` is approximate, and would break the many ties of BF16 tokens its own way.
    scales = tl.div_rn(tl.maximum(tl.max(tl.abs(blocks), 1), 1e-4), 448.0)
    return (blocks * tl.div_rn(1.0, scales)[:, None]).to(tl.float8e4nv), scales


@triton.jit
def _scale_offset(
    row: tl.tensor, block: tl.tensor, SLAB: tl.constexpr, BLOCKS: tl.constexpr
) -> tl.tensor:
    return (row // SLAB * BLOCKS + block) * SLAB + row % SLAB


@triton.jit
def quantize_rows(
    x: tl.tensor,
    out: tl.tensor,
    out_scales: tl.tensor,
    BLOCKS: tl.constexpr,
    STEP: tl.constexpr,
    SLAB: tl.constexpr,
    DEPENDENT: tl.constexpr,
) -> None:
    """For a linear layer. A program takes STEP blocks, counted through all rows."""
    _await_predecessor(DEPENDENT)
    units = tl.program_id(0) * STEP + tl.arange(0, STEP)
    places = units[:, None] * 128 + tl.arange(0, 128)
    data, scales = _quantize(tl.load(x + places).to(tl.float32))
    tl.store(out + places, data)
    tl.store(out_scales + _scale_offset(units // BLOCKS, units % BLOCKS, SLAB, BLOCKS), scales)


@triton.jit
def rank_pairs(
    ids: tl.tensor,
    ranks: tl.tensor,
    counts: tl.tensor,
    TOKENS: tl.constexpr,
    TOP_K: tl.constexpr,
    SLOTS: tl.constexpr,
    STEP: tl.constexpr,
    DEPENDENT: tl.constexpr,
) -> None:
    """A program counts one expert's pairs and numbers them, in one pass and with no atomics."""
    _await_predecessor(DEPENDENT)
    slots, count = tl.arange(0, SLOTS)[None, :], 0
    for first in range(0, TOKENS, STEP):
        pairs = (first + tl.arange(0, STEP))[:, None] * TOP_K + slots
        mine = tl.load(ids + pairs, mask=slots < TOP_K, other=-1) == tl.program_id(0)
        hits = tl.sum(mine.to(tl.int32), 1)
        tl.store(ranks + pairs, (count + tl.cumsum(hits, 0) - hits)[:, None], mask=mine)
        count += tl.sum(hits)
    tl.store(counts + tl.program_id(0), count)


@triton.jit
def gather_and_quantize(
    x: tl.tensor,
    ids: tl.tensor,
    ranks: tl.tensor,
    counts: tl.tensor,
    rows: tl.tensor,
    ends: tl.tensor,
    out: tl.tensor,
    out_scales: tl.tensor,
    TOKENS: tl.constexpr,
    TOP_K: tl.constexpr,
    SLOTS: tl.constexpr,
    EXPERTS: tl.constexpr,
    BLOCKS: tl.constexpr,
    STEP: tl.constexpr,
    SLAB: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    MASKED: tl.constexpr,
    DEPENDENT: tl.constexpr,
) -> None:
    """A program quantises STEP blocks of a token once, and writes them to each of its rows.

    For the psum layout, one more program writes the row at which each expert ends.
    """
    _await_predecessor(DEPENDENT)
    experts = tl.arange(0, EXPERTS)
    sizes = tl.load(counts + experts)
    spans = tl.cdiv(sizes, ALIGNMENT) * ALIGNMENT
    token, step = tl.program_id(0) // (BLOCKS // STEP), tl.program_id(0) % (BLOCKS // STEP)
    if token < TOKENS:
        blocks = step * STEP + tl.arange(0, STEP)
        columns = blocks[:, None] * 128 + tl.arange(0, 128)
        data, scales = _quantize(tl.load(x + token * BLOCKS * 128 + columns).to(tl.float32))
        pairs = token * TOP_K + tl.arange(0, SLOTS)
        if SLOTS > TOP_K:
            # Slots past the last choice repeat it.
            pairs = tl.minimum(pairs, token * TOP_K + TOP_K - 1)
        chosen = tl.load(ids + pairs)
        if MASKED:
            places = chosen * SLAB
        else:
            places = tl.sum(tl.where(experts < chosen[:, None], spans, 0), 1)
        places += tl.load(ranks + pairs)
        tl.store(rows + pairs, places, mask=step == 0)
        tl.store(out_scales + _scale_offset(places, blocks[:, None], SLAB, BLOCKS), scales[:, None])
        for slot in tl.static_range(TOP_K):
            place = tl.sum(tl.where(tl.arange(0, SLOTS) == slot, places, 0)).to(tl.int64)
            tl.store(out + place * BLOCKS * 128 + columns, data)
    else:
        tl.store(ends + experts, tl.cumsum(spans, 0) - spans + sizes)


@triton.jit
def swiglu_and_quantize(
    x: tl.tensor,
    rows: tl.tensor,
    out: tl.tensor,
    out_scales: tl.tensor,
    BLOCKS: tl.constexpr,
    STEP: tl.constexpr,
    SLAB: tl.constexpr,
    DEPENDENT: tl.constexpr,
) -> None:
    """A program takes STEP blocks, counted through the rows of all pairs."""
    _await_predecessor(DEPENDENT)
    units = tl.program_id(0) * STEP + tl.arange(0, STEP)
    places, blocks = tl.load(rows + units // BLOCKS).to(tl.int64), units % BLOCKS
    gates = x + ((2 * places * BLOCKS + blocks) * 128)[:, None] + tl.arange(0, 128)
    gate, up = tl.load(gates).to(tl.float32), tl.load(gates + BLOCKS * 128).to(tl.float32)
    data, scales = _quantize(gate * tl.sigmoid(gate) * up)
    tl.store(out + ((places * BLOCKS + blocks) * 128)[:, None] + tl.arange(0, 128), data)
    tl.store(out_scales + _scale_offset(places.to(tl.int32), blocks, SLAB, BLOCKS), scales)


@triton.jit
def combine(
    x: tl.tensor,
    rows: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    TOP_K: tl.constexpr,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    DEPENDENT: tl.constexpr,
) -> None:
    """A program sums STEP columns of a token's rows."""
    _await_predecessor(DEPENDENT)
    token = tl.program_id(0) // (WIDTH // STEP)
    columns = tl.program_id(0) % (WIDTH // STEP) * STEP + tl.arange(0, STEP)
    total = tl.zeros([STEP], tl.float32)
    for slot in tl.static_range(TOP_K):
        place = tl.load(rows + token * TOP_K + slot).to(tl.int64)
        total += tl.load(weights + token * TOP_K + slot) * tl.load(x + place * WIDTH + columns)
    tl.store(out + token * WIDTH + columns, total)
