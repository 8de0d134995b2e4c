"""What a PyTorch tensor means beyond its memory. This does not import PyTorch."""

from __future__ import annotations

import sys
from typing import Any

from fp8gemm.errors import ArgumentError

DESTINATION_ADVICE = "a plain tensor in its place, and copy the result back"
_SUBCLASS_ADVICE = {
    "AsyncCollectiveTensor": "what its wait() returns",
    "DTensor": "its full_tensor(), or its to_local() to work on this rank's shard alone",
}


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def lacks_memory(value: Any) -> bool:
    try:
        return (
            is_torch_tensor(value) and value.data_ptr() == value.storage_offset() * value.itemsize
        )
    except RuntimeError:
        return True


def check_needs_no_gradient(name: str, tensor: Any) -> None:
    """Autograd would go on differentiating the values that the kernel has replaced."""
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ArgumentError(
            f"{name} requires grad, but no gradient flows through what a kernel writes; "
            f"call under torch.no_grad(), pass {name}.detach(), or use fp8gemm.nn"
        )


def check_is_dense(name: str, tensor: Any, *, is_written: bool = False) -> None:
    if tensor.is_nested:
        kind, advice = "a nested tensor", f"its rows, as torch.cat({name}.unbind())"
    elif tensor.layout != sys.modules["torch"].strided:
        kind, advice = f"a tensor with no strided memory, in {tensor.layout}", f"{name}.to_dense()"
    else:
        return
    raise ArgumentError(f"{name} is {kind}; pass {DESTINATION_ADVICE if is_written else advice}")


def plain_tensor(name: str, tensor: Any, *, is_written: bool = False) -> Any:
    """A tensor with the same values, whose memory holds them."""
    check_is_dense(name, tensor, is_written=is_written)
    kind = type(tensor)
    # Such a subclass decides what each op does, and its address need not lead to any memory.
    is_ours = kind.__module__.startswith("fp8gemm.")
    if (
        kind.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__
        and not is_ours
    ):
        if kind.__name__ == "AsyncCollectiveTensor" and not is_written:
            return plain_tensor(name, tensor.trigger_wait())
        advice = _SUBCLASS_ADVICE.get(kind.__name__, "a plain tensor that holds its values")
        if is_written and kind.__name__ != "AsyncCollectiveTensor":
            advice = DESTINATION_ADVICE
        raise ArgumentError(
            f"{name} is of type {kind.__name__}, whose values a kernel cannot reach; pass {advice}"
        )
    if lacks_memory(tensor) and tensor.numel() and not tensor.is_meta:
        raise ArgumentError(
            f"{name} is a tensor with no memory of its own, as under torch.func or after its "
            "storage was freed; pass a plain one"
        )
    if tensor.is_quantized:
        raise ArgumentError(
            f"{name} is {tensor.dtype}, a quantised tensor; pass {name}.dequantize()"
        )
    if is_written and tensor.is_neg():
        raise ArgumentError(
            f"{name} is a negative view, such as z.conj().imag, which a kernel cannot write; "
            f"pass {DESTINATION_ADVICE}"
        )
    return tensor.resolve_neg()
