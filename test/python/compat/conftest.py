import pytest

from fp8gemm.compat.deep_gemm import _settings


@pytest.fixture(autouse=True)
def _default_settings():
    yield
    vars(_settings.settings).update(vars(_settings.Settings()))
