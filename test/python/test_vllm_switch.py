"""When the plugin leaves vLLM alone. test/clients/test_vllm.py starts the engine."""

import sys
from types import SimpleNamespace

from fp8gemm.integrations import vllm as plugin


def test_installing_alone_changes_nothing(monkeypatch):
    monkeypatch.delenv(plugin.SWITCH, raising=False)
    # Importing it would now fail.
    monkeypatch.setitem(sys.modules, "vllm", None)
    plugin.register()
    assert f"{plugin.__name__}._linear" not in sys.modules


def test_an_unknown_release_keeps_its_own_kernels(monkeypatch, caplog):
    envs = SimpleNamespace(environment_variables={})
    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(__version__="0.320.1", envs=envs))
    monkeypatch.setitem(sys.modules, "vllm.envs", envs)
    monkeypatch.setenv(plugin.SWITCH, "1")
    plugin.register()
    assert "but this is 0.320.1. vLLM keeps its own kernels" in caplog.text
    assert f"{plugin.__name__}._linear" not in sys.modules
    assert plugin.SWITCH in envs.environment_variables
