"""When the plugins leave vLLM and SGLang alone. The tests in test/clients start the engines."""

import sys
from types import SimpleNamespace

import pytest

from fp8gemm.integrations import sglang, vllm


def has_entered(plugin):
    return any(name.startswith(f"{plugin.__name__}.") for name in sys.modules)


@pytest.mark.parametrize("switch", [None, "0"])
@pytest.mark.parametrize(("engine", "plugin"), [("vllm", vllm), ("sglang", sglang)])
def test_installing_alone_changes_nothing(monkeypatch, engine, plugin, switch):
    monkeypatch.delenv(plugin.SWITCH, raising=False)
    if switch:
        monkeypatch.setenv(plugin.SWITCH, switch)
    # Importing it would now fail.
    monkeypatch.setitem(sys.modules, engine, None)
    plugin.register()
    assert not has_entered(plugin)


def test_an_unknown_vllm_keeps_its_own_kernels(monkeypatch, caplog):
    envs = SimpleNamespace(environment_variables={})
    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(__version__="0.320.1", envs=envs))
    monkeypatch.setitem(sys.modules, "vllm.envs", envs)
    monkeypatch.setenv(vllm.SWITCH, "1")
    vllm.register()
    assert "but this is 0.320.1. vLLM keeps its own kernels" in caplog.text
    assert not has_entered(vllm)
    assert vllm.SWITCH in envs.environment_variables


@pytest.mark.parametrize("version", ["0.5.23", "1.1.0", "1.01"])
def test_an_unknown_sglang_keeps_its_own_kernels(monkeypatch, caplog, version):
    monkeypatch.setitem(sys.modules, "sglang", SimpleNamespace(__version__=version))
    monkeypatch.setenv(sglang.SWITCH, "1")
    sglang.register()
    assert f"but this is {version}. SGLang keeps its own kernels" in caplog.text
    assert not has_entered(sglang)
