"""Prints a program that has `count` of something."""

import sys

MATMUL = """fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
    outs(%d : !d)"""


def function(body):
    return f"""!a = memref<64x128xf8E4M3FN>
!s = memref<64x1xf32>
!d = memref<64x64xf32>
func.func @large(%a: !a, %s: !s, %d: !d, %c: i1, %x0: vector<64x64xf32>) {{
{body}
return
}}"""


def chain(op, count, type):
    return "".join(f"%x{i + 1} = {op} %x{i} : {type}\n" for i in range(count))


def epilogue(op, count):
    steps = chain(op, count, "f32").replace("%x", "%y")
    return f"{MATMUL} epilogue {{\n^bb0(%y0: f32):\n{steps}fp8gemm.yield %y{count}\n}}"


def launch(body):
    return f"fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {{\n{body}}}\n"


BODIES = {
    "regions": lambda count: "scf.if %c {\n" * count + "}\n" * count,
    "negations": lambda count: epilogue("arith.negf", count),
    "tanhs": lambda count: epilogue("math.tanh", count),
    "tile-ops": lambda count: launch(chain("arith.negf", count, "vector<64x64xf32>")),
    "matmuls": lambda count: f"{MATMUL}\n" * count,
    "launches": lambda count: launch("") * count,
}

print(function(BODIES[sys.argv[1]](int(sys.argv[2]))))
