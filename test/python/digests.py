"""Records what a GPU computes for the cases below, so that the emulator can be held to it.

    python test/python/digests.py [--output FILE] [--dump FILE]

Record again, on a Hopper GPU, when a case or the order of a kernel's arithmetic changes.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import torch

from common import E4M3, E5M2, E8M0
from fp8gemm import pack_weights
from fp8gemm._ir.shapes import scale_shape
from fp8gemm.testing import Case, Inputs, Output, grouped_case, precompile, run
from fp8gemm.testing.inputs import allocate_inputs

RECORDED = Path(__file__).with_name("digests.json")
SM_COUNT = 4

SMALL = "tile_m = 64, tile_n = 64, stages = 3"
STORED = "tile_m = 128, tile_n = 128, stages = 2, consumers = 2, store_stages = 2"
PAIRED = "tile_m = 64, tile_n = 64, stages = 4, cluster_n = 2, store_stages = 2"
TALL = "tile_m = 256, tile_n = 128, stages = 3, consumers = 2, cluster_n = 2, store_stages = 2"
WIDE = "tile_m = 128, tile_n = 256, stages = 3, consumers = 2, cluster_m = 2, unroll = 2"
STRADDLING = "tile_m = 64, tile_n = 112, stages = 2"
SWAPPED = "tile_m = 16, tile_n = 128, stages = 4, consumers = 2, swap = true"
SPLIT = "tile_m = 64, tile_n = 96, stages = 3, store_stages = 1, split_k = 3"
CROWDED = "tile_m = 8, tile_n = 64, stages = 4, swap = true, split_k = 8, ctas_per_sm = 2"
TRANSPOSED = "tile_m = 72, tile_n = 128, stages = 3, consumers = 2, swap = true, store_stages = 1"

F32 = {"out_dtype": torch.float32}
FAST = {"a_scaling": "row", "b_scaling": "tensor", "fast_accum": True}
MXFP4 = {"b_format": "mxfp4", "b_scaling": "1x32"}
INT4 = {"b_format": "int4", "b_scale_dtype": torch.bfloat16}
MXFP8 = {"a_scaling": "1x32", "a_scale_dtype": E8M0, "b_scale_dtype": E8M0}
TYPES = {"e4m3": E4M3, "e5m2": E5M2}

# A name that ends in "-wide" draws from every finite value, and "-tiny" from around the
# subnormals. The others draw from eight binades, so that many terms contribute to each sum.
CASES = {
    **{
        f"{a}-{b}-{name}": Case(
            64, 64, k, a_dtype=TYPES[a], b_dtype=TYPES[b], schedule=SMALL, **F32, **options
        )
        for a in TYPES
        for b in TYPES
        for name, k, options in [("promoted-wide", 256, {}), ("fast", 512, FAST)]
    },
    "e4m3-e4m3-tiny": Case(64, 64, 256, schedule=SMALL, **F32),
    "e5m2-e5m2-tiny": Case(64, 64, 256, a_dtype=E5M2, b_dtype=E5M2, schedule=SMALL, **F32),
    "tall": Case(300, 256, 384, schedule=TALL),
    "broad": Case(200, 264, 384, schedule=WIDE),
    "straddling": Case(70, 300, 300, schedule=STRADDLING, **F32),
    "one-row": Case(1, 200, 1368, schedule=SMALL, out_dtype=torch.float16),
    "odd": Case(77, 129, 131, schedule=SMALL, a_scaling="128x128", b_scaling="row"),
    "row-tensor": Case(130, 72, 640, schedule=STORED, a_scaling="row", b_scaling="tensor", **F32),
    "reduce-add": Case(130, 136, 256, schedule=STORED, b_scaling="1x128", accumulate=True, **F32),
    "add-to-bf16": Case(70, 72, 256, schedule=SMALL, accumulate=True),
    "contiguous": grouped_case("contiguous", [130, 0, 37], n=136, k=256, schedule=STORED),
    "masked": grouped_case("masked", [70, 0, 9], n=136, k=256, schedule=PAIRED, zero_padding=True),
    "offsets": grouped_case("offsets", [67, 0, 141], n=72, k=384, schedule=STORED, **F32),
    "aligned": grouped_case(
        "offsets", [5, 70], n=72, k=256, schedule=PAIRED, alignment=128, **FAST
    ),
    "k-grouped": grouped_case(
        "k_grouped", [256, 0, 128], m=100, n=136, schedule=PAIRED, b_scaling="1x128", **F32
    ),
    "swapped": Case(21, 300, 384, schedule=SWAPPED),
    "split": Case(70, 200, 896, schedule=SPLIT, **F32),
    "split-fast": Case(70, 96, 896, schedule=SPLIT, **F32, **FAST),
    "crowded": Case(3, 200, 1368, schedule=CROWDED, **F32),
    "crowded-masked": grouped_case("masked", [3, 0, 11], n=136, k=640, schedule=CROWDED, **F32),
    "swapped-offsets": grouped_case("offsets", [5, 0, 19], n=136, k=256, schedule=SWAPPED, **F32),
    "split-k-grouped": grouped_case(
        "k_grouped", [512, 0, 128], m=70, n=96, schedule=SPLIT, b_scaling="1x128", **F32
    ),
    "mxfp4": Case(21, 200, 416, schedule=SWAPPED, **MXFP4, **F32),
    "mxfp4-wide": Case(21, 200, 256, a_dtype=E5M2, schedule=SWAPPED, **MXFP4, **F32),
    "mxfp4-crowded": Case(3, 200, 1376, schedule=CROWDED, **MXFP4, **F32),
    "mxfp4-transposed": grouped_case(
        "offsets", [5, 0, 90], n=136, k=256, schedule=TRANSPOSED, **MXFP4
    ),
    "int4-128": Case(80, 200, 384, schedule=TRANSPOSED, a_scaling="row", b_scaling="1x128", **INT4),
    "int4-32": Case(21, 131, 416, schedule=SWAPPED, b_scaling="1x32", **INT4, **F32),
    "blocks-1x32": Case(21, 200, 416, schedule=SWAPPED, b_scaling="1x32", **MXFP8, **F32),
    "blocks-32x32": Case(130, 136, 288, schedule=STORED, b_scaling="32x32", **MXFP8, **F32),
    "blocks-64x64": Case(70, 200, 320, schedule=SMALL, b_scaling="64x64", **F32),
}


def compute(name: str, device: torch.device) -> torch.Tensor:
    case = CASES[name]
    # A GPU then loops over tiles as the emulator does. No limit can hold CTAs that share SMs.
    if "ctas_per_sm" not in case.schedule:
        case = case.but(max_sms=SM_COUNT)
    return run(case, make_portable_inputs(name, device), Output(case, device).tensor).cpu()


def to_bytes(out: torch.Tensor) -> np.ndarray:
    return out.contiguous().view(torch.uint8).numpy()


def digest(out: torch.Tensor) -> str:
    return hashlib.sha256(to_bytes(out).tobytes()).hexdigest()


def make_portable_inputs(name: str, device: torch.device) -> Inputs:
    """Made of SHAKE-256 by integer operations alone, so no library's version matters."""
    case = CASES[name]
    inputs = allocate_inputs(case, device)
    tensors = dict(zip(Inputs._fields[:4], inputs, strict=False))
    if case.b_format:
        *rows, k = case.b_shape
        tensors["b"] = torch.empty(*rows, k // 2, dtype=torch.uint8, device=device)
        tensors["b_scales"] = tensors["b"].new_empty(
            scale_shape(case.b_shape, case.b_scaling),
            dtype=E8M0 if case.b_format == "mxfp4" else case.b_scale_dtype,
        )
    for label, tensor in tensors.items():
        stream = hashlib.shake_256(f"{name}/{label}".encode()).digest(4 * tensor.numel())
        words = np.frombuffer(stream, "<u4").reshape(tensor.shape)
        bits = _bits(words, tensor.dtype, name.rpartition("-")[2])
        tensor.copy_(torch.from_numpy(bits).view(tensor.dtype))
    if case.b_format:
        b, b_scales = pack_weights(tensors["b"], tensors["b_scales"], case.b_format)
        return inputs._replace(b=b, b_scales=b_scales)
    return inputs


def _bits(words: np.ndarray, dtype: torch.dtype, spread: str) -> np.ndarray:
    # Any mantissa, from 2**-4 up to 1.
    scales = (123 + (words >> 30)) << 23 | words & 0x7FFFFF
    if dtype == torch.float32:
        return scales.astype(np.int32)
    if dtype == torch.bfloat16:
        return (scales >> 16).astype(np.int16)
    if dtype == E8M0:
        # As many binades as a row of MXFP4 may span.
        return (100 + words % 27 if spread == "wide" else scales >> 23).astype(np.uint8)
    return words.astype(np.uint8) if dtype == torch.uint8 else _fp8_bits(words, dtype, spread)


def _fp8_bits(words: np.ndarray, dtype: torch.dtype, spread: str) -> np.ndarray:
    binade, one, finite = (8, 0x38, 0x7F) if dtype == E4M3 else (4, 0x3C, 0x7C)
    ranges = {"wide": (0, finite), "tiny": (0, 3 * binade)}
    lowest, count = ranges.get(spread, (one - 4 * binade, 8 * binade))
    return (words & 0x80 | (lowest + (words >> 8) % count)).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=RECORDED)
    parser.add_argument("--dump", type=Path, help="an .npz file for the bytes of the outputs")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("digests.py: there is no GPU, and only a GPU's results may be recorded")

    device = torch.device("cuda", 0)
    precompile(CASES.values(), device)
    outputs = {}
    for name in CASES:
        try:
            outputs[name] = compute(name, device)
        except Exception as error:
            print(f"{name}: {error}", file=sys.stderr)
    digests = {name: digest(out) for name, out in outputs.items()}
    record = {"card": torch.cuda.get_device_name(device), "sha256": digests}
    arguments.output.write_text(json.dumps(record, indent=2) + "\n")
    if arguments.dump:
        np.savez_compressed(arguments.dump, **{n: to_bytes(out) for n, out in outputs.items()})
    print(f"Recorded {len(outputs)} of {len(CASES)} cases in {arguments.output}")
    sys.exit(len(outputs) < len(CASES))


if __name__ == "__main__":
    main()
