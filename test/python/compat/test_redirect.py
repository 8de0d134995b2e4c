"""`redirect()`, beside packages that imitate DeepGEMM."""

import importlib.util
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm.compat import deep_gemm
from fp8gemm.compat.deep_gemm import _patch, _redirect
from fp8gemm.testing import Case, Output, grouped_case, make_inputs

# Like the real one, it keeps its settings in an extension, and has functions that fp8gemm lacks.
PACKAGE = {
    "__init__.py": "from ._C import *\nfrom . import utils",
    "utils/__init__.py": "from .layout import *",
    "utils/layout.py": "from .._C import set_mk_alignment_for_contiguous_layout, packed",
    "_C.py": """
        values = {"num_sms": 4, "pdl": False, "mk_alignment_for_contiguous_layout": 128}
        values["deterministic_algorithms"] = False
        reads, calls = [], []
        for name in values:
            setter = "use_" + name if "deterministic" in name else "set_" + name
            globals()[setter] = lambda value, name=name: values.update({name: value})
            globals()["get_" + name] = lambda name=name: reads.append(name) or values[name]

        def fp8_gemm_nt(*args, **kwargs):
            calls.append((args, kwargs))
            return "theirs"

        def transform_sf_into_required_layout(sf, mn, k, recipe):
            if recipe != (1, 128):
                raise RuntimeError("Unknown SF transformation")
            return "theirs"

        m_grouped_fp8_gemm_nt_masked = m_grouped_fp8_gemm_nt_contiguous = fp8_gemm_nt
        get_theoretical_mk_alignment_for_contiguous_layout = lambda: 224
        get_mn_major_tma_aligned_packed_ue8m0_tensor = fp8_mqa_logits = packed = "theirs"
    """,
}
CASE = Case(8, 64, 128)
# Without its cache.
HAS_ANOTHER_GPU = _patch._has_another_gpu.__wrapped__


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package of some files. Nothing of it outlives the test."""

    def install(files, package="theirs"):
        for name, text in files.items():
            (path := tmp_path / package / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setattr(_redirect, "_VENDORED", {"theirs": "engine.third_party.theirs"})
    monkeypatch.setattr(_patch, "_has_another_gpu", lambda: False)
    yield install
    for name in [name for name in sys.modules if name.split(".")[0] in ("theirs", "engine")]:
        del sys.modules[name]


@pytest.fixture
def theirs(install):
    install(PACKAGE)
    return importlib.import_module("theirs")


def operands(case, device):
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    return inputs, output, [(inputs.a, inputs.a_scales), (inputs.b, inputs.b_scales), output.tensor]


def test_with_no_real_package(install):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert deep_gemm.redirect("theirs") is deep_gemm.redirect("theirs")
    import theirs.utils.math
    from theirs.epilogue import Alpha
    from theirs.utils.layout import get_tma_aligned_size

    assert importlib.util.find_spec("theirs")
    assert theirs.fp8_gemm_nt is deep_gemm.fp8_gemm_nt
    assert theirs.utils.math.ceil_div(5, 2) == 3
    assert (get_tma_aligned_size, Alpha) == (theirs.get_tma_aligned_size, deep_gemm.epilogue.Alpha)
    assert not hasattr(theirs, "fp8_mqa_logits")


def test_with_a_broken_package(install):
    install({"__init__.py": "import its_missing_extension"})
    with pytest.warns(UserWarning, match="cannot be imported .*its_missing_extension") as said:
        assert deep_gemm.redirect("theirs") is deep_gemm
    assert said[0].filename == __file__


def test_the_real_package_keeps_its_other_names(device, theirs):
    assert deep_gemm.redirect("theirs") is theirs
    matmul = theirs.fp8_gemm_nt
    assert deep_gemm.redirect("theirs").fp8_gemm_nt is matmul
    inputs, output, arguments = operands(CASE, device)
    matmul(*arguments)
    output.check(inputs, "exact")
    assert theirs.calls == []
    assert theirs.utils.layout.get_tma_aligned_size is deep_gemm.get_tma_aligned_size
    assert theirs.fp8_mqa_logits == theirs.utils.layout.packed == "theirs"
    assert theirs.get_mn_major_tma_aligned_packed_ue8m0_tensor == "theirs"


@pytest.mark.parametrize("imported", ["sys", "engine"])
def test_a_vendored_copy_is_found_and_not_hidden(device, install, imported):
    install({"__init__.py": "", "third_party/__init__.py": ""}, "engine")
    install(PACKAGE, "engine/third_party/theirs")
    importlib.import_module(imported)
    package = deep_gemm.redirect("theirs")
    import engine.third_party.theirs as copy
    import theirs._C

    assert package is theirs is copy is deep_gemm.redirect("theirs")
    assert sys.modules["theirs._C"] is copy._C
    assert copy.fp8_mqa_logits == "theirs"
    inputs, output, arguments = operands(CASE, device)
    copy.fp8_gemm_nt(*arguments)
    output.check(inputs, "exact")


@pytest.mark.parametrize("is_needless", [False, True])
def test_an_engine_is_imported_only_for_a_copy_that_is_needed(install, is_needless):
    install({"__init__.py": "", "third_party/__init__.py": ""}, "engine")
    if is_needless:
        install(PACKAGE, "engine/third_party/theirs")
        install(PACKAGE)
    deep_gemm.redirect("theirs")
    assert "engine" not in sys.modules


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("fp8_gemm_nt", {"recipe": (1, 1, 16)}),
        ("fp8_gemm_nt", {"epilogue": object()}),
        # Their package has this function only under another name.
        ("fp8_m_grouped_gemm_nt_masked", {"masked_m": 0, "expected_m": 1, "enable_overlap": True}),
    ],
)
def test_a_refused_call_goes_to_the_original(device, theirs, caplog, name, keywords):
    _, output, arguments = operands(CASE, device)
    function = getattr(deep_gemm.redirect("theirs"), name)
    assert [function(*arguments, **keywords) for _ in range(2)] == ["theirs"] * 2
    given, given_keywords = theirs.calls[0]
    assert (list(map(id, given)), given_keywords) == (list(map(id, arguments)), keywords)
    assert output.tensor.isnan().all()
    (line,) = caplog.messages
    assert line.startswith(f"fp8gemm leaves a call of {name} to DeepGEMM: ")


def test_a_fault_is_not_a_refusal(device, theirs, monkeypatch):
    def fault(*_, **__):
        raise fp8gemm.DeviceError("d may have been written")

    monkeypatch.setattr(fp8gemm, "matmul", fault)
    with pytest.raises(fp8gemm.DeviceError):
        deep_gemm.redirect("theirs").fp8_gemm_nt(*operands(CASE, device)[2])


def test_another_gpu_stays_with_the_original(device, theirs, monkeypatch):
    deep_gemm.redirect("theirs")
    assert theirs.get_theoretical_mk_alignment_for_contiguous_layout() == 128
    monkeypatch.setattr(_patch, "_has_another_gpu", HAS_ANOTHER_GPU)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (10, 0))
    assert theirs.get_theoretical_mk_alignment_for_contiguous_layout() == 224
    assert theirs.fp8_gemm_nt(*operands(CASE, device)[2]) == "theirs"


def test_scales_get_the_originals_layout_if_it_has_one(theirs):
    transform = deep_gemm.redirect("theirs").transform_sf_into_required_layout
    assert transform(torch.ones(5, 1), 5, 128, (1, 128)) == "theirs"
    assert transform(torch.ones(5, 4), 5, 128, (1, 32)).stride() == (1, 8)


def test_settings_made_before_are_kept(device, theirs, monkeypatch):
    theirs.set_num_sms(2)
    theirs.set_mk_alignment_for_contiguous_layout(64)
    theirs.use_deterministic_algorithms(True)
    deep_gemm.set_pdl(True)
    deep_gemm.redirect("theirs")
    # Reading the real package's would initialise CUDA.
    assert theirs.reads == []
    assert theirs.values["pdl"]

    calls = []
    monkeypatch.setattr(fp8gemm, "grouped_matmul", lambda *_, **keywords: calls.append(keywords))
    inputs, _, arguments = operands(grouped_case("offsets", [8], n=64, k=128), device)
    theirs.m_grouped_fp8_gemm_nt_contiguous(*arguments, inputs.groups, use_psum_layout=True)
    expected = {"max_sms": 2, "alignment": 64, "batch_invariant": True, "dependent_launch": True}
    assert calls[0].items() >= expected.items()


def test_settings_made_after_reach_both(theirs):
    deep_gemm.redirect("theirs")
    theirs.set_num_sms(value=3)
    theirs.utils.set_mk_alignment_for_contiguous_layout(32)
    deep_gemm.set_batch_invariant(True)
    assert list(theirs.values.values()) == [3, False, 32, True]
    assert (deep_gemm.get_num_sms(), deep_gemm.get_mk_alignment_for_contiguous_layout()) == (3, 32)


def test_the_alignment_follows_a_setter_that_was_taken_before(theirs):
    setter = theirs.set_mk_alignment_for_contiguous_layout
    deep_gemm.redirect("theirs")
    for alignment in (64, 32):
        setter(alignment)
        assert deep_gemm.get_mk_alignment_for_contiguous_layout() == alignment


def test_importing_and_redirecting_do_not_initialise_cuda():
    script = (
        "import torch, fp8gemm.compat.deep_gemm as ours; ours.redirect(); import deep_gemm; "
        "deep_gemm.get_mk_alignment_for_contiguous_layout(); "
        "print(deep_gemm.fp8_gemm_nt.__module__, torch.cuda.is_initialized(), "
        "'libfp8gemm' in open('/proc/self/maps').read())"
    )
    folder = Path(fp8gemm.__file__).parent.parent
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert output.split()[-3:] == [deep_gemm.fp8_gemm_nt.__module__, "False", "False"]
