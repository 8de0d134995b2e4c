"""Converts one layer of a pretrained language model to FP8, and reports the error on real text.

    python examples/pretrained_layer.py

It needs transformers, and downloads the model (270 MB). Without a GPU, set FP8GEMM_DEVICE=emulator.
"""

import argparse
import copy
import os

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer

import fp8gemm.nn

TEXT = (
    "A lighthouse keeper climbed the stairs each evening to trim the wick and wind the clockwork "
    "that turned the lens. On clear nights the beam could be seen twenty miles out to sea, and "
    "sailors told one light from another by counting the seconds between its flashes."
)


def relative_error(actual: Tensor, expected: Tensor) -> float:
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument("--layer", default="model.layers.15", help="default: %(default)s")
    parser.add_argument("--text", default=TEXT)
    options = parser.parse_args()

    device = "cpu" if os.environ.get("FP8GEMM_DEVICE") == "emulator" else "cuda"
    original: nn.Module = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    original.to(device)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokens = tokenizer(options.text, return_tensors="pt").input_ids.to(device)

    model = copy.deepcopy(original)
    names = fp8gemm.nn.convert(
        model, frozen=True, where=lambda name: f"{name}.".startswith(f"{options.layer}.")
    )
    if not names:
        parser.error(f"the model has no nn.Linear in {options.layer}")

    def compare(name: str) -> None:
        def hook(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            error = relative_error(output, original.get_submodule(name)(*inputs))
            print(f"{name:36}{layer.out_features:6} x {layer.in_features:<6}{error:8.2%}")

        model.get_submodule(name).register_forward_hook(hook)

    print(f"The error's relative norm, on {tokens.shape[1]} tokens:")
    for name in names:
        compare(name)
    ours, theirs = model(tokens, labels=tokens), original(tokens, labels=tokens)
    same = int((ours.logits.argmax(-1) == theirs.logits.argmax(-1)).sum())
    print(f"{'logits':51}{relative_error(ours.logits, theirs.logits):8.2%}")
    print(f"The likeliest next token is the same in {same} of {tokens.shape[1]} places.")
    print(f"The loss is {ours.loss:.4f}, and was {theirs.loss:.4f}.")


if __name__ == "__main__":
    main()
