"""`python -m fp8gemm.bench` times fp8gemm beside cuBLASLt and DeepGEMM. See docs/benchmark.md."""
