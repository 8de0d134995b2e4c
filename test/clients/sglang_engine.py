"""A script for engine_jobs.py: starts SGLang on the CPU, and returns what it computed."""

import json
import multiprocessing

import engine_jobs
import sglang
import sglang_layers
import torch
from sglang.kernels.ops.quantization import fp8_kernel
from sglang.srt.arg_groups.choices import DETERMINISTIC_ATTENTION_BACKEND_CHOICES
from sglang.srt.batch_invariant_ops import batch_invariant_ops
from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend
from sglang.srt.layers.moe.token_dispatcher import standard
from sglang.srt.layers.quantization import QUANTIZATION_METHODS, fp8, mxfp4
from sglang.srt.layers.quantization.compressed_tensors.compressed_tensors import (
    CompressedTensorsConfig,
)
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.model_executor import model_runner
from sglang.srt.models import registry  # noqa: F401 - It imports every model.
from sglang.srt.runtime_context import get_parallel, override_platform
from watcher import Watcher

PROMPT = [3, 14, 15, 9, 26, 5, 35]
VOCABULARY = 64


def load_as_on_hopper():
    """Stands in for what SGLang asks of a GPU while it loads weights."""

    def quantize(x, out, scale, is_static):
        assert is_static
        out.copy_((x.float() / scale).clamp(-448, 448))

    override_platform(is_sm90=True).install()
    CompressedTensorsConfig._check_scheme_supported = lambda _, least, error=True: least <= 90
    fp8.cutlass_fp8_supported = lambda: True
    fp8_kernel.sgl_per_tensor_quant_fp8 = quantize
    QUANTIZATION_METHODS["mxfp4"] = mxfp4.Mxfp4Config
    # It would pad the model's sizes for its own CPU kernels.
    model_runner.adjust_config_with_unaligned_cpu_tp = lambda config, *_: config


def run_without_a_gpu():
    """Lets SGLang's PyTorch fallbacks serve gpt-oss, expert parallelism and deterministic mode."""
    forward = TorchNativeAttnBackend.forward
    # The tests' sinks are too low to count.
    TorchNativeAttnBackend.forward = lambda *x, sinks=None, **y: forward(*x, **y)
    DETERMINISTIC_ATTENTION_BACKEND_CHOICES.append("intel_amx")
    batch_invariant_ops.get_dispatch_device_backend = lambda: "CUDA"
    standard.get_device = lambda: "cpu"


def watch_batches(folder):
    """From its first batch on, each worker writes down what it has seen."""
    watcher, run_batch = Watcher(), Scheduler.run_batch

    def watched(*arguments, **keywords):
        if not hasattr(watcher, "seen"):
            watcher.start_watching()
        result = run_batch(*arguments, **keywords)
        (folder / f"seen-{get_parallel().tp_rank}").write_text(json.dumps(watcher.what_was_seen()))
        return result

    Scheduler.run_batch = watched


def serve(folder, update=None, **options):
    """With `update`, the engine is first asked to take the weights in that folder."""
    watch_batches(folder)
    engine = sglang.Engine(
        model_path=str(folder),
        device="cpu",
        host="127.0.0.1",
        dtype="bfloat16",
        skip_tokenizer_init=True,
        # gpt-oss allows this one, and without Intel's kernels it becomes "torch_native".
        attention_backend="intel_amx",
        sampling_backend="pytorch",
        grammar_backend="none",
        context_length=32,
        max_total_tokens=256,
        disable_cuda_graph=True,
        log_level="info",
        **options,
    )
    try:
        message = update and engine.update_weights_from_disk(update)[1]
        answer = engine.generate(
            input_ids=PROMPT,
            sampling_params={"max_new_tokens": 3, "temperature": 0},
            return_logprob=True,
            token_ids_logprob=list(range(VOCABULARY)),
        )
    finally:
        engine.shutdown()
    steps = answer["meta_info"]["output_token_ids_logprobs"]
    return {
        "tokens": PROMPT + answer["output_ids"],
        "logprobs": [[logprob for logprob, *_ in step] for step in steps],
        "workers": [json.loads(file.read_text()) for file in folder.glob("seen-*")],
        "update": message,
    }


def main():
    torch.set_num_threads(1)
    load_as_on_hopper()
    run_without_a_gpu()
    # So its processes neither import it again nor lose the stand-ins.
    multiprocessing.set_start_method("fork", force=True)
    multiprocessing.set_start_method = lambda *_, **__: None
    engine_jobs.do_jobs(vars(sglang_layers) | {"serve": serve})


if __name__ == "__main__":
    main()
