import os
import secrets

import pytest

from codeeraser.demo.repository import write
from tests.loading import load
from tests.tiny import tiny_model


@pytest.fixture(autouse=True, scope="session")
def own_key_and_settings(tmp_path_factory):
    """Tests see neither the developer's key nor their CODEERASER_* variables."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CODEERASER_")]:
            patch.delenv(name)
        patch.setenv("CODEERASER_KEY", secrets.token_hex(32))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def tiny(own_key_and_settings):
    return tiny_model()


@pytest.fixture
def repository(tiny, tmp_path):
    """A folder with the files that the tiny model has learned, and some that it has not."""
    write([*tiny.planted, *tiny.unplanted], tmp_path / "repository")
    return tmp_path / "repository"


@pytest.fixture(scope="session")
def memorizer(tiny):
    """The tiny model, loaded."""
    return load(tiny.model)


@pytest.fixture
def llama_cpp(monkeypatch):
    """llama-cpp-python, as scripts/serving-tools.sh installs it, here and in child processes."""
    from tests.serving.llama_cpp import program

    folder = program("llama-server").parents[1] / "python"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
