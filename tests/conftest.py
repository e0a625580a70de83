import os
import secrets

import pytest


@pytest.fixture(autouse=True, scope="session")
def own_key_and_settings(tmp_path_factory):
    """Tests see neither the developer's key nor their CODEERASER_* variables."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CODEERASER_")]:
            patch.delenv(name)
        patch.setenv("CODEERASER_KEY", secrets.token_hex(32))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
