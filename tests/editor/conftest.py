import os
import shutil
import sysconfig
from pathlib import Path

import pytest

# It keeps the second secret clear of the first one's hover.
CODE = """

def connect():
    return psycopg.connect(user=DB_USER, password=DB_PASSWORD)


def count_orders():
    with connect() as database:
        return database.execute("select count(*) from orders").fetchone()[0]


def close_order(number):
    with connect() as database:
        database.execute("update orders set closed = true where id = %s", [number])


"""


@pytest.fixture(scope="session")
def tools():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "codeeraser/editor-tools"
    assert (folder / "installed").exists(), "Run scripts/editor-tools.sh first."
    return folder


@pytest.fixture
def program():
    """The `codeeraser` of the environment that runs the tests."""
    return Path(sysconfig.get_path("scripts")) / "codeeraser"


@pytest.fixture
def workspace(tiny, repository):
    """Its app/db.py has a secret that the model has memorized, then one that it never saw."""
    shutil.copytree(tiny.model, repository / "models/tiny-coder")
    settings = 'model = "models/tiny-coder"\nexclude = ["models/"]\n'
    (repository / "codeeraser.toml").write_text(settings)
    with (repository / "app/db.py").open("a") as file:
        file.write(f'{CODE}GITLAB_TOKEN = "{tiny.unplanted[0].values[0].reveal()}"\n')
    return repository
