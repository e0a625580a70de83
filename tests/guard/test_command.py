"""What the operator gives and gets: flags, new secrets, the log, metrics and health."""

import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.state.guarded import GUARDED, Guarded
from tests.cli.running import codeeraser, leaks
from tests.guard.servers import Answer, eventually, guarding, saying, upstream_server
from tests.guard.wire import APIS
from tests.nightly import scorer
from tests.scan.fakes import Fakes, commit, git, write
from tests.scan.spelling import SPELLINGS
from tests.team.office import VALUES, Office

API = APIS["completions"]


@pytest.fixture
def upstream():
    with upstream_server() as server:
        yield server


def passed(guard, upstream, text, prompt=""):
    upstream.answer = saying(API, text, stream=True)
    return API.text(guard.ask(API, prompt, stream=True).content)


def test_history_is_guarded_and_each_value_is_logged_without_its_text(upstream, tmp_path):
    f = Fakes()
    deleted, token, prompt = f.password(), f.github(), f"# {f.chars(12, 'aeklmn')}\n"
    git(tmp_path, "init")
    commit(tmp_path, {"db.py": f'DB_PASSWORD = "{deleted}"\n'})
    commit(tmp_path, {"db.py": "pass\n"})
    (finding,) = codeeraser(tmp_path, "scan", "--history", "--format", "json").json["findings"]
    with guarding(tmp_path, upstream.url) as guard:
        text = "try {0} or {1} or {0}\n"
        seen = passed(guard, upstream, text.format(deleted, token), prompt)
        assert seen == text.format("REDACTED", "REDACTED")
        eventually(lambda: len(guard.log) == 2)
        first, second = guard.log
        assert (first["rule"], first["fingerprint"]) == (finding["rule"], finding["fingerprint"])
        assert (second["rule"], second["route"]) == ("github-token", API.path)
        assert guard.metric("masked_total", rule="github-token") == 1
        assert guard.http.get("/healthz").json() == {"status": "ok", "known_secrets": 1}
        assert not leaks([deleted, token, prompt], guard.outputs, [tmp_path / ".codeeraser"])
        (stored,) = (tmp_path / ".codeeraser").glob("guard-*.jsonl")
        assert stored.read_text() == guard.out.read_text()
        guard.process.send_signal(signal.SIGTERM)
        assert (guard.process.wait(), "Traceback" in guard.err.read_text()) == (130, False)


def test_a_new_secret_is_picked_up_and_a_failing_scan_loses_none(upstream, tmp_path):
    value, code = Fakes().dashed_words(), tmp_path / "code"
    code.mkdir()
    with guarding(tmp_path, upstream.url, "code", "--rescan", "0.05") as guard:
        assert passed(guard, upstream, f"see {value} now") == f"see {value} now"
        write(code, {"db.py": f'DB_PASSWORD = "{value}"\n'})
        eventually(lambda: guard.metric("known_secrets") == 1)
        assert passed(guard, upstream, f"see {value} now") == "see REDACTED now"

        code.rename(tmp_path / "moved")
        eventually(lambda: guard.http.get("/healthz").status_code == 503)
        assert "New secrets may be missed" in guard.err.read_text()
        assert passed(guard, upstream, f"see {value} now") == "see REDACTED now"
        code.mkdir()
        eventually(lambda: guard.http.get("/healthz").status_code == 200)


def test_no_secret_is_forgotten_after_a_history_rewrite_a_restart_and_a_new_key(
    upstream, tmp_path, monkeypatch
):
    f = Fakes()
    values = [f.dashed_words(), f"{f.password(6)}@{f.password(6)}", "maple river stone cedar"]
    stored = [values[0], SPELLINGS["percent"](values[1]), values[2], "postgres"]
    git(tmp_path, "init")
    commit(tmp_path, {f"{n}.py": f'DB_PASSWORD = "{v}"\n' for n, v in enumerate(stored)})
    monkeypatch.setenv("CODEERASER_KEY", old := f.hex(32))
    with guarding(tmp_path, upstream.url) as guard:
        assert guard.metric("known_secrets") == len(stored)
    shutil.rmtree(tmp_path / ".git")
    for file in tmp_path.glob("*.py"):
        file.unlink()
    monkeypatch.setenv("CODEERASER_KEY", f.hex(32))
    refused = codeeraser(tmp_path, "guard", "--upstream", upstream.url, "--port", "0")
    assert (refused.code, "another fingerprint key" in refused.err) == (2, True)
    write(tmp_path, {"old": old})
    assert codeeraser(tmp_path, "key", "move", "--old-key", "old").code == 0

    with guarding(tmp_path, upstream.url) as guard:
        for value in (*values, SPELLINGS["base64"](values[0]), values[1].replace("@", "#")):
            assert passed(guard, upstream, f"see ({value}) now") == "see (REDACTED) now"
        text = 'sql.Open("postgres")\nDB_PASSWORD = "{}"\n'
        assert passed(guard, upstream, text.format("postgres")) == text.format("REDACTED")
        assert not leaks(values, guard.outputs, [tmp_path / ".codeeraser"])


