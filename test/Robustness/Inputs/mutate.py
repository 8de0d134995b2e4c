"""Damages a file in many ways. A tool must accept or refuse each copy, and never crash or hang.

    mutate.py FILE [--count N] [--seed N] [--gibibytes N] -- COMMAND...

FILE is .mlir, .json or .npy. In the command, {} stands for the damaged copy. IR gets there only
if `fp8-opt` parses and verifies it. Copies that fail are kept in the current folder.
"""

import argparse
import json
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

TIMEOUT_SECONDS = 60
VERIFY = ["fp8-opt", "--mlir-disable-threading"]
HARMLESS = ("invalid", "refused", "accepted")
INTEGERS = [-1, 0, 1, 2, 3, 7, 8, 64, 127, 128, 129, 256, 1000, 2**31 - 1, 2**31, 2**63 - 1]
TYPES = ["f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f64", "i1", "i8", "i32", "i64", "index"]
# An MLIR token is replaced by another of its kind: one of these, or one from the same file.
TOKENS = {
    r"(?<![\w%#.])(?<!f8E)\d+(?![\w.])|(?<=[<x])(\d+|\?)(?=[x>])": [*map(str, INTEGERS), "?"],
    r"(?<![a-wyz_])(" + "|".join(TYPES) + r")\b": TYPES,
    r"%[\w#]+": None,
    r"[!#][a-z_]+\d*\b(?!\.)": None,
    r"\b(fp8gemm|arith|gpu|linalg|llvm|math|memref|nvgpu|nvvm|scf|tensor|vector)\.[\w.]+": None,
    r"""(?<=[ <{("])[a-z_]+(?=[ ,>})"])""": None,
}


def mutate_mlir(data: bytes, rng: random.Random) -> bytes:
    text = re.sub(r"(?m)^\s*//.*\n", "", data.decode())
    if rng.random() < 0.3:
        lines = text.splitlines(keepends=True)
        at = rng.randrange(len(lines))
        line = lines.pop(at)
        # Dropped, moved or doubled.
        for _ in range(rng.randrange(3)):
            lines.insert(max(0, at + rng.randint(-3, 3)), line)
        return "".join(lines).encode()
    pattern = rng.choice([pattern for pattern in TOKENS if re.search(pattern, text)])
    matches = list(re.finditer(pattern, text))
    at = rng.randrange(len(matches))
    old = matches[at]
    # What stands just before is likely to be in scope, and of the same type.
    others = matches[max(0, at - 8) : at + 1] if rng.random() < 0.7 else matches
    new = rng.choice(TOKENS[pattern] or [m[0] for m in others if m[0] != old[0]] or [""])
    # Changing every copy of a token keeps types consistent, and so gets past the parser.
    if TOKENS[pattern] and rng.random() < 0.4:
        return re.sub(pattern, lambda match: new if match[0] == old[0] else match[0], text).encode()
    return (text[: old.start()] + new + text[old.end() :]).encode()


def list_places(node):
    """Each (container, key) under a JSON value."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from list_places(node[key])


def mutate_json(data: bytes, rng: random.Random) -> bytes:
    if rng.random() < 0.05:
        return mutate_bytes(data, rng, len(data))
    document = json.loads(data)
    part = rng.choice([document, *(document[key] for key in ("arguments", "launches", "problem"))])
    places = list(list_places(part))
    container, key = rng.choice(places)
    values = [other[name] for other, name in places]
    old = container[key]
    if rng.random() < 0.15:
        del container[key]
    elif rng.random() < 0.15:
        container[key] = rng.choice([None, True, 0.5, "", [], {}, -(2**63)])
    elif isinstance(old, bool):
        container[key] = not old
    elif isinstance(old, int) or old is None:
        container[key] = rng.choice(INTEGERS)
    else:
        alike = rng.choice([value for value in values if type(value) is type(old)])
        container[key] = json.loads(json.dumps(alike))
    return json.dumps(document).encode()


def mutate_bytes(data: bytes, rng: random.Random, within: int) -> bytes:
    at = rng.randrange(within)
    new = rng.choice([b"", rng.randbytes(1), str(rng.choice(INTEGERS)).encode(), b",", b"'", b")"])
    return data[:at] + new + (data[at + rng.randint(0, 2) :] if rng.random() < 0.9 else b"")


def mutate_npy(data: bytes, rng: random.Random) -> bytes:
    header = data.index(b"\n") + 1
    if rng.random() < 0.2:
        at = rng.randrange(header, len(data))
        return data[:at] + rng.choice([b"\x7f", b"\x80", b"\xff"]) + data[at + 1 :]
    damaged = mutate_bytes(data, rng, header)
    # Mend the header's length, or most damage would get no further than that.
    length = header - 10 + len(damaged) - len(data)
    if length >= 0 and rng.random() < 0.7:
        return damaged[:8] + length.to_bytes(2, "little") + damaged[10:]
    return damaged


def judge(command: list[str]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return "hangs"
    output = (result.stdout + result.stderr).decode(errors="replace")
    if re.search("LLVM ERROR|Sanitizer|runtime error:", output):
        return "fails:\n" + output
    if result.returncode == 0:
        return "accepted"
    if result.returncode == 1 and re.search("error: |FAILED: ", output):
        return "refused"
    return f"exits with {result.returncode}:\n{output}"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gibibytes", type=int, help="a limit on each command's memory")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if args.gibibytes:
        resource.setrlimit(resource.RLIMIT_DATA, (args.gibibytes << 30,) * 2)
    mutate = {".mlir": mutate_mlir, ".json": mutate_json, ".npy": mutate_npy}[args.file.suffix]

    def attempt(name: str, data: bytes) -> str:
        copy = Path(f"{args.file.stem}-{name}{args.file.suffix}")
        copy.write_bytes(data)
        verdict = judge([*VERIFY, str(copy)]) if copy.suffix == ".mlir" else "accepted"
        if verdict == "accepted":
            verdict = judge([word.replace("{}", str(copy)) for word in args.command])
        elif verdict == "refused":
            verdict = "invalid"
        if verdict in HARMLESS:
            copy.unlink()
        else:
            print(copy, verdict[:2000], flush=True)
        return verdict

    original = args.file.read_bytes()
    if attempt("undamaged", original) != "accepted":
        sys.exit(f"the command does not accept {args.file} itself")
    seeds = range(args.seed, args.seed + args.count)
    verdicts = [attempt(str(seed), mutate(original, random.Random(seed))) for seed in seeds]
    counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in HARMLESS)
    print(f"{args.file.name}: of {args.count}, {counts}")
    if set(verdicts) == {"accepted"}:
        sys.exit("no copy was damaged enough to be refused")
    return 0 if set(verdicts) <= set(HARMLESS) else 1


if __name__ == "__main__":
    sys.exit(main())
