"""A script for engine_jobs.py: starts vLLM's CPU build, and returns what it computed."""

import engine_jobs


def run_without_a_gpu():
    """Stands in for what vLLM has only on a GPU. Spawned workers go without."""
    import torch
    from vllm import _custom_ops
    from vllm.model_executor.determinism import batch_invariant
    from vllm.model_executor.layers.quantization.compressed_tensors import compressed_tensors

    def quantize(x, scale):
        return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    _custom_ops.scaled_fp8_quant = quantize
    # It would put Triton kernels under PyTorch's own ops.
    batch_invariant.enable_batch_invariant_mode = lambda: None
    config = compressed_tensors.CompressedTensorsConfig
    config._is_fp8_w4a8_sm90 = staticmethod(config._is_fp8_w4a8)


def serve(folder, **options):
    engine = LLM(
        str(folder),
        skip_tokenizer_init=True,
        dtype="bfloat16",
        max_model_len=16,
        max_num_batched_tokens=16,
        max_num_seqs=2,
        max_logprobs=-1,
        worker_extension_cls="watcher.Watcher",
        **{"enforce_eager": True} | options,
    )
    try:
        engine.collective_rpc("start_watching")
        prompt = [3, 14, 15, 9, 26, 5, 35]
        sampling = SamplingParams(max_tokens=3, temperature=0, logprobs=-1, detokenize=False)
        answer = engine.generate({"prompt_token_ids": prompt}, sampling)[0].outputs[0]
        workers = engine.collective_rpc("what_was_seen")
    finally:
        engine.llm_engine.engine_core.shutdown()
    return {
        "tokens": [*prompt, *answer.token_ids],
        "logprobs": [[step[token].logprob for token in sorted(step)] for step in answer.logprobs],
        "workers": workers,
    }


if __name__ == "__main__":
    # Spawned workers import this file too, and must find the plugin as a user's would.
    from vllm import LLM, SamplingParams

    run_without_a_gpu()
    engine_jobs.do_jobs({"serve": serve})
