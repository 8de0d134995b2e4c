"""A plugin of SGLang, which `SGLANG_USE_FP8GEMM=1` turns on. See docs/serving.md."""

from __future__ import annotations

import logging
import os

from fp8gemm.integrations._engines import Engine

SWITCH = "SGLANG_USE_FP8GEMM"
ENGINE = Engine("SGLang", ("1.0",), logging.getLogger(__name__))


def register() -> None:
    """The entry point. SGLang calls it in each of its processes, before it reads its arguments."""
    if os.environ.get(SWITCH) != "1":
        return
    import sglang

    if ENGINE.is_known(sglang.__version__):
        from fp8gemm.integrations.sglang import _hooks

        _hooks.install(ENGINE)
