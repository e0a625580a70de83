"""From a value that the guard masked to the nightly job's output and report."""

import json

import pytest
from msgspec.structs import replace

from codeeraser.core.keys import load_key
from codeeraser.state.catches import Catch, read_caught, record_catch
from tests.cli.running import leaks
from tests.guard.servers import guarding, saying, upstream_server
from tests.guard.wire import APIS
from tests.nightly.site import DB, new_site
from tests.scan.fakes import Fakes

pytestmark = pytest.mark.slow

API = APIS["completions"]


def test_the_nightly_job_lists_what_the_guard_masked(tiny, tmp_path):
    # With the tiny model's seed, the token would contain its password.
    site, token = new_site(tiny, tmp_path, DB), Fakes(1).github()
    file = next(file for file in tiny.planted if file.path == DB[0])
    value = file.text.reveal()[slice(*file.spans[0])]
    with upstream_server() as upstream, guarding(site.folder, upstream.url) as guard:
        for text in f"try {value}\n", f"try {value} or {token}\n":
            upstream.answer = saying(API, text, stream=False)
            guard.ask(API, stream=False).raise_for_status()

    ran = site.refresh()
    known, unknown = ran.json["guard"]
    assert (known["places"], known["replies"]) == ([{"path": DB[0], "line": DB[1]}], 2)
    assert (unknown["places"], unknown["replies"], unknown["rule"]) == ([], 1, "github-token")
    report = (site.state / "releases" / "0001" / "report.html").read_text()
    section = report[report.index("Masked by the guard") :]
    assert known["fingerprint"] in section and unknown["fingerprint"] in section
    text = site.refresh(form="text").out
    assert "The guard masked 2 values" in text and "in no scanned file [github-token" in text
    assert not leaks([value, token], [ran.out, ran.err, text], [site.state])


def test_old_damaged_and_forged_records_are_left_out(tmp_path):
    key = load_key()
    catch = Catch.now(API.path, "github-token", "a" * 32, key.id)
    record_catch(tmp_path, catch)
    (today,) = tmp_path.iterdir()
    forged = replace(catch, rule="\x1b[2J").to_line()
    later = json.dumps(json.loads(catch.to_line()) | {"format": 2})
    today.write_text("\n".join([catch.to_line(), forged, later, "[]", catch.to_line()[:50]]))
    (old := tmp_path / "guard-2001-01-01.jsonl").write_text(catch.to_line())
    assert [caught.replies for caught in read_caught(tmp_path, key, {})] == [1]

    today.unlink()
    record_catch(tmp_path, replace(catch, key_id="0" * 12))
    assert not old.exists()
    assert [c.where for c in read_caught(tmp_path, key, {})] == ["masked under another key"]
