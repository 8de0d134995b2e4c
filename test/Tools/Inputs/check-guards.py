"""check-guards.py TABLE ARTIFACT: for each M, just the launch that the table names is made."""

import json
import operator
import sys
from pathlib import Path


def evaluate(expression, m):
    if isinstance(expression, int):
        return expression
    if expression == ["size", 0, 0]:
        return m
    name, *operands = expression
    values = [evaluate(operand, m) for operand in operands]
    if name == "select":
        return values[1] if values[0] else values[2]
    return getattr(operator, f"__{name}__")(*values)


table, artifact = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
assert 1 < len(artifact["launches"]) <= 12
previous = -1
for entry in table:
    first, last = entry["m"]
    assert first == previous + 1
    for m in (first, last):
        made = [launch for launch in artifact["launches"] if evaluate(launch["when"], m)]
        assert [launch["schedule"] for launch in made] == [entry["schedule"]], m
    previous = last
assert previous == 2**30