def test_what_only_the_ledger_has_known_is_masked(upstream, tmp_path, monkeypatch):
    scorer.install(monkeypatch)
    office, value = Office(tmp_path / "code"), Fakes().dashed_words()
    office.write("db.py", f'DB_PASSWORD = "{value}"\n')
    office.teach(value, *VALUES.values())
    assert office.ask("probe").code == 1
    office.purge("db.py")
    with guarding(office.folder, upstream.url) as guard:
        assert passed(guard, upstream, f"see {value} now") == "see REDACTED now"


def test_the_first_format_of_the_guards_fingerprints_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/guarded-1.json", tmp_path / "guarded.json")
    key = Key(SecretText("the key of this fixture"))
    name = key.fingerprint(SecretText("14 Kiln Lane"))
    assert GUARDED.read(tmp_path, key) == {name: Guarded("street-address", True, True)}


def test_ignored_files_and_personal_values_are_known(upstream, tmp_path):
    f, phone = Fakes(), "020 7946 0958"
    names = ".env", "local/db.yaml", "build/deep/.env.local", "build/bundle.js"
    values = {name: f.dashed_words() for name in names}
    git(tmp_path, "init")
    commit(tmp_path, {".gitignore": ".env\nlocal/\nbuild/\n*.pyc\n", "a.md": f"Phone: {phone}\n"})
    write(tmp_path, {name: f'DB_PASSWORD="{value}"\n' for name, value in values.items()})
    write(tmp_path, {"a.pyc": b"\0\1\2", **{f"build/{n}.js": "" for n in range(200)}})
    text = "{} or {} or {} or {}\n"
    for flags, shown in ([], "REDACTED"), (["--no-personal"], phone):
        with guarding(tmp_path, upstream.url, *flags) as guard:
            seen = passed(guard, upstream, text.format(*list(values.values())[:3], phone))
            assert seen == text.format(*["REDACTED"] * 3, shown)
            bare = passed(guard, upstream, f"so {phone.replace(' ', '')} it is")
            assert bare == f"so {shown.replace(' ', '')} it is"
            assert guard.metric("known_secrets") == 3 + (not flags)


def test_it_answers_and_stops_while_nobody_reads_its_output(upstream, tmp_path):
    f, (unread, output) = Fakes(), os.pipe()
    # It then holds 20 lines.
    fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, 4096)
    with guarding(tmp_path, upstream.url, output=output) as guard:
        for _ in range(12):
            text = "".join(f"use {f.github()} now\n" for _ in range(5))
            upstream.answer = saying(API, text, stream=False)
            assert API.text(guard.ask(API, stream=False).content) == "use REDACTED now\n" * 5
        guard.process.terminate()
        assert guard.process.wait() == 130
    (stored,) = (tmp_path / ".codeeraser").glob("guard-*.jsonl")
    assert len(stored.read_text().splitlines()) == 60
    os.close(unread), os.close(output)


def test_an_allowed_route_that_turns_out_to_generate_text_is_refused(upstream, tmp_path):
    value, routes = Fakes().password(), ("/", "/v1/responses/input_tokens")
    with guarding(tmp_path, upstream.url, *(f"--allow-route={r}" for r in routes)) as guard:
        upstream.answer = Answer([b'{"input_tokens": 3}'])
        assert guard.http.post(routes[1], json={}).json() == {"input_tokens": 3}
        whole = Answer([json.dumps([{"generated_text": value}]).encode()])
        for upstream.answer in whole, saying(API, value, stream=True):
            response = guard.http.post("/", json={})
            assert (response.status_code, "generates text" in response.text) == (502, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--upstream", "localhost"], "--upstream must be a URL"),
        (["--upstream", "http://me:§@127.0.0.1"], "takes no password"),
        (["--pin-model", ""], "--pin-model is empty"),
        (["--allow-route", "/api/*"], "one exact path"),
        (["--allow-route", "/infill"], "always filtered"),
        *(
            (["--allow-route", path], "gives generated text")
            for path in ("/v1/audio/transcriptions", "/slots", "/generate")
        ),
        (["--timeout", "nan"], "--timeout"),
        (["nowhere"], "nowhere"),
        ([], "Choose another --host or --port"),
    ],
)
def test_bad_flags_are_refused(tmp_path, flags, message):
    value = Fakes().password()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        own = "--upstream", f"http://127.0.0.1:{port}", "--port", port
        ran = codeeraser(tmp_path, "guard", *own, *(flag.replace("§", value) for flag in flags))
    assert (ran.code, message in ran.err, value in ran.err) == (2, True, False), ran.err


def test_a_missing_extra_is_named(tmp_path):
    program = (
        "import sys; sys.modules['aiohttp'] = None; from codeeraser_cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "guard", "--upstream", "http://127.0.0.1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[guard]"' in done.stderr) == (2, True)
