"""Prints a function that squares a tensor again and again."""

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
else:
    print(function("private @f0", SQUARE, 1))
    for i in range(count):
        name = f"private @f{i + 1}" if i + 1 < count else "@nested"
        print(function(name, f"call @f{i}(%x{{0}}) : (!t) -> !t", 2))
