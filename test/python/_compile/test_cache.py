"""The disk cache, the warm-up, and forks."""

import functools
import os
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest
import torch

import fp8gemm
from common import ODD_SCHEDULE, store_winner
from fp8gemm._compile import assembler, cache
from fp8gemm._dispatch import warmup
from fp8gemm._native import capi, devices, files, targets
from fp8gemm.testing import Case, kernel_of, run, run_and_check
from fp8gemm.testing.inputs import allocate_inputs

# A user's program. `multiply` checks a result, and `compiled` lists what the compiler was asked.
PRELUDE = """
import os, signal, threading, numpy as np, fp8gemm
from fp8gemm._native import capi

compiled, compile_ir = [], capi.compile_ir
capi.compile_ir = lambda ir, kind, **k: compiled.append(kind.name) or compile_ir(ir, kind, **k)

def multiply(k=32):
    ones = fp8gemm.Array(np.full((8, k), 0x38, np.uint8), "float8_e4m3fn")
    two = np.full((), 2, np.float32)
    assert (fp8gemm.matmul(ones, two, ones, two).numpy() == 4 * k).all()
"""
REPORT = "multiply(); print(*compiled)"
COLD = "TABLE ARTIFACT"


def start(script=REPORT, **environment):
    root = str(Path(fp8gemm.__file__).parent.parent)
    return subprocess.Popen(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script)],
        env=os.environ | {"FP8GEMM_DEVICE": "emulator", "PYTHONPATH": root} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output.strip()


def entries():
    return sorted(cache.cache_folder().glob("kernels/?/" + "?" * 64))


def drafts():
    return list(cache.cache_folder().glob("kernels/?/*.*"))


def table(**options):
    """By default, this asks for the table that planning the case has stored."""
    ir = kernel_of(Case(20, 72, 256))._problem.to_ir()
    options.setdefault("target", targets.likely_target())
    return functools.partial(cache.compile_cached, ir, capi.OutputKind.TABLE, **options)


def test_eight_processes_share_a_cold_cache():
    outputs = [finish(process) for process in [start() for _ in range(8)]]
    assert any("ARTIFACT" in output for output in outputs)
    assert not any("Warning" in output for output in outputs)
    assert (len(entries()), drafts()) == (2, [])
    assert finish(start()) == ""


def test_a_writer_is_killed_halfway():
    """Once the table is stored, the system kills it for writing past a limit on file size."""
    script = """
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        multiply()
    """
    finish(start(script, PYTHONDONTWRITEBYTECODE="1"), status=-25)
    (draft,) = drafts()
    assert draft.stat().st_size == 4096
    assert finish(start()) == "ARTIFACT"


@pytest.fixture
def fetch(monkeypatch):
    """Takes a number, and says whether its entry of 20 KB was missing. A folder holds three."""
    monkeypatch.setenv("FP8GEMM_CACHE_MB", "1")
    compiled = []
    monkeypatch.setattr(capi, "compile_ir", lambda *_, **__: compiled.append(1) or bytes(20_000))

    def fetch(number):
        compiled.clear()
        assert cache.compile_cached(str(number), capi.OutputKind.PTX) == bytes(20_000)
        return bool(compiled)

    return fetch


def cache_bytes():
    return sum(path.stat().st_size for path in [*entries(), *drafts()])


def test_the_least_recently_used_are_evicted(fetch):
    fetch("favourite")
    (favourite,) = entries()
    (draft := favourite.with_suffix("." + "0" * 16)).write_bytes(bytes(20_000))
    (foreign := favourite.with_name("notes.txt")).write_bytes(bytes(20_000))
    for number in range(300):
        # The clock of a file system is too coarse to tell these steps apart.
        for path in favourite.parent.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 1))
        assert not fetch("favourite")
        assert fetch(number)
    assert (draft.exists(), foreign.exists()) == (False, True)
    foreign.unlink()
    assert 900_000 < cache_bytes() <= 1_000_000


def test_processes_evict_each_others_entries_without_harm():
    script = """
        capi.compile_ir = lambda ir, *_, **__: ir.encode() * 10_000
        for number in [*range(100, 300)] * 3:
            result = fp8gemm._compile.cache.compile_cached(str(number), capi.OutputKind.PTX)
            assert result == str(number).encode() * 10_000
    """
    processes = [start(script, FP8GEMM_CACHE_MB="1") for _ in range(4)]
    assert [finish(process) for process in processes] == [""] * 4
    assert 0 < cache_bytes() <= 1_000_000


