"""The real engine serves small checkpoints on the emulator, and its layers take a GPU's inputs."""

from functools import partial

import engine_jobs
import pytest
import tiny_models

SETTINGS = {
    "SGLANG_USE_FP8GEMM": "1",
    "SGLANG_HOST_IP": "127.0.0.1",
    # A core for each of two workers. Without SGLang's CPU kernels, nothing is bound to it.
    "SGLANG_CPU_OMP_THREADS_BIND": "0|0",
    # Without NCCL, the workers talk through Gloo.
    "SGLANG_NCCL_SO_PATH": "absent",
}


@pytest.fixture(scope="module")
def run():
    with engine_jobs.start("sglang_engine.py", SETTINGS) as run:
        yield run


def serve(run, folder, twin, ours, **options):
    log, output = run("serve", folder, **options)
    tiny_models.assert_follows(twin, output["tokens"], output["logprobs"])
    assert f"fp8gemm runs {ours}. SGLang keeps" in log
    assert len(output["workers"]) == options.get("tp_size", 1)
    for seen in output["workers"]:
        assert ("combine_matmul" if "experts" in ours else "matmul") in seen["ops"]
        assert seen["loaded"] == []
        assert seen["batch_invariant"] == ["enable_deterministic_inference" in options]
    return output


ATTENTION = "1 qkv_proj, 1 o_proj"
EXPERTS = f"{ATTENTION}, 1 experts"
PLAIN_MLP = {"ignore": ["lm_head", "re:.*mlp.*"]}


@pytest.mark.parametrize(
    "format", ["compressed-blocks", "tensors", "modelopt", "deepseek-v4", "int4-by-32", "w4afp8"]
)
def test_a_checkpoint(run, tmp_path, format):
    serve(run, tmp_path, tiny_models.write(tmp_path, "experts", format), EXPERTS)


def test_mxfp8(run, tmp_path):
    """Given this option, SGLang would choose a runner for Blackwell."""
    twin = tiny_models.write(tmp_path, "experts", "mxfp8")
    serve(run, tmp_path, twin, EXPERTS, quantization="mxfp8")


def test_fp8_weights_with_no_scheme_for_inputs(run, tmp_path):
    options = {"num_hidden_layers": 2, "plain": "mlp", "quantization": PLAIN_MLP}
    twin = tiny_models.write(tmp_path, "dense", "fp8-weights-alone", **options)
    serve(run, tmp_path, twin, "2 qkv_proj, 2 o_proj")


def test_gpt_oss(run, tmp_path):
    """SGLang pads this hidden size, as it does the released model's."""
    twin = tiny_models.write(tmp_path, "gpt-oss", "gpt-oss", sinks=-100, hidden_size=192)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace("float32", "bfloat16"))
    serve(run, tmp_path, twin, "1 experts")


def test_tensor_parallel_shards_that_cut_blocks_take_new_weights(run, tmp_path):
    write = partial(tiny_models.write, kind="experts", format="blocks", head_dim=128)
    write(tmp_path, quantization=tiny_models.DYNAMIC, initializer_range=0.01)
    twin = write(tmp_path / "new", quantization=tiny_models.DYNAMIC)
    serve(run, tmp_path, twin, EXPERTS, tp_size=2, update=str(tmp_path / "new"))


def test_expert_parallel_and_deterministic(run, tmp_path):
    twin = tiny_models.write(tmp_path, "experts", "rows-by-token", **tiny_models.FOUR_EXPERTS)
    serve(run, tmp_path, twin, EXPERTS, tp_size=2, ep_size=2, enable_deterministic_inference=True)


def test_packed_weights_refuse_an_update(run, tmp_path):
    twin = tiny_models.write(tmp_path, "dense", "mxfp4", plain="mlp", quantization=PLAIN_MLP)
    output = serve(run, tmp_path, twin, ATTENTION, update=str(tmp_path))
    assert "fp8gemm has repacked weights, which cannot be updated" in output["update"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """SGLang reads a model's configuration even where it builds only layers."""
    folder = tmp_path_factory.mktemp("model")
    tiny_models.plain_model("experts").save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("job", "op"),
    [
        ("fused_inputs", "matmul"),
        ("compiled", "combine_matmul"),
        ("experts_of_deepseek", "combine_matmul"),
        ("runner_of_deepseek_v4", "combine_matmul"),
    ],
)
def test_layers(run, model, job, op):
    _, seen = run(job, model, environment=engine_jobs.WITH_DYNAMO)
    assert op in seen["ops"]


def test_what_deep_ep_delivers(run, model):
    _, seen = run("deep_ep", model)
    assert {"combine_matmul", "grouped_matmul"} <= set(seen["ops"])
    assert seen["loaded"] == []


def test_what_the_kernels_lack_stays_with_sglang(run, model):
    _, (linear, activation, no_sum, interleaved, unpackable) = run("declined", model)
    assert linear is None
    assert activation == "fp8gemm lacks the model's form of the activation silu"
    assert no_sum == "the model sums its experts' outputs itself"
    assert interleaved.startswith("gate and up rows may be interleaved")
    assert unpackable.startswith("4-bit weights cannot be packed")


def test_one_line_says_why(run, model):
    log, _ = run("report", model)
    assert (
        "fp8gemm runs 1 o_proj. SGLang keeps 1 experts (Fp8MoEMethod). "
        "Declined, because: fp8gemm lacks the model's form of the activation silu.\n"
    ) in log


def test_hooks_need_the_switch_and_all_of_their_targets(run, model):
    assert run("is_hooked", model)[1]
    assert not run("is_hooked", model, environment={"SGLANG_USE_FP8GEMM": ""})[1]
    log, is_hooked = run("is_hooked", model, remove_a_target=True)
    assert not is_hooked
    assert "SGLang keeps its own kernels" in log


def test_a_named_backend_is_kept(run, model):
    backends = {"moe_runner_backend": "triton", "fp8_gemm_runner_backend": "triton"}
    _, reasons = run("declined", model, **backends)
    assert reasons == ["--fp8-gemm-backend is triton", *["--moe-runner-backend is triton"] * 4]


def test_another_device_is_left_alone(run, model):
    _, reasons = run("declined", model, environment={"FP8GEMM_DEVICE": ""})
    assert set(reasons) == {"the device is not a Hopper GPU"}
