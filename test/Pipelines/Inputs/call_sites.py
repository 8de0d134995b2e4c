"""Prints a module whose location is a chain of so many call sites."""

import sys

count = int(sys.argv[1])
print('#l0 = loc("callee")')
for i in range(count):
    print(f'#l{i + 1} = loc(callsite(#l{i} at "caller"))')
print(f"module {{}} loc(#l{count})")
