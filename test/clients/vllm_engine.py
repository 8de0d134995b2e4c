"""Runs in vLLM's own environment: starts the engine, and writes what it computed as JSON.

Arguments: the checkpoint's folder, the file to write, and the engine's options as JSON.
"""

import json
import re
import sys
from pathlib import Path


class Watcher:
    """vLLM mixes this into each worker."""

    def start_watching(self):
        from fp8gemm._compile import kernels
        from fp8gemm._dispatch.plan import Plan

        self.seen = {"ops": set(), "loaded": []}
        run, load = Plan.run, kernels.capi.load_program

        def watched_run(plan, *arguments):
            for launch in plan.record:
                if kernel := getattr(launch, "kernel", None):
                    self.seen["ops"].update(re.findall(r"= fp8gemm\.(\w+)", kernel.ir))
            return run(plan, *arguments)

        def watched_load(device, artifact):
            self.seen["loaded"].append(artifact[:400].decode())
            return load(device, artifact)

        Plan.run, kernels.capi.load_program = watched_run, watched_load

    def what_was_seen(self):
        return {name: sorted(values) for name, values in self.seen.items()}


def main(folder, output, options):
    import vllm

    engine = vllm.LLM(
        folder,
        skip_tokenizer_init=True,
        dtype="bfloat16",
        max_model_len=16,
        max_num_batched_tokens=16,
        max_num_seqs=2,
        max_logprobs=-1,
        worker_extension_cls="vllm_engine.Watcher",
        **{"enforce_eager": True} | json.loads(options),
    )
    engine.collective_rpc("start_watching")
    prompt = [3, 14, 15, 9, 26, 5, 35]
    sampling = vllm.SamplingParams(max_tokens=3, temperature=0, logprobs=-1, detokenize=False)
    answer = engine.generate({"prompt_token_ids": prompt}, sampling)[0].outputs[0]
    result = {
        "tokens": [*prompt, *answer.token_ids],
        "logprobs": [[step[token].logprob for token in sorted(step)] for step in answer.logprobs],
        "workers": engine.collective_rpc("what_was_seen"),
    }
    Path(output).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
