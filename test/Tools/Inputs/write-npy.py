"""Writes inputs for examples/moe.mlir and for quantisations, without NumPy, into a folder."""

import math
import struct
import sys
from pathlib import Path


def write(name, dtype, shape, data):
    header = f"{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    prefix = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header))
    Path(sys.argv[1], f"{name}.npy").write_bytes(prefix + header + data)


def fill(name, shape, value):
    write(name, "<f4", shape, struct.pack("<f", value) * math.prod(shape))


write("a", "|u1", (3, 512), b"\x38" * 3 * 512)  # 1.0 in E4M3
fill("a_scales", (3, 4), 0.5)
fill("b", (4, 256, 512), 2.0)
fill("b_scales", (4, 2, 4), 0.25)
write("ends", "<i4", (4,), struct.pack("<4i", 1, 1, 3, 3))
write("nonsense", "<i4", (4,), struct.pack("<4i", 2, 1, 3, 3))
write("repeats", "<i4", (1, 3), struct.pack("<3i", 1, 0, 1))

fill("ones", (3, 4), 1.0)
fill("large", (3, 512), 1000.0)
fill("tiny", (3, 512), 1e-5)
write("half_tiny", "<f4", (3, 512), struct.pack("<2f", 1, 1e-5) * 3 * 256)
write("one_infinite", "<f4", (3, 4), struct.pack("<12f", math.inf, *[1] * 11))
fill("subnormal", (3, 4), 2e-45)
fill("huge", (3, 4), 1e38)
fill("infinite", (3, 4), math.inf)
fill("x", (2, 1024), math.inf)
write("half_bits", "<u2", (2, 1024), b"\x00\x3c" * 2 * 1024)
write("nan_bits", "|u1", (3, 512), b"\x7f" * 3 * 512)
write("one_nan", "|u1", (3, 512), b"\x7f" + b"\x38" * (3 * 512 - 1))