def test_the_size_may_be_zero_but_must_be_a_number(fetch, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MB", "0")
    assert [fetch(1), fetch(1), entries()] == [True, True, []]
    monkeypatch.setenv("FP8GEMM_CACHE_MB", "1G")
    with pytest.raises(fp8gemm.ArgumentError, match="FP8GEMM_CACHE_MB is '1G'; set it to a whole"):
        fetch(1)


@pytest.mark.parametrize(
    "damage",
    [lambda x: b"", lambda x: x[:-1], lambda x: x.replace(b"stages", b"Stages"), lambda x: x * 2],
    ids=["empty", "truncated", "changed", "extended"],
)
def test_a_damaged_entry_is_rebuilt(compilations, damage):
    ask = table()
    expected, (entry,) = ask(), entries()
    entry.write_bytes(damage(entry.read_bytes()))
    compilations.clear()
    assert ask() == ask() == expected
    assert compilations == ["TABLE"]


def test_an_entry_in_anothers_place_is_rebuilt():
    expected = [table(sm_limit=limit)() for limit in (0, 1)]
    first, second = entries()
    first.rename(spare := first.with_name("spare"))
    second.rename(first)
    spare.rename(second)
    assert [table(sm_limit=limit)() for limit in (0, 1)] == expected
    assert expected[0] != expected[1]


def test_another_build_does_not_use_the_entry(compilations, monkeypatch):
    ask = table()
    monkeypatch.setattr(capi, "build_id", lambda: "0123")
    ask()
    assert compilations == ["TABLE"] * 2


def test_the_build_id_is_the_linkers_or_a_hash(tmp_path):
    note = b"\4\0\0\0\3\0\0\0\3\0\0\0GNU\0\x0a\x0b\x0c"
    identities = []
    for contents in (b"head" + note + b"tail", bytes(5000) + b"x", bytes(5000) + b"y"):
        (path := tmp_path / "library").write_bytes(contents)
        identities.append(files.read_build_id(path))
    assert identities[0] == "0a0b0c"
    assert identities[1] != identities[2]


def test_the_key_has_the_contents_of_the_tuning_file(tmp_path):
    path = tmp_path / "tuning.json"
    for schedule in (ODD_SCHEDULE, ODD_SCHEDULE.replace("band = 7", "band = 5")):
        store_winner(path, Case(20, 72, 256), schedule)
        assert schedule.encode() in table(tuning_file=path)()


def test_a_read_only_cache_is_read_and_warns_once():
    assert finish(start()) == COLD
    folder = cache.cache_folder()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    script = """
        import ctypes
        # Root ignores permissions until it gives up its capabilities.
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0
        multiply()
        assert compiled == []
        multiply(48)
    """
    assert finish(start(script)).count("CacheWarning: cannot write") == 1
    assert len(entries()) == 2


def test_a_cache_that_cannot_be_made_only_warns(monkeypatch, tmp_path):
    (file := tmp_path / "file").touch()
    ask = table()
    expected = ask()
    monkeypatch.setenv("FP8GEMM_CACHE_DIR", str(file))
    with pytest.warns(fp8gemm.CacheWarning, match="set FP8GEMM_CACHE_DIR"):
        assert ask() == expected
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ask() == expected


def test_a_child_forked_during_a_compilation_can_compile_the_same():
    script = """
        busy, record = threading.Event(), capi.compile_ir

        def announce(ir, kind, **fields):
            if kind.name == "ARTIFACT":
                busy.set()
            return record(ir, kind, **fields)

        capi.compile_ir = announce
        threading.Thread(target=multiply).start()
        busy.wait()
        if os.fork() == 0:
            signal.alarm(60)
            multiply()
            os._exit(0)
        assert os.wait()[1] == 0
    """
    finish(start(script))


@pytest.mark.gpu
def test_a_gpu_works_in_a_child_only_if_the_parent_has_not_used_it():
    script = """
        import torch

        def multiply_on_gpu():
            a, scale = torch.ones(8, 32).to(torch.float8_e4m3fn).cuda(), torch.ones(()).cuda()
            assert (fp8gemm.matmul(a, scale, a, scale) == 32).all()
            return lambda: fp8gemm.matmul(a, scale, a, scale)

        def in_child(function):
            if os.fork() == 0:
                try:
                    function()
                    print("ran", flush=True)
                except fp8gemm.NoDeviceError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()

        multiply()
        in_child(multiply_on_gpu)
        in_child(multiply_on_gpu())
    """
    assert finish(start(script)).startswith("ran\nthis process was forked from one that had used")


def test_a_child_is_told_that_its_parents_gpu_is_lost(monkeypatch):
    monkeypatch.setattr(devices, "_gpu_users", {os.getppid()})
    with pytest.raises(fp8gemm.NoDeviceError, match="use the 'spawn' start method"):
        devices.open_device(devices.Gpu(0))


def call_of(case, device):
    return functools.partial(run, case, allocate_inputs(case, device))


def test_a_warm_up_leaves_nothing_to_compile(device, compilations, capsys):
    cases = [Case(m, n, 176) for m in (1, 2) for n in (40, 48)]  # No other test has these.
    kernels = fp8gemm.warm_up(call_of(case, device) for case in cases)
    assert len(kernels) == compilations.count("ARTIFACT") == 2
    assert "] 2/2 kernels" in capsys.readouterr().err
    compilations.clear()
    for case in cases:
        run_and_check(case, device, data=("exact",))
    assert compilations == []


def test_a_warm_up_for_every_m_needs_no_device(capsys):
    case = Case(1, 32, 208)
    kernels = fp8gemm.warm_up([call_of(case, torch.device("meta"))], every_m=True, progress=False)
    assert set(kernels) >= {kernel_of(case.but(m=2**power)) for power in range(20)}
    assert len(entries()) == 1 + len(kernels) > 2
    assert capsys.readouterr().err == ""


def test_a_warm_up_reports_a_failure_after_the_rest():
    good, bad = kernel_of(Case(1, 40, 224)), fp8gemm.Kernel("nonsense")
    (error,) = warmup.load_in_parallel([(bad, None), (good, None)])
    assert isinstance(error, fp8gemm.CompileError)
    assert len(entries()) == 2


def test_an_assembler_that_finds_no_gpu_does_no_harm():
    helper = assembler.Assembler(ordinal=999)
    for _ in range(2):
        helper.assemble(bytes(1 << 20))
    helper.close()
    assert helper._process.returncode == 1


@pytest.mark.gpu
def test_an_assembler_fills_the_drivers_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_CACHE_PATH", str(folder := tmp_path / "driver"))
    monkeypatch.delenv("CUDA_CACHE_DISABLE", raising=False)
    helper = assembler.Assembler(ordinal=0)
    helper.assemble(kernel_of(Case(1, 40, 224)).artifact)
    assert any(b"fp8gemm_dense" in x.read_bytes() for x in folder.rglob("*") if x.is_file())
    helper.close()
    assert helper._process.returncode == 0
