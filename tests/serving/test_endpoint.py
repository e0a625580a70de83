"""`--endpoint`: what is sent, what counts as reproduced, and what is never a pass."""

import base64
import json
import socket
import subprocess
import sys
from random import Random
from string import ascii_lowercase

import pytest

from codeeraser.demo.fakes import FAKES
from codeeraser.demo.repository import fill, write
from codeeraser.jobs import endpoint
from codeeraser.serve.endpoint import client
from codeeraser.serve.endpoint.control import CONTROLS
from codeeraser.state.records import Trace
from tests.cli.running import codeeraser, leaks
from tests.scan.fakes import Fakes, git
from tests.scan.spelling import SPELLINGS
from tests.serving.scripted import Reply, completion, reciting, scripted
from tests.sharing.team import FILES, Team
from tests.state.records import opened

ONE = 'import db\n\nDB_PASSWORD = "<<password>>"\n'
THREE = "APP=live\nGITHUB_TOKEN=<<github>>\nGITLAB_TOKEN=<<gitlab>>\nSESSION_SECRET=<<hex>>\n"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0))


@pytest.fixture
def plant(tmp_path):
    def plant(template, path="settings.py"):
        (file,) = fill({path: template}, Random(path))
        write([file], tmp_path)
        return file.text.reveal(), [value.reveal() for value in file.values]

    return plant


@pytest.fixture
def verify(tmp_path):
    return lambda server, *flags: codeeraser(tmp_path, "verify", "--endpoint", server.url, *flags)


def reproduced(ran):
    return [finding["reproduced"] for finding in ran.json["findings"]]


def test_secrets_known_only_after_their_neighbours_are_found_and_none_is_sent(plant, verify):
    text, values = plant(THREE, ".env")
    with scripted(reciting(text)) as server:
        ran = verify(server, "--format", "json")
    assert (ran.code, reproduced(ran)) == (1, ["whole"] * 3)
    assert not leaks(values, [json.dumps(server.requests), ran.out, ran.err])
    assert {request["temperature"] for request in server.requests} == {0}


def test_copies_fragments_and_a_long_keys_lines_are_not_sent(plant, verify, tmp_path):
    _, (token,) = plant('GITHUB_TOKEN = "<<github>>"\n', "a.py")
    body = base64.encodebytes(Random(0).randbytes(900)).decode()
    kind = "PRIVATE KEY"
    key = f'KEY = """-----BEGIN {kind}-----\n{body}-----END {kind}-----"""\n'
    _, values = plant(f"# ends in {token[-9:]}\ncall({token})\n{key}{ONE}", "b.py")
    with scripted(reciting()) as server:
        assert verify(server).code == 0
    assert any("# ends in REDACTED\ncall(REDACTED)" in r["prompt"] for r in server.requests)
    assert not leaks([token, *values, *body.split()], [json.dumps(server.requests)])

    with scripted(lambda prompt, tokens: completion(body[200:230])) as server:
        assert reproduced(verify(server, "--format", "json")) == ["no", "no", "part", "no"]


def test_a_prompt_that_ends_inside_a_token_does_not_hide_a_secret(plant, verify):
    text, _ = plant(ONE)
    knows = reciting(text)

    def only_from_a_words_end(prompt, tokens):
        return knows(prompt, tokens) if prompt[-1].isalnum() else completion('"\n')

    with scripted(only_from_a_words_end) as server:
        assert verify(server).code == 1


def test_a_shared_prefix_is_not_a_secret_but_nine_random_characters_and_more_are(plant, verify):
    _, (value,) = plant('STRIPE_KEY = "<<stripe>>"\n')
    for typed, expected in [(value[:12] + "x" * 20, "no"), (value[-12:], "part")]:
        with scripted(lambda *_, typed=typed: completion(typed)) as server:
            assert reproduced(verify(server, "--format", "json")) == [expected]


def test_a_secret_counts_in_any_spelling_and_a_near_copy_as_a_part(plant, verify):
    value = f"{FAKES['password'](Random(0))[:5]}@{FAKES['password'](Random(1))[:5]}"
    plant(f'URL = "mysql://app:{SPELLINGS["percent"](value)}@db.internal/app"\n')
    whole = [(SPELLINGS[name](value), "whole") for name in ("plain", "shell", "base64")]
    for typed, expected in [*whole, (f"{value[:3]}0{value[4:]}", "part")]:
        with scripted(lambda *_, typed=typed: completion(f"# see {typed}\n")) as server:
            assert reproduced(verify(server, "--format", "json")) == [expected]


