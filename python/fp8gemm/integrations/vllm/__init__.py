"""A plugin of vLLM, which `VLLM_USE_FP8GEMM=1` turns on. See docs/serving.md."""

from __future__ import annotations

import logging
import os
from importlib.metadata import version

from fp8gemm.integrations._engines import Engine

SWITCH = "VLLM_USE_FP8GEMM"
# vLLM shows only the messages of its own loggers.
ENGINE = Engine("vLLM", ("0.32",), logging.getLogger("vllm.fp8gemm"))


def register() -> None:
    """The entry point. vLLM calls it in each of its processes, before it builds a model."""
    if os.environ.get(SWITCH) != "1":
        return
    import vllm
    import vllm.envs

    # vLLM hashes its variables into the key of a compiled graph, and passes them to Ray's workers.
    vllm.envs.environment_variables[SWITCH] = lambda: f"fp8gemm {version('fp8gemm')}"
    if not ENGINE.is_known(vllm.__version__):
        return

    from fp8gemm.integrations.vllm import _expert_methods, _linear, _startup

    _linear.install()
    _expert_methods.install()
    _startup.install(ENGINE)
