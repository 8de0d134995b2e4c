"""How a test program states its arguments, and what is expected of its compilation."""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

# The size that is dynamic in one of a program's two exports.
M = "M"
N, K, GROUPS, BLOCK = 384, 256, 3, 128
N_BLOCKS, K_BLOCKS = N // BLOCK, K // BLOCK
E4M3_MAX = 448.0


class Argument(NamedTuple):
    shape: tuple[int | str, ...]
    # It takes a generator and a shape.
    draw: Callable[..., np.ndarray]


class Program(NamedTuple):
    function: Callable
    arguments: tuple[Argument, ...]
    # The most kernels that it may take.
    launches: int
    # Whether it rounds where the kernels do not.
    ignore_rounding: bool
    # How many of the last arguments are exported as constants.
    constants: int
    # If it cannot be compiled, what the diagnostic says.
    refusal: str | None

    @property
    def has_rows(self):
        return any(M in argument.shape for argument in self.arguments)

    def draw(self, rows):
        """Arguments that have no rows get the same values every time."""
        return [
            np.asarray(draw(np.random.default_rng(i), [rows if n == M else n for n in shape]))
            for i, (shape, draw) in enumerate(self.arguments)
        ]


class Programs(dict):
    def add(self, *arguments, launches=1, ignore_rounding=False, constants=0, refusal=None):
        def decorate(function):
            expectations = launches, ignore_rounding, constants, refusal
            self[function.__name__] = Program(function, arguments, *expectations)
            return function

        return decorate


def normal(*shape, dtype=ml_dtypes.bfloat16):
    return Argument(shape, lambda random, shape: random.standard_normal(shape).astype(dtype))


def fp8(*shape):
    return normal(*shape, dtype=ml_dtypes.float8_e4m3fn)


def f32(*shape):
    return normal(*shape, dtype=np.float32)


def scales(*shape, dtype=np.float32):
    """They differ enough that a misplaced one shows, and keep a product near 1."""
    return Argument(shape, lambda random, shape: random.uniform(0.05, 0.4, shape).astype(dtype))


def given(values):
    return Argument(values.shape, lambda *_: values)


def block_weight(n=N, k=K):
    return fp8(n, k), scales(-(-n // BLOCK), k // BLOCK)


BLOCK_SCALED = fp8(M, K), scales(M, K_BLOCKS), *block_weight()
ROW_SCALED = fp8(M, K), scales(M, 1), fp8(N, K), scales(N, 1)
TENSOR_SCALED = fp8(M, K), scales(), fp8(N, K), scales()
MLP = normal(M, K), *block_weight(), *block_weight(), *block_weight(K, N)