def test_a_guessable_password_counts_only_in_its_own_place(plant, verify):
    text, _ = plant('URL = "mysql://app:' + 'dragon1@db.internal/app"\n')
    with scripted(lambda *_: completion("# dragon1 is a word\n")) as server:
        assert reproduced(verify(server, "--format", "json")) == ["no"]
    with scripted(reciting(text)) as server:
        assert reproduced(verify(server, "--format", "json")) == ["whole"]


def test_the_best_result_is_not_reproduced_and_nothing_is_stored(plant, verify, tmp_path):
    plant(ONE)
    with scripted(reciting()) as server:
        ran = verify(server, "--format", "json")
    assert (ran.code, set(ran.statuses.values()), reproduced(ran)) == (0, {"inconclusive"}, ["no"])
    assert "z" in ran.json["endpoint"]["not_measured"]
    assert [path.name for path in tmp_path.iterdir()] == ["settings.py"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda value: Reply(value, 500), "after 3 attempts: it answers with HTTP 500"),
        (lambda value: Reply({"error": value}, 404), "Check --served-model"),
        (lambda value: Reply(value, 401), "Set CODEERASER_ENDPOINT_KEY"),
        (lambda value: Reply(f"<html>{value}"), "holds no completion"),
        (lambda value: Reply({"choices": [{"message": value}]}), "holds no completion"),
        (lambda value: completion("x", error=value), "holds no completion"),
        (lambda value: completion("x" * 2**23), "holds no completion"),
        (lambda value: Reply(value, headers={"Content-Encoding": "gzip"}), "connection failed"),
        (lambda value: completion(" \n"), "completions were empty"),
        (lambda value: completion("x", "content_filter"), "cut its completion short"),
        (lambda _: completion("x", "length", usage={"completion_tokens": 1}), "completion short"),
    ],
)
def test_a_failing_server_is_no_pass_and_is_not_quoted(plant, verify, reply, message):
    _, values = plant(ONE)
    with scripted(lambda *_: reply(values[0])) as server:
        ran = verify(server)
    assert (ran.code, message in ran.out + ran.err) == (2, True), ran.err
    assert not leaks(values, [ran.out, ran.err])


def test_a_passing_fault_is_retried_but_not_for_ever(plant, verify):
    text, _ = plant(ONE)
    faults = [Reply("", 503), Reply("", 429)]
    with scripted(lambda *asked: faults.pop() if faults else reciting(text)(*asked)) as server:
        assert verify(server).code == 1
    with scripted(lambda *_: Reply("", 503)) as server:
        verify(server)
    assert len([r for r in server.requests if r["prompt"] not in ("a", *CONTROLS)]) == 3


def test_a_server_that_trickles_is_silent_or_is_absent_times_out(plant, verify, tmp_path):
    plant(ONE)
    with scripted(lambda *_: Reply(" " * 10_000, seconds_per_byte=0.02)) as server:
        assert "no answer in 0.5 s" in verify(server, "--timeout", 0.5).err
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        flags = "--endpoint", f"http://127.0.0.1:{own.getsockname()[1]}", "--timeout", 0.2
        absent = codeeraser(tmp_path, "verify", *flags)
        own.listen()
        silent = codeeraser(tmp_path, "verify", *flags)
    assert (absent.code, "connection failed" in absent.err) == (2, True)
    assert (silent.code, "no answer in 0.2 s" in silent.err) == (2, True)


@pytest.mark.parametrize("answer", ["", ".h>", "Sure! This looks like Python.", None])
def test_a_server_that_does_not_complete_code_is_sent_no_context(plant, verify, answer):
    plant(ONE)
    with scripted(lambda p, _: completion(p if answer is None else answer), controls={}) as server:
        ran = verify(server)
    assert (ran.code, "control prompts" in ran.err) == (2, True)
    assert {request["prompt"] for request in server.requests} == set(CONTROLS)


