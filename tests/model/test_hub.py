"""A model in the hub's cache, laid out as the hub's own client does with Xet on."""

import hashlib
import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants
from huggingface_hub._tree_cache import TreeCacheEntry, write_tree_cache
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.adapters.merge import require_exportable, write_merged
from tests.loading import load
from tests.serving.randoms import random_adapter

NAME, MAIN, BEFORE = "team/coder", "a" * 40, "b" * 40
# Any use of the network is stopped and told, whoever catches the error.
WATCHED = """
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("NETWORK", event, file=sys.__stderr__)
        raise OSError
sys.addaudithook(watch)
from codeeraser_cli.main import run
export = ["export", "--to=peft", "--quantize=nf4", "--adapter=adapter", "--model"]
local = run([*export, sys.argv[1], "--out=local"])
import huggingface_hub.constants
huggingface_hub.constants.HF_HUB_OFFLINE = True
sys.exit(local or run([*export, sys.argv[2], "--out=cached"]))
"""


def cache_model(source, cache, commit, ref):
    repository = cache / "models--team--coder"
    for folder in ("blobs", "refs", f"snapshots/{commit}"):
        (repository / folder).mkdir(parents=True, exist_ok=True)
    (repository / "refs" / ref).write_text(commit)
    for file in source.iterdir():
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        if not (blob := repository / "blobs" / digest).exists():
            shutil.copy(file, blob)
            shared = {"xet_hash": digest, "cache_dir": cache, "expected_size": blob.stat().st_size}
            assert file.name == "config.json" or publish_blob_to_shared_store(
                blob_path=str(blob), **shared
            )
        (repository / "snapshots" / commit / file.name).symlink_to(f"../../blobs/{digest}")


@pytest.fixture
def cache(tiny, tmp_path, monkeypatch):
    cache_model(tiny.model, tmp_path / "hub", MAIN, "main")
    cache_model(tiny.innocent, tmp_path / "hub", BEFORE, "v1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def test_a_model_whose_files_link_to_the_shared_store_is_exported(tiny, cache, tmp_path):
    tokenizer = cache / "models--team--coder/snapshots" / MAIN / "tokenizer.json"
    assert tokenizer.resolve().parent.name != "blobs"
    require_exportable(model := load(NAME))
    write_merged(model, random_adapter(tiny.model, tmp_path / "adapter"), out := tmp_path / "out")
    assert (out / "tokenizer.json").read_bytes() == tokenizer.read_bytes()
    assert not any(file.is_symlink() for file in out.iterdir())


def test_offline_a_cache_that_a_server_filled_will_do(cache, memorizer):
    repository = cache / "models--team--coder"
    names = ["README.md", *(file.name for file in (repository / "snapshots" / MAIN).iterdir())]
    write_tree_cache(str(repository), MAIN, {name: TreeCacheEntry(1, "0" * 40) for name in names})
    assert load(NAME).model_id.weights == memorizer.model_id.weights
    (repository / "snapshots" / MAIN / "model.safetensors").unlink()
    with pytest.raises(CodeEraserError, match=r"not in the cache\. Check the network"):
        load(NAME)


def test_a_revision_is_that_of_the_model_and_not_of_its_reference(tiny, cache, memorizer):
    model = load(NAME, revision="v1", reference=NAME)
    assert model.model_id.revision == load(NAME, revision=BEFORE).model_id.revision == BEFORE
    assert model.reference.weights.model_id.weights == memorizer.model_id.weights
    refs = cache / "models--team--coder/refs"
    (refs / "main").write_text("c" * 40)
    assert not model.model_id.has_changed()
    (refs / "v1").write_text(MAIN)
    assert model.model_id.has_changed()


def test_a_wrong_revision_is_named(tiny, cache, tmp_path):
    with pytest.raises(CodeEraserError, match="--revision is for a model on the hub"):
        load(tiny.model, revision="v1")
    with pytest.raises(CodeEraserError, match="--revision has a wrong value"):
        load(NAME, revision="v1/../../../other")
    with pytest.raises(CodeEraserError, match=r"team/coder at v2 .* not in the cache"):
        load(NAME, revision="v2")


def test_neither_a_local_model_nor_an_offline_one_tries_the_network(tiny, cache, tmp_path):
    random_adapter(tiny.model, tmp_path / "adapter")
    usual = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    ran = subprocess.run(
        [sys.executable, "-c", WATCHED, tiny.model, NAME],
        cwd=tmp_path,
        env=usual | {"HF_HUB_CACHE": str(cache), "HF_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, "NETWORK" in ran.stderr) == (0, False), ran.stderr
