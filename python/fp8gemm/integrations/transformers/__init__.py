"""Runs the FP8 and MXFP4 checkpoints that transformers loads on these kernels.

Importing this lets `from_pretrained` take `experts_implementation="fp8gemm"`, which chooses them
for the linear layers and the experts of that model. `enable` chooses them for every model.
"""

from __future__ import annotations

import transformers

from fp8gemm.integrations.transformers import _choice

__all__ = ["disable", "enable"]


def enable() -> None:
    """Applies to the models that `from_pretrained` loads from now on."""
    _choice.for_all_models = True


def disable() -> None:
    """Undoes `enable`. Models that are loaded already stay as they are."""
    _choice.for_all_models = False


# Its quantizers change between minor releases, and a misread checkpoint would be wrong in silence.
if transformers.__version__.startswith(f"{_choice.KNOWN_RELEASE}."):
    from fp8gemm.integrations.transformers._quantizers import register

    register()
else:
    _choice.logger.warning(
        "fp8gemm leaves every model to transformers %s, since it knows only release %s",
        transformers.__version__,
        _choice.KNOWN_RELEASE,
    )
