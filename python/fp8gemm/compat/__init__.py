"""Other libraries' calling conventions, served by fp8gemm."""
