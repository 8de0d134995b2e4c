"""What the manual names exists, and what the product offers is in the manual."""

import inspect
import re
import subprocess

import pytest
from manual import PAGES, ROOT, name_of, read_prose

import fp8gemm

# docs/contributing.md has the reader write this.
IMAGINARY = {"test/Transforms/Warp/shorten-rings.mlir"}


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def read_section(name, heading):
    return re.search(rf"(?ms)^## {heading}$(.*?)(?=^## |\Z)", (ROOT / name).read_text())[1]


def ask(tool, *arguments):
    command = [ROOT / "build/bin" / tool, *arguments]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_paths_lead_somewhere(page):
    prose = read_prose(page)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
    folders = r"\.ci|cmake|docs|examples|include|lib(?!/cmake)|python|scripts|test|tools"
    paths = set(re.findall(rf"[` ]((?:{folders})/[\w./-]*)[` ]", prose)) - IMAGINARY
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\((docs/.*?\.md)\)", read_section("README.md", "Documentation"))
    assert sorted(listed) == sorted(map(name_of, ROOT.glob("docs/*.md")))


def test_the_steps_are_listed_in_order():
    refusal = ask("fp8-opt", "--fp8gemm-lower-to-nvgpu=stop-after=?")
    steps = re.search("the steps are (.*)", refusal)[1].split(", ")
    listed = re.findall(r"(?m)^\|[ \d]+\| `(.*?)`", read_section("docs/compiler.md", "Steps"))
    others = read_section("docs/quantize-and-moe.md", "How they are compiled")
    assert listed == [step for step in steps if step in listed or f"`{step}`" not in others]


@pytest.mark.parametrize("attribute", ["Schedule", "Target"])
def test_every_field_is_described(attribute):
    definitions = (ROOT / "include/fp8gemm/Dialect/IR/Attributes.td").read_text()
    parameters = re.search(rf"(?s)def Fp8gemm_{attribute}Attr.*?let parameters(.*?);", definitions)
    fields = re.findall(r":\$(\w+)", parameters[1])
    section = read_section("docs/compiler.md", f"The {attribute.lower()}")
    assert fields
    assert [field for field in fields if f"`{field}`" not in section] == []


@pytest.mark.parametrize("tool", ["fp8-compile", "fp8-run"])
def test_every_option_is_described(tool):
    options = set(re.findall(r"(?m)^  (--[\w-]+)", ask(tool, "--help"))) - {"--version"}
    assert options
    assert options <= set(re.findall(r"--[\w-]+", read_section("docs/tools.md", tool)))


@pytest.mark.parametrize(
    ("function", "page"),
    [
        (fp8gemm.matmul, "python.md"),
        (fp8gemm.grouped_matmul, "python.md"),
        (fp8gemm.quantize, "quantize-and-moe.md"),
        (fp8gemm.moe, "quantize-and-moe.md"),
    ],
)
def test_every_keyword_is_described(function, page):
    prose = read_prose(ROOT / "docs" / page)
    parameters = inspect.signature(function).parameters.values()
    keywords = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    assert keywords
    assert [keyword for keyword in keywords if f"`{keyword}`" not in prose] == []
