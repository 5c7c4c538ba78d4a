import os

import pytest
from hypothesis import HealthCheck, settings

from tests.workspace import SHARED, Workspace

COMMON_SETTINGS = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=40, derandomize=True, **COMMON_SETTINGS)
settings.register_profile("long", max_examples=2000, **COMMON_SETTINGS)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def unset_notebook_variable(monkeypatch):
    monkeypatch.delenv("SPEECHRIG_NOTEBOOK", raising=False)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the directory of real data, shared/, beside the checkout")
    return SHARED