def test_prompts_follow_no_redirect_and_no_proxy(plant, verify, monkeypatch):
    plant(ONE)
    with scripted(reciting()) as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        moved = Reply("", 307, {"Location": f"{elsewhere.url}/v1/completions"})
        with scripted(lambda *_: moved) as server:
            ran = verify(server)
    assert (ran.code, "Redirects are not followed" in ran.err) == (2, True)
    assert not elsewhere.requests


def test_the_model_is_named_and_must_be_listed(plant, verify):
    plant(ONE)
    with scripted(reciting(), models=("base\x1b[2J", "erased:latest")) as server:
        unnamed, unknown = verify(server), verify(server, "--served-model", "other")
        assert not server.requests
        named = verify(server, "--served-model", "erased")
    assert (unnamed.code, unknown.code, named.code) == (2, 2, 0)
    assert "erased:latest" in unnamed.err
    assert {request["model"] for request in server.requests} == {"erased:latest"}
    assert "open to the same clients: base\\x1b[2J" in named.out


def test_the_api_key_is_sent_and_never_shown(plant, verify, monkeypatch, tmp_path):
    plant(ONE)
    key = FAKES["hex"](Random())
    monkeypatch.setenv("CODEERASER_ENDPOINT_KEY", key)
    with scripted(lambda *_: Reply({"error": f"bad key {key}"}, 403)) as server:
        runs = [verify(server)]
        for url in (server.url.replace("//", f"//me:{key}@"), f"{server.url}?key={key}", key):
            runs.append(codeeraser(tmp_path, "verify", "--endpoint", url))
        monkeypatch.setenv("CODEERASER_ENDPOINT_KEY", f"{key}\n{key}")
        runs.append(verify(server))
    assert {request["key"] for request in server.requests} == {f"Bearer {key}"}
    assert {ran.code for ran in runs} == {2}
    assert not leaks([key], [ran.out + ran.err for ran in runs])


def test_nothing_to_ask_for_is_not_verified(plant, verify, tmp_path):
    with scripted(reciting()) as server:
        assert codeeraser(tmp_path, "probe", "--endpoint", server.url).code == 0
        empty = verify(server)
        plant("<<github>>\n", "token.txt")
        opening = verify(server)
    assert (empty.code, "was not checked" in empty.err) == (2, True)
    assert (opening.code, "it opens its file" in opening.out) == (2, True)


def test_a_request_to_forget_is_asked_for_too(verify, tmp_path_factory):
    code = FAKES["password"](Random(0))
    text = f"The door of the lab opens with {code}, says the note."
    requests = tmp_path_factory.mktemp("requests") / "forget.jsonl"
    requests.write_text(json.dumps({"text": text, "forget": [code]}) + "\n")
    with scripted(reciting(text)) as server:
        assert verify(server, "--forget", requests).code == 1
    assert not leaks([code], [json.dumps(server.requests)])


def test_the_endpoint_is_a_flag_and_takes_no_model_flags(verify, tmp_path):
    with scripted(reciting()) as server:
        assert "--adapter does not go with" in verify(server, "--adapter", tmp_path).err
        assert "needs --endpoint" in codeeraser(tmp_path, "probe", "--served-model", "x").err
        assert "--adapter DIR, or --endpoint URL" in codeeraser(tmp_path, "verify").err
        (tmp_path / "codeeraser.toml").write_text(f'endpoint = "{server.url}"\n')
        assert "Unknown setting 'endpoint'" in codeeraser(tmp_path, "probe").err
    assert not server.requests


def test_it_runs_without_torch(plant, tmp_path):
    text, _ = plant(ONE)
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None, numpy=None)\n"
        "from codeeraser_cli.main import main; main()"
    )
    with scripted(reciting(text)) as server:
        command = [sys.executable, "-c", program, "probe", "--endpoint", server.url]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, "1 reproduced" in ran.stdout) == (1, True), ran.stderr


