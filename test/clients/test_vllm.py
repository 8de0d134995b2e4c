"""The real engine, in its CPU build, serves small checkpoints on the emulator."""

import engine_jobs
import pytest
import tiny_models
from tiny_models import DYNAMIC, FOUR_EXPERTS

SETTINGS = {
    "VLLM_USE_FP8GEMM": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    # Each process spends most of its life importing.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
BATCH_INVARIANT = {"VLLM_BATCH_INVARIANT": "1"}
DENSE = "{0} qkv_proj, {0} o_proj, {0} gate_up_proj, {0} down_proj."
EXPERTS = "{0} qkv_proj, {0} o_proj, {0} routed_experts."


@pytest.fixture(scope="module")
def run():
    with engine_jobs.start("vllm_engine.py", SETTINGS) as run:
        yield run


def serve(run, folder, twin, **options):
    """Returns the log, and what each worker saw while it served."""
    log, output = run("serve", folder, **options)
    tiny_models.assert_follows(twin, output["tokens"], output["logprobs"])
    return log, output["workers"]


def check(run, folder, twin, ours, **options):
    log, workers = serve(run, folder, twin, **options)
    assert f"fp8gemm runs {ours.format(twin.config.num_hidden_layers)}" in log
    assert len(workers) == options.get("tensor_parallel_size", 1)
    for seen in workers:
        assert ("combine_matmul" if "experts" in ours else "matmul") in seen["ops"]
        assert seen["loaded"] == []
        assert seen["batch_invariant"] == ["VLLM_BATCH_INVARIANT" in options.get("environment", {})]
    return log


def test_dense_blocks_compiled(run, tmp_path):
    twin = tiny_models.write(tmp_path, "dense", "blocks", DYNAMIC)
    log = check(
        run, tmp_path, twin, DENSE, enforce_eager=False, environment=engine_jobs.WITH_DYNAMO
    )
    assert "saved AOT compiled function" in log


def test_dense_rows_and_mxfp4_in_batch_invariant_mode(run, tmp_path):
    twin = tiny_models.write(tmp_path, "dense", "rows-and-mxfp4", num_hidden_layers=2)
    check(run, tmp_path, twin, DENSE, environment=BATCH_INVARIANT)


def test_blocks_with_expert_parallelism(run, tmp_path):
    twin = tiny_models.write(tmp_path, "experts", "blocks", DYNAMIC, head_dim=128, **FOUR_EXPERTS)
    log = check(run, tmp_path, twin, EXPERTS, tensor_parallel_size=2, enable_expert_parallel=True)
    assert "Local/global number of experts: 2/4" in log


def test_rows_and_mxfp4_with_tensor_parallelism(run, tmp_path):
    twin = tiny_models.write(tmp_path, "experts", "rows-and-mxfp4", num_hidden_layers=2)
    check(run, tmp_path, twin, EXPERTS, tensor_parallel_size=2)


def test_gpt_oss(run, tmp_path):
    check(run, tmp_path, tiny_models.write(tmp_path, "gpt-oss", "gpt-oss"), "1 routed_experts.")


@pytest.mark.parametrize("format", ["int4-by-32", "mxfp4-by-token", "compressed-mxfp8"])
def test_compressed_tensors(run, tmp_path, format):
    check(run, tmp_path, tiny_models.write(tmp_path, "experts", format), EXPERTS)


def test_w4a8_in_batch_invariant_mode(run, tmp_path):
    # vLLM wants a multiple of 256 for W4A8.
    twin = tiny_models.write(tmp_path, "experts", "w4a8", moe_intermediate_size=256)
    check(run, tmp_path, twin, EXPERTS, environment=BATCH_INVARIANT)


def test_modelopts_fp8_and_mxfp8(run, tmp_path):
    twin = tiny_models.write(tmp_path, "experts", "modelopt-fp8-and-mxfp8", num_hidden_layers=2)
    check(run, tmp_path, twin, EXPERTS)


def test_what_is_declined_stays_with_vllm(run, tmp_path):
    twin = tiny_models.write(tmp_path, "dense", "rows-by-token")
    log, workers = serve(run, tmp_path, twin, environment={"FP8GEMM_DEVICE": ""})
    assert "fp8gemm runs no layer. vLLM keeps 1 qkv_proj (" in log
    assert "Declined, because: the device is not a Hopper GPU." in log
    assert workers == [{"ops": [], "loaded": [], "batch_invariant": []}]
