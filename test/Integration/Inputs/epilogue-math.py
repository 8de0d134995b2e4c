"""Holds each op, as an epilogue computes it, to the accuracy that docs/tools.md states."""

import subprocess
import sys

FUNCTION = """
!a = tensor<32x128xf8E4M3FN>
!s = tensor<32x1xf32>
!d = tensor<32x32xf32>
func.func @f(%a: !a, %sa: !s, %b: !a, %sb: !s, %e: !d, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !s) b(%b : !a) scales<1x128>(%sb : !s)
      ins(element %e : !d) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 8, stages = 2>} epilogue {
  ^bb0(%x: f32, %y: f32):
    BODY
    fp8gemm.yield %r
  } -> !d
  return %0 : !d
}"""
UNARY = """absf floor ceil trunc round roundeven sqrt rsqrt exp exp2 expm1 log log2 log1p
    tanh erf erfc"""
BINARY = "arith.divf arith.maxnumf arith.minnumf arith.maximumf arith.minimumf math.copysign"
BODIES = [
    *(f"%r = math.{op} %x : f32" for op in UNARY.split()),
    *(f"%r = {op} %x, %y : f32" for op in BINARY.split()),
    *(f"%r = math.{op} %x fastmath<afn> : f32" for op in ("exp", "tanh", "erf")),
    # A factor goes into the polynomial, which must keep its sign even where squares overflow.
    *(
        f"%c = arith.constant {factor} : f32  %z = arith.mulf %x, %c : f32"
        "  %r = math.erf %z fastmath<afn> : f32"
        for factor in ("0.01", "0.125", "200.0", "-0.125", "1.0e25")
    ),
    "%r = arith.divf %x, %y fastmath<afn> : f32",
    "%p = math.absf %y : f32  %n = arith.negf %p : f32  %r = math.clampf %x to [%n, %p] : f32",
    "%i = arith.constant 3 : i32  %r = math.fpowi %x, %i : f32, i32",
    *(f"%c = arith.constant {c} : f32  %r = math.powf %x, %c : f32" for c in (0.5, -0.5, 2.0, 3.0)),
    "%c = arith.constant 2.0 : f32  %r = math.powf %c, %x : f32",
    "%i = arith.fptosi %x : f32 to i32  %r = arith.sitofp %i : i32 to f32",
    "%c = arith.cmpf ult, %x, %y : f32  %r = arith.uitofp %c : i1 to f32",
    "%l = math.log %x : f32  %c = math.isnan %l : f32  %r = arith.select %c, %y, %l : f32",
    "%h = arith.truncf %x : f32 to bf16  %s = arith.mulf %h, %h : bf16"
    "  %r = arith.extf %s : bf16 to f32",
]

failures = 0
for body in BODIES:
    source = FUNCTION.replace("BODY", body)
    done = subprocess.run(["fp8-run", "-", "--exact"], input=source, capture_output=True, text=True)
    if done.returncode != 0:
        failures += 1
        print(body, done.stdout, done.stderr, sep="\n")
sys.exit(failures)
