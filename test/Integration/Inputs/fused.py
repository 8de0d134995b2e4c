"""Runs fused matmuls of one grouping under several schedules, on normal and on exact data.

Usage: fused.py GROUPING
"""

import subprocess
import sys

GROUPING = sys.argv[1]
# The dimension that a tensor has for the groups, if any.
G = "" if GROUPING == "none" else "?x"
G_OF_A = "?x" if GROUPING == "masked" else ""
G_OF_B = "" if GROUPING == "k_grouped" else G
G_OF_D = "?x" if GROUPING in ("masked", "k_grouped") else ""
PADDING = ["zero_padding"] if GROUPING in ("contiguous", "masked") else []
SIZES = {
    "none": "--m 70 --k 384",
    "k_grouped": "--m 20 --group-sizes 384,0,128",
}.get(GROUPING, "--m 200 --k 384 --group-sizes 5,0,66")

# The inputs, the type of D, the attributes and the epilogue.
EVERY_INPUT = (
    {
        "scalar": G + "f32",
        "row": G_OF_D + "?xf16",
        "column": G + "?xf32",
        "element": G_OF_D + "?x?xbf16",
    },
    "bf16",
    PADDING or ["accumulate"],
    """^bb0(%total: f32, %alpha: f32, %weight: f16, %bias: f32, %residual: bf16):
    %zero = arith.constant 0.0 : f32
    %biased = math.fma %total, %alpha, %bias : f32
    %relu = arith.maximumf %biased, %zero : f32
    %w = arith.extf %weight : f16 to f32
    %r = arith.extf %residual : bf16 to f32
    %result = math.fma %relu, %w, %r : f32""",
)
SWIGLU = (
    {"scalar": "f32"},
    "f8E4M3FN",
    ["gated", *PADDING],
    """^bb0(%gate: f32, %up: f32, %limit: f32):
    %one = arith.constant 1.0 : f32
    %clamped = arith.minimumf %gate, %limit : f32
    %negated = arith.negf %clamped : f32
    %exp = math.exp %negated : f32
    %sum = arith.addf %exp, %one : f32
    %silu = arith.divf %clamped, %sum : f32
    %result = arith.mulf %silu, %up : f32""",
)
GATED_F32 = (
    {},
    "f32",
    ["gated"],
    """^bb0(%gate: f32, %up: f32):
    %result = arith.subf %gate, %up : f32""",
)
POWERS_OF_TWO = ({}, "f8E5M2", ["power_of_two"], "^bb0(%result: f32):")

# With an N of 144, the two halves of a gated tile lie differently in their blocks of scales.
CASES = [
    (EVERY_INPUT, 144, "tile_m = 64, tile_n = 128, consumers = 2, store_stages = 1"),
    (EVERY_INPUT, 144, "tile_m = 64, tile_n = 64, split_k = 2"),
    (EVERY_INPUT, 144, "tile_m = 16, tile_n = 64, swap = true, split_k = 2"),
    (SWIGLU, 256, "tile_m = 128, tile_n = 128, consumers = 2, store_stages = 1"),
    (SWIGLU, 144, "tile_m = 16, tile_n = 128, consumers = 2, swap = true"),
    (SWIGLU, 144, "tile_m = 16, tile_n = 128, consumers = 2, swap = true, split_k = 2"),
    (GATED_F32, 144, "tile_m = 64, tile_n = 32, split_k = 2"),
    (POWERS_OF_TWO, 144, "tile_m = 64, tile_n = 128"),
]


def write_function(form, n, schedule):
    inputs, result, attributes, epilogue = form
    types = {
        "a": f"{G_OF_A}?x?xf8E4M3FN",
        "sa": f"{G_OF_A}?x?xf32",
        "b": f"{G_OF_B}{2 * n if 'gated' in attributes else n}x?xf8E4M3FN",
        "sb": f"{G_OF_B}?x?xf32",
        **({"groups": "?xi32"} if G else {}),
        **inputs,
        "d": f"{G_OF_D}?x{n}x{result}",
        **({"sd": f"{G_OF_D}?x?xf32"} if result.startswith("f8") else {}),
    }
    typed = {name: f"%{name} : tensor<{shape}>" for name, shape in types.items()}
    listed = ", ".join(f"{kind} {typed[kind]}" for kind in inputs)
    results = ", ".join(f"tensor<{types[name]}>" for name in ("d", "sd") if name in types)
    return f"""
    func.func @fused({", ".join(typed.values())}) {{
      fp8gemm.{"grouped_matmul" if G else "matmul"}
          a({typed["a"]}) scales<1x128>({typed["sa"]})
          b({typed["b"]}) scales<128x128>({typed["sb"]})
          {f"groups<{GROUPING}>({typed['groups']})" if G else ""}
          {f"ins({listed})" if inputs else ""}
          outs({typed["d"]}) {f"scales({typed['sd']})" if "sd" in typed else ""}
          {{{", ".join(attributes)}, schedule = #fp8gemm.schedule<stages = 2, {schedule}>}}
          epilogue {{ {epilogue}
            fp8gemm.yield %result
          }} -> {results}
      return
    }}"""


def run(command, text):
    done = subprocess.run(command.split(), input=text, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout}")
    return done.stdout


for case in CASES:
    source = write_function(*case)
    print(source, file=sys.stderr, flush=True)
    artifact = run("fp8-compile -", source)
    print(run(f"fp8-run - {SIZES}", artifact), run(f"fp8-run - {SIZES} --exact", artifact))
