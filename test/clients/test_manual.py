"""The manual's example that needs torch-mlir."""

import re
from pathlib import Path

import torch

PAGE = Path(__file__).parents[2] / "docs" / "embedding.md"


def test_the_first_example_of_embedding():
    source = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    names = {}
    exec(source if torch.cuda.is_available() else source.replace(".cuda()", ""), names)
    actual, expected = names["d"].cpu().float(), names["Linear"]()(*names["inputs"]).float()
    assert (actual - expected).norm() <= 5e-3 * expected.norm()
