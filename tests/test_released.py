"""What follows the manual of 0.1.0, or was stored by it, goes on working.

fixtures/released has the names that its manual shows, and a state folder after one `refresh`.
"""

import json
import shutil
from pathlib import Path

import click
import jsonschema
import pytest
from msgspec import to_builtins

from codeeraser.core.model_id import adapter_hash, hash_files
from codeeraser.core.settings import TYPES
from codeeraser.state.releases import read_release
from codeeraser_cli.main import cli
from scripts.schemas import FOLDER, schemas
from tests.nightly.site import DB, new_site

RELEASED = Path(__file__).parent / "fixtures" / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
MIRROR = ("ci/mirror.sh", 3)


@pytest.fixture(scope="module", autouse=True)
def key(own_key_and_settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CODEERASER_KEY", "the key of the fixtures")
        patch.setenv("CODEERASER_DETAILS", "1")
        yield


@pytest.fixture(scope="module")
def night(tiny, tmp_path_factory, key):
    """A repository like the fixtures', and what each command prints there today."""
    site, model = (
        new_site(tiny, tmp_path_factory.mktemp("night") / "site", DB),
        f"--model={tiny.model}",
    )
    (site.folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    adapter = f"--adapter={site.state / 'current'}"
    flags = {
        "verify": [model, adapter],
        "evaluate": [model, adapter],
        "erase": [model, "--out=../out"],
    }
    flags |= {"scan": [], "releases": [], "releases show": []}
    printed = {
        command: site.run(*command.split(), *flags.get(command, [model]), "--format=json").json
        for command in INTERFACE["fields"]
    }
    return site, printed


def paths(data, prefix=""):
    if isinstance(data, dict):
        for name, value in data.items():
            yield prefix + name
            yield from paths(value, f"{prefix}{name}.")
    for item in data if isinstance(data, list) else ():
        yield from paths(item, prefix)


@pytest.mark.parametrize("name", INTERFACE["flags"])
def test_every_flag_and_choice_is_still_there(name):
    command = cli
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    today = {
        flag: set(getattr(option.type, "choices", ()))
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
    }
    for flag, choices in INTERFACE["flags"][name].items():
        assert today[flag] >= set(choices)


def test_every_setting_is_still_there():
    assert TYPES.keys() >= set(INTERFACE["settings"])


def test_the_published_schemas_are_those_of_the_records():
    for path, text in schemas():
        assert path.read_text() == text, "Run scripts/schemas.py."
    settings = jsonschema.Draft202012Validator(json.loads((FOLDER / "settings.json").read_text()))
    assert settings.is_valid({"fail-on": "memorized", "exclude": ["vendor/"], "retain": "src"})
    assert not any(map(settings.is_valid, [{"quantize": "int4"}, {"trust-remote-code": True}]))


@pytest.mark.parametrize("command", INTERFACE["fields"])
def test_every_json_field_is_still_there_and_in_the_schema(night, command):
    printed = night[1][command]
    assert set(INTERFACE["fields"][command]) - set(paths(printed)) == set()
    names = dict.fromkeys(["probe", "erase", "verify"], "audit") | {"releases show": "release"}
    schema = FOLDER / f"{names.get(command, command.split()[0])}.json"
    jsonschema.validate(printed, json.loads(schema.read_text()))


def test_refresh_goes_on_from_the_released_state_without_training(night, tiny, tmp_path):
    """Weights differ from machine to machine, so the stored files get this one's and its hashes."""
    made, site = read_release(night[0].state, 1).erasure, new_site(tiny, tmp_path, DB)
    adapter = shutil.copytree(made.folder, site.state / "releases/0001/adapter")
    old = json.loads((RELEASED / "release.json").read_text())["erasure"]["subject"]
    new = to_builtins(made.model_id) | {"adapter": adapter_hash(adapter)}

    def restore(name, path):
        text = (RELEASED / name).read_text()
        for field in ("name", "weights", "stamp", "adapter"):
            text = text.replace(old[field], new[field])
        path.write_text(text)
        return path

    restore("codeeraser-manifest.json", adapter / "codeeraser-manifest.json")
    record = restore("release.json", adapter.with_name("release.json"))
    files = {file.name: hash_files([file]) for file in adapter.iterdir()}
    record.write_text(json.dumps(json.loads(record.read_text()) | {"files": files}))
    restore("ledger.json", site.state / "ledger.json")
    (site.state / "current").symlink_to("releases/0001/adapter")
    assert (site.scan(), site.current()) == ({DB: "erased", MIRROR: "not-memorized"}, 1)
    assert site.run("export", "--to=peft", "--out=../served", f"--model={tiny.model}").code == 0
    exported = json.loads((tmp_path.parent / "served/codeeraser-export.json").read_text())
    assert set(paths(exported)) >= set(
        paths(json.loads((RELEASED / "codeeraser-export.json").read_text()))
    )

    ran = site.refresh()
    assert (ran.code, ran.json["trained"], ran.json["rechecked"]) == (0, False, 1)
    assert (site.scan(), site.current()) == ({DB: "erased", MIRROR: "not-memorized"}, 1)
    assert site.refresh().json["probed"] == 0


def test_the_released_verdicts_file_and_baseline_are_read(tiny, tmp_path):
    site = new_site(tiny, tmp_path, DB)
    shutil.copy(RELEASED / "verdicts.jsonl", tmp_path / ".codeeraser-verdicts.jsonl")
    assert site.scan() == {DB: "erased", MIRROR: "not-memorized"}
    shutil.copy(RELEASED / "baseline.json", tmp_path / ".codeeraser-baseline.json")
    assert site.run("scan", "--format=json").statuses == {DB: "erased"}
