"""Runs each public function of a file on the CPU after two pipelines, and compares the bits.

    compare.py FILE --plugin ... --libraries ... FIRST_PIPELINE SECOND_PIPELINE

Floats are small integers times powers of two, so that sums are exact in any order. Attributes of
an argument say more:

    data.sizes = [70, 256]    its dynamic sizes, in place of the function's `data.size`
    data.most = 100           the largest of those integers
    data.any = 1              if it is i32, any bits
    data.values = [3, 0, 5]   its values
    data.runs = [0, 100, -1, 28]   or those as pairs of a value and a count
"""

import argparse
import math
import random
import re
import subprocess
import sys

TO_LLVM = (
    "fp8gemm-lower-to-host,convert-linalg-to-loops,fp8gemm-expand-fp8-casts,"
    "expand-strided-metadata,lower-affine,arith-expand{include-bf16},convert-scf-to-cf,"
    "convert-to-llvm,reconcile-unrealized-casts"
)
TENSOR = r"tensor<((?:[\d?]+x)*)(\w+)>"


def run(command, text):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def get_numbers(attributes, name):
    found = re.search(rf"data\.{name} = (\[.*?\]|\d+)", attributes)
    return [int(number) for number in re.findall(r"-?\d+", found[1])] if found else []


def make_values(count, element, attributes):
    runs = get_numbers(attributes, "runs")
    given = get_numbers(attributes, "values") or [
        value for value, length in zip(runs[::2], runs[1::2], strict=True) for _ in range(length)
    ]
    if get_numbers(attributes, "any"):
        return [random.randrange(-(2**31), 2**31) for _ in range(count)]
    if element == "f8E8M0FNU":
        return [2.0 ** random.randint(-2, 1) for _ in range(count)]
    if element.startswith("i"):
        return given
    if element.startswith("f8"):
        return [float(random.randint(-4, 4)) for _ in range(count)]
    (most,) = get_numbers(attributes, "most") or [3]
    return [
        random.randint(1, most) * random.choice((1.0, -0.5, 0.25, -0.125)) for _ in range(count)
    ]


def define_argument(name, sizes, element, attributes, size):
    dynamic = iter(get_numbers(attributes, "sizes") or size * 3)
    shape = [next(dynamic) if part == "?" else int(part) for part in sizes.split("x")[:-1]]
    values = make_values(math.prod(shape), element, attributes)
    for inner in reversed(shape[1:] if values else []):
        values = [values[start : start + inner] for start in range(0, len(values), inner)]
    static = f"tensor<{''.join(f'{part}x' for part in shape)}{element}>"
    return f"""
      {name}_0 = arith.constant dense<{values or "" if shape else values[0]}> : {static}
      {name} = tensor.cast {name}_0 : {static} to tensor<{sizes}{element}>"""


def print_result(name, value, sizes, element):
    """Prints its bits as f32. Adding zero and the maximum leave one zero and one NaN."""
    if element == "i32":
        steps = "%bits = arith.bitcast %x : i32 to i32"
    elif element == "f8E8M0FNU":
        steps = """%byte = arith.bitcast %x : f8E8M0FNU to i8
          %bits = arith.extui %byte : i8 to i32"""
    else:
        steps = f"""%wide = arith.{"bitcast" if element == "f32" else "extf"} %x : {element} to f32
          %zero = arith.constant 0.0 : f32
          %nan = arith.constant 0x7fc00000 : f32
          %sum = arith.addf %wide, %zero : f32
          %is_nan = arith.cmpf uno, %sum, %sum : f32
          %plain = arith.select %is_nan, %nan, %sum : f32
          %bits = arith.bitcast %plain : f32 to i32"""
    axes = [axis for axis, size in enumerate(sizes.split("x")) if size == "?"]
    given, printed = f"tensor<{sizes}{element}>", f"tensor<{sizes}i32>"
    dimensions = "".join(
        f"""
      {name}_c{axis} = arith.constant {axis} : index
      {name}_d{axis} = tensor.dim {value}, {name}_c{axis} : {given}"""
        for axis in axes
    )
    return f"""{dimensions}
      {name}_0 = tensor.empty({", ".join(f"{name}_d{axis}" for axis in axes)}) : {printed}
      {name}_1 = linalg.map ins({value} : {given}) outs({name}_0 : {printed})
          (%x: {element}, %_: i32) {{
          {steps}
          linalg.yield %bits : i32
      }}
      {name} = tensor.cast {name}_1 : {printed} to tensor<*xi32>
      call @printMemrefI32({name}) : (tensor<*xi32>) -> ()"""


def make_main(module):
    """The text of a function that calls all the others, and a label for each result."""
    body, labels = "", []
    for name, arguments, rest in re.findall(r"func\.func @(\w+)\((.*?)\) -> (.*)", module):
        size = get_numbers(rest, "size")
        parsed = re.findall(TENSOR + r"( \{.*?\})?", arguments)
        names = [f"%{name}_{position}" for position in range(len(parsed))]
        for argument, parts in zip(names, parsed, strict=True):
            body += define_argument(argument, *parts, size)
        results = re.findall(TENSOR, rest)
        inputs, outputs = (
            ", ".join(f"tensor<{parts[0]}{parts[1]}>" for parts in types)
            for types in (parsed, results)
        )
        body += f"""
      %{name}:{len(results)} = call @{name}({", ".join(names)}) : ({inputs}) -> ({outputs})"""
        for position, parts in enumerate(results):
            body += print_result(f"%{name}_out{position}", f"%{name}#{position}", *parts)
            labels.append(f"{name}#{position}")
    main = f"""
    func.func private @printMemrefI32(tensor<*xi32> {{bufferization.access = "read"}})
    func.func @main() {{{body}
      return
    }}"""
    return main, labels


def main():
    parser = argparse.ArgumentParser()
    for name in ("file", "first", "second", "--plugin", "--libraries"):
        parser.add_argument(name)
    options = parser.parse_args()
    random.seed(0)

    def optimize(text, passes):
        plugin = f"--load-dialect-plugin={options.plugin}"
        return run(["mlir-opt", plugin, f"--pass-pipeline=builtin.module({passes})"], text)

    with open(options.file) as file:
        source = file.read()
    driver, labels = make_main(optimize(source, ""))
    outputs, shapes = [], []
    for passes in (options.first, options.second):
        functions = optimize(source, passes).strip().removesuffix("}")
        runner = ["mlir-runner", "--entry-point-result=void", f"--shared-libs={options.libraries}"]
        printed = run(runner, optimize(functions + driver + "}", TO_LLVM))
        shapes.append(re.findall(r"sizes = (\[.*?\])", printed))
        outputs.append(
            [re.findall(r"-?\d+", part) for part in re.split(r".*data =.*", printed)[1:]]
        )

    wrong = shapes[0] != shapes[1]
    print("shapes:", *shapes, sep="\n")
    for label, first, second in zip(labels, *outputs, strict=True):
        differing = sum(left != right for left, right in zip(first, second, strict=True))
        print(f"{label}: {differing} of {len(first)} differ, {len(set(first))} distinct")
        # A result of one value throughout would agree for no good reason.
        wrong += differing or len(set(first)) == 1
    return 1 if wrong or not labels else 0


if __name__ == "__main__":
    sys.exit(main())