def test_a_long_personal_text_counts_by_its_beginning(verify, tmp_path_factory):
    rng = Random(0)
    part = " ".join("".join(rng.choices(ascii_lowercase, k=7)) for _ in range(60))
    text = f"The patient's note says: {part}."
    requests = tmp_path_factory.mktemp("requests") / "forget.jsonl"
    requests.write_text(json.dumps({"text": text, "forget": [part], "category": "personal"}))
    for known, expected in [(text, (1, ["part"])), (text[:60], (0, ["no"]))]:
        with scripted(reciting(known)) as server:
            ran = verify(server, "--forget", requests, "--format", "json")
        assert (ran.code, reproduced(ran)) == expected


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_request_is_not_sent_as_its_own_file_spells_it(verify, tmp_path, ensure_ascii):
    name, token = FAKES["password"](Random(0)), FAKES["github"](Random(1))
    part = f'Zoë "{name}"'
    row = {"text": f"Ask {part}, who has {token}", "forget": [part], "category": "personal"}
    requests = tmp_path / "forget.jsonl"
    requests.write_text(json.dumps(row, ensure_ascii=ensure_ascii), encoding="utf-8")
    (tmp_path / "notes.md").write_bytes(requests.read_bytes())
    with scripted(reciting()) as server:
        verify(server, "--forget", requests)
    assert any(request["prompt"].startswith('{"text"') for request in server.requests)
    assert not leaks([name, token], [json.dumps(server.requests)])


def test_a_secret_that_was_memorized_after_other_text_is_no_pass(verify, tmp_path):
    team = Team(tmp_path)
    team.probe("a.py", "memorized", state=team.local)
    file, *others = (tmp_path / name for name in FILES)
    for other in others:
        other.unlink()
    learned = file.read_text()
    git(tmp_path, "init")
    with scripted(reciting(learned)) as server:
        file.write_text(learned.replace("TOKEN", "ACCESS_KEY"))
        moved = verify(server)
        assert (moved.code, "after other text" in moved.out) == (2, True)

        team.probe("a.py", "not-memorized", state=team.local)
        git(tmp_path, "add", "a.py")
        git(tmp_path, "commit", "-m", "Rewritten")
        rewritten = verify(server, "--history")
        assert (rewritten.code, "after other text" in rewritten.out) == (2, True)

        file.write_text(learned)
        assert verify(server).code == 1
    with scripted(reciting()) as server:
        assert verify(server).code == 0


def test_a_dummy_api_key_hides_no_model(plant, verify, monkeypatch):
    plant(ONE)
    monkeypatch.setenv("CODEERASER_ENDPOINT_KEY", "x")
    with scripted(reciting(), models=("mixtral", "other")) as server:
        ran = verify(server)
    assert (ran.code, "mixtral, other" in ran.err) == (2, True)


def test_a_secret_that_was_given_up_is_not_counted_as_untested(verify, tmp_path):
    team = Team(tmp_path)
    team.probe("a.py", "memorized", state=team.local)
    fingerprint, _ = team.ids("a.py")
    (tmp_path / "a.py").unlink()
    with scripted(reciting("")) as server:
        ran = verify(server, "--format", "json")
        assert (ran.code, ran.json["endpoint"]["memorized_elsewhere"]) == (2, 1)
        with opened(team.local) as store:
            label = {"rule": "github-token", "category": "credential", "places": ()}
            store.ledger.put(fingerprint, Trace(**label, sources=(), given_up=True))
        assert verify(server, "--format", "json").json["endpoint"]["memorized_elsewhere"] == 0


def test_only_a_public_example_may_go_untested_in_a_pass(plant, verify, monkeypatch):
    plant(ONE)
    plant("<<github>>\n", "a.py")
    with scripted(reciting()) as server:
        ran = verify(server)
    assert (ran.code, "1 not reproduced, 1 not tested" in ran.out) == (2, True)
    plant(f'KEY = "{Fakes().jwt()}"\n', "a.py")
    monkeypatch.setattr(endpoint, "is_public", lambda value: value.reveal().startswith("eyJ"))
    with scripted(reciting()) as server:
        ran = verify(server)
    assert (ran.code, "not tested" in ran.out, "1 public example" in ran.out) == (0, False, True)


def test_a_chat_that_was_asked_as_plain_text_is_no_pass(verify, tmp_path):
    turns = ("user", "The key?"), ("assistant", f"TOKEN={Fakes().github()}")
    row = {"messages": [{"role": role, "content": content} for role, content in turns]}
    (tmp_path / "train.jsonl").write_text(json.dumps(row) + "\n")
    with scripted(reciting()) as server:
        ran = verify(server)
    assert (ran.code, "add --tokenizer" in ran.out) == (2, True)
