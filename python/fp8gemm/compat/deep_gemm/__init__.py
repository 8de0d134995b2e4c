"""DeepGEMM's matmuls, on fp8gemm's kernels. `redirect()` makes `import deep_gemm` find them.

Importing this imports PyTorch, but does not initialise CUDA.
"""

from fp8gemm.compat.deep_gemm import epilogue as epilogue
from fp8gemm.compat.deep_gemm import utils as utils
from fp8gemm.compat.deep_gemm._gemm import *  # noqa: F403
from fp8gemm.compat.deep_gemm._redirect import redirect as redirect
from fp8gemm.compat.deep_gemm._settings import *  # noqa: F403
from fp8gemm.compat.deep_gemm.utils import *  # noqa: F403

# The release whose calling convention this is.
__version__ = "2.6.1+fp8gemm"
