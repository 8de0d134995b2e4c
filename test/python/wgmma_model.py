"""Hopper's FP8 tensor core, bit for bit, after MMA-Sim (arXiv 2511.10909)."""

import numpy as np
import torch

INSTRUCTION_K = 32
FRACTION_BITS = 13
# Zeros take no part in choosing the common exponent.
NO_EXPONENT = -500


def chained_dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`a @ b.T` in FP32, as one chain of instructions with no promotion sums it."""
    (a_values, a_exponents), (b_values, b_exponents) = _decode(a), _decode(b)
    total = np.zeros((len(a), len(b)))
    for start in range(0, a.shape[1], INSTRUCTION_K):
        step = slice(start, start + INSTRUCTION_K)
        products = a_values[:, None, step] * b_values[None, :, step]
        exponents = a_exponents[:, None, step] + b_exponents[None, :, step]
        common = np.maximum(exponents.max(-1), _exponent(total))
        total = _truncate(products, common[..., None]).sum(-1) + _truncate(total, common)
        total = _truncate(total, _exponent(total))
    return torch.from_numpy(total).float()


def _decode(operand: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    values = operand.cpu().double().numpy()
    smallest = _exponent(np.float64(torch.finfo(operand.dtype).smallest_normal))
    return values, np.where(values == 0, NO_EXPONENT, np.maximum(_exponent(values), smallest))


def _exponent(values: np.ndarray) -> np.ndarray:
    return np.where(values == 0, NO_EXPONENT, np.frexp(values)[1] - 1)


def _truncate(values: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    quantum = np.ldexp(1.0, exponent - FRACTION_BITS)
    return np.trunc(values / quantum) * quantum
