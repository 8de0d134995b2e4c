"""Importing this registers every op of `torch.ops.fp8gemm`, and imports PyTorch.

Tracing registers them too. A process that only loads a compiled or exported graph needs this.
"""

import fp8gemm._torch.custom_ops
import fp8gemm.nn  # noqa: F401 - It defines `linear`.
