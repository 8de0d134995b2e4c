"""Prints a function that applies one op to a tensor again and again."""

import sys

SQUARE = "linalg.square ins(%x{0} : !t) outs(%empty : !t) -> !t"


def function(name, step, count):
    steps = "".join(f"%x{i + 1} = {step.format(i)}\n" for i in range(count))
    return (
        f"func.func {name}(%x0: !t) -> !t {{\n%empty = tensor.empty() : !t\n"
        f"{steps}return %x{count} : !t\n}}"
    )


kind, count = sys.argv[1], int(sys.argv[2])
print("!t = tensor<64xf32>")
if kind == "flat":
    print(function("@flat", SQUARE, count))
elif kind == "concat":
    pieces, types = (", ".join([x] * count) for x in ("%x", "!t"))
    print(
        f"func.func @concat(%x: !t) -> tensor<?xf32> {{\n"
        f"%all = tensor.concat dim(0) {pieces} : ({types}) -> tensor<?xf32>\n"
        "return %all : tensor<?xf32>\n}"
    )
elif kind == "body":
    body = "".join(f"%v{i + 1} = math.tanh %v{i} : f32\n" for i in range(count))
    step = (
        "linalg.map ins(%x0 : !t) outs(%empty : !t) (%v0: f32, %unused: f32) "
        f"{{{{\n{body}linalg.yield %v{count} : f32\n}}}}"
    )
    print(function("@body", step, 1))
else:
    print(function("private @f0", SQUARE, 1))
    for i in range(count):
        name = f"private @f{i + 1}" if i + 1 < count else "@nested"
        print(function(name, f"call @f{i}(%x{{0}}) : (!t) -> !t", 2))
