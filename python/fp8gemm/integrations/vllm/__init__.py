"""A plugin of vLLM, which `VLLM_USE_FP8GEMM=1` turns on. See docs/serving.md."""

from __future__ import annotations

import logging
import os
from importlib.metadata import version

SWITCH = "VLLM_USE_FP8GEMM"
# vLLM has no public way to put a kernel first, and its private ones change between releases.
KNOWN_RELEASES = ("0.32",)

# vLLM shows only the messages of its own loggers.
logger = logging.getLogger("vllm.fp8gemm")


def register() -> None:
    """The entry point. vLLM calls it in each of its processes, before it builds a model."""
    if os.environ.get(SWITCH) != "1":
        return
    import vllm
    import vllm.envs

    # vLLM hashes its variables into the key of a compiled graph, and passes them to Ray's workers.
    vllm.envs.environment_variables[SWITCH] = lambda: f"fp8gemm {version('fp8gemm')}"
    if ".".join(vllm.__version__.split(".")[:2]) not in KNOWN_RELEASES:
        logger.warning(
            "fp8gemm's plugin knows vLLM %s, but this is %s. vLLM keeps its own kernels.",
            " and ".join(KNOWN_RELEASES),
            vllm.__version__,
        )
        return

    from fp8gemm.integrations.vllm import _experts, _linear, _startup

    _linear.install()
    _experts.install()
    _startup.install()
