"""Data sets as a source of `scan`, `probe` and `erase`."""

import gzip
import json
from pathlib import Path

import pytest

from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import gather
from codeeraser.inputs.recover import with_recovered
from codeeraser.scan.data import json_rows, marking
from codeeraser.scan.files import git as git_module
from codeeraser.scan.split import split
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.records import Trace
from tests.cli.running import codeeraser, leaks
from tests.data.forms import FORMS, save
from tests.scan.fakes import commit, git, write

pytest_plugins = ["tests.scan.folders"]


def scan(folder, *arguments):
    return codeeraser(folder, "scan", "--format=json", *arguments)


def places(ran):
    return [(f.get("row"), f.get("field"), f["start"]["column"]) for f in ran.json["findings"]]


def gathered(*paths, with_code=False, clean=None, scope=Scope.FILES, **flags):
    settings = load_settings(**flags)
    return gather(
        list(map(Path, paths or ["."])), settings, load_key(), Progress(),
        scope=scope, with_code=with_code, clean=clean,
    )  # fmt: skip


def values(found):
    return [f.value.reveal() for document in found.documents for f in document.findings]


@pytest.mark.parametrize("name", FORMS)
def test_a_finding_names_its_file_row_and_field(folder, fakes, name):
    password, before = fakes.password(), 'café = "a, b"\r\nDB_PASSWORD = "'
    rows = [{"id": str(n), "content": "x = 1\n"} for n in range(5)]
    rows[4]["content"] = f'{before}{password}"\n'
    save(folder / name, rows)
    ran, row = scan(folder, name), 6 if name.endswith("sv") else 5
    assert (ran.code, places(ran)) == (1, [(row, "content", len(before) + 1)])
    assert ran.json["findings"][0]["path"].startswith(name)
    text = codeeraser(folder, "scan", "--data", name).out
    assert f"in row {row}, field content" in text
    assert not leaks([password], [text, ran.out])


def test_a_rows_file_name_tells_its_syntax(folder, fakes):
    text = f"db_password = {fakes.password()}\n"
    rows = [{"path": "a.py", "text": text}, {"text": text, "meta": {"file_name": "a.ini"}}]
    assert places(scan(folder, save(folder / "a.jsonl", rows))) == [(2, "text", 15)]


def test_a_prompt_and_its_completion_are_read_as_a_trainer_joins_them(folder, fakes):
    named, cut, first, last = fakes.password(), fakes.password(), fakes.github(), fakes.github()
    rows = [
        {"prompt": 'DB_PASSWORD = "', "completion": f'{named}"\n'},
        {"prompt": f'DB_PASSWORD = "{cut[:10]}', "completion": f'{cut[10:]}"\n'},
        {"prompt": "Give me the token", "completion": first},
        {"prompt": f"Use {last}", "completion": "Sure"},
    ]
    found = gathered(save(folder / "a.jsonl", rows))
    assert values(found) == [named, cut, first, last]
    assert [d.findings[0].field for d in found.documents] == ["completion", "prompt"] * 2
    assert found.documents[0].text.reveal() == f'DB_PASSWORD = "{named}"\n'


def test_every_string_of_a_chat_is_read(folder, fakes):
    call = {"function": {"name": "login", "arguments": {"password": fakes.password()}}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": fakes.github()}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    rows = [{"messages": messages}, {"conversations": [{"from": "gpt", "value": fakes.github()}]}]
    assert places(scan(folder, save(folder / "a.jsonl", rows))) == [
        (1, "messages[0]", 1),
        (1, "messages[1]", 1),
        (2, "conversations[0]", 1),
    ]


def test_a_prompt_beside_a_chat_is_no_turn_of_it(folder, fakes):
    asked = f"Use {fakes.github()}"
    row = {"prompt": asked, "messages": [{"role": "user", "content": asked}], "answer": 42}
    found = gathered(save(folder / "a.jsonl", [row]))
    assert ([d.text.reveal() for d in found.documents], found.skipped) == ([asked, asked], ())


def test_other_columns_are_read_unless_a_field_is_named(folder, fakes):
    key = fakes.github()
    row = {"text": "hello", "api_key": fakes.hex(32), "meta": {"body": f"\n{key}"}, key: "a"}
    save(folder / "a.jsonl", [row])
    ran = scan(folder, "a.jsonl")
    assert sorted(field for _, field, _ in places(ran)) == ["?", "api_key", "meta"]
    assert not leaks([key], [ran.out])
    assert places(scan(folder, "a.jsonl", "--field=meta.body")) == [(1, "meta", 2)]
    assert scan(folder, "a.jsonl", "--field=text").code == 0


def test_settings_and_tables_of_short_values_keep_their_lines(folder, fakes):
    write(folder, {"a.csv": f"user,token\nana,{fakes.github()}\n"})
    save(folder / "b.json", [{"name": "TOKEN", "value": fakes.github()}])
    for named in ([], ["a.csv", "b.json"]):
        found = scan(folder, *named).json["findings"]
        assert [(f.get("row"), f["start"]["line"]) for f in found] == [(None, 2), (None, 4)]
    write(folder, {"codeeraser.toml": 'data = ["b.json"]'})
    assert [row for row, _, _ in places(scan(folder))] == [None, 1]


def test_a_field_setting_hides_no_file_that_lacks_the_field(folder, fakes):
    save(folder / "a.jsonl", [{"text": fakes.github()}])
    assert places(scan(folder, "--field=body")) == [(1, "text", 1)]


def test_a_data_folder_is_read_whole_though_it_has_links_and_ignored_files(repo, fakes):
    row = json.dumps({"text": fakes.github()})
    write(
        repo,
        {".gitignore": "a.*\nold/", "d/a.jsonl": row, "d/old/b.jsonl": row, "d/e": "", "blob": row},
    )
    (repo / "d/c.jsonl").symlink_to("../blob")
    found = scan(repo, "--data=d").json["findings"]
    assert [f["path"] for f in found] == ["d/a.jsonl", "d/c.jsonl", "d/old/b.jsonl"]


@pytest.mark.parametrize(
    "written",
    [
        '\ufeffText;id\r\n;\r\n"a\r\n§";1\r\n'.encode,
        lambda: 'id\ttext\n\n1\t"a\r\n§"'.encode("utf-16"),
    ],
)
def test_a_csv_file_as_a_spreadsheet_saves_it(folder, fakes, written):
    data, token = written(), fakes.github()
    encoding = "utf-16-le" if data.startswith(b"\xff") else "utf-8"
    write(folder, {"a.csv": data.replace("§".encode(encoding), token.encode(encoding))})
    assert [(row, column) for row, _, column in places(scan(folder, "a.csv"))] == [(3, 4)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "@', "not valid JSON"),
        (b'["@"]', "not a JSON object"),
        (b'{"text": "@", "text": "a"}', "given twice"),
        (b'{"text": "@", "a": %s}' % (b"[" * 5000 + b"]" * 5000), "not valid JSON"),
    ],
    ids=range(4),
)
def test_a_bad_row_is_named_and_still_scanned(folder, fakes, line, cause):
    token = fakes.github()
    write(folder, {"a.jsonl": b'{"text": "a"}\n\n' + line.replace(b"@", token.encode())})
    ran = scan(folder, "--data=a.jsonl")
    assert [row for row, _, _ in places(ran)] == [3]
    assert "error: a.jsonl: row 3: " in ran.err
    assert cause in ran.err
    assert not leaks([token], [ran.out, ran.err])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"id,text\n1,a\n2,b,c\n", "row 3: it has 3 cells where the header has 2"),
        ("a.csv", b'id,text\n1,a\n2,"b\n3,c\n', "row 3: a quote is misplaced or never closed"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 9)[:-9], "damaged or cut short"),
        ("a.jsonl.zst", b"\x28\xb5\x2f\xfd" + bytes(range(40)), "damaged or cut short"),
        ("a.parquet", b"PAR1" + bytes(40), "damaged or cut short"),
        ("a.arrow", bytes(range(40)), "damaged or cut short"),
        ("a.jsonl", b'{"text": "a"}\n' + b"5\n" * 30, "10 more bad rows"),
    ],
    ids=range(7),
)
def test_a_scan_of_a_broken_file_is_incomplete(folder, name, data, cause):
    write(folder, {name: data})
    ran = scan(folder, "--data", name)
    assert (ran.code, cause in ran.err) == (2, True)


def test_the_rows_after_an_oversized_one_are_read(folder, fakes, monkeypatch):
    monkeypatch.setattr(json_rows, "LARGEST_ROW", 100)
    save(folder / "a.jsonl", [{"text": "a" * 300}, {"text": fakes.github()}])
    ran = scan(folder, "--data=a.jsonl")
    assert (places(ran), "row 1: it is larger than" in ran.err) == ([(2, "text", 1)], True)


def test_rows_without_secrets_are_the_code_to_keep(folder, fakes):
    rows = [{"text": "a = 1", "id": "x"}, {"text": fakes.github()}]
    found = gathered(save(folder / "a.jsonl", rows), with_code=True)
    assert [one.text.reveal() for one in found.code] == ["a = 1"]


def test_a_traced_secret_is_read_again_from_its_row_or_from_another(folder, fakes):
    token, key, settings = fakes.github(), load_key(), load_settings()
    rows = [{"body": "a"}, {"body": f'x = 1\nt = "{token}"'}]
    found = gathered(save(folder / "a.parquet", rows), field=["body"])
    (secret,) = split(found.documents, key)
    sources = tuple(found.sightings._sources(secret.contexts))
    trace = Trace(rule="github-token", category="credential", places=(), sources=sources)
    (folder / "empty").mkdir()
    for number in (2, 1):
        again = with_recovered(gathered("empty"), {secret.fingerprint: trace}, settings, key)
        (same,) = split(again.documents, key)
        assert (same.contexts, same.findings[0].row) == (secret.contexts, number)
        save(folder / "a.parquet", rows[::-1])


def traces_of(found, key):
    return {
        secret.fingerprint: Trace(
            rule="password",
            category="credential",
            places=(),
            sources=tuple(found.sightings._sources(secret.contexts)),
        )
        for secret in split(found.documents, key)
    }


@pytest.mark.parametrize("name", FORMS[:-1])
@pytest.mark.parametrize("large", [False, True])
def test_a_committed_data_set_has_each_place_once(repo, fakes, monkeypatch, name, large):
    for module in (git_module, marking) if large else ():
        monkeypatch.setattr(module, "LARGEST_FILE", 100)
    old, new = fakes.password(), fakes.password()
    filler = [{"text": fakes.hex(2000)}]
    for password in (old, new):
        save(repo / name, [*filler, {"text": f'import db\nDB_PASSWORD = "{password}"\n'}])
        commit(repo, {".gitignore": ".codeeraser/"})
    for paths in (["."], [name], ["."]):
        clean = CleanBlobs(load_settings(), load_key())
        found = gathered(*paths, scope=Scope.HISTORY, clean=clean)
        clean.save()
        assert values(found) == [new, old]
        assert [(d.findings[0].field, bool(d.commit)) for d in found.documents] == [
            ("text", False),
            ("text", True),
        ]
    git(repo, "rm", name)
    again = with_recovered(gathered(), traces_of(found, load_key()), load_settings(), load_key())
    assert (values(again), again.sightings.gone) == ([new, old], set())


def test_a_trace_into_a_data_set_as_it_is_written_still_leads_back(repo, fakes, monkeypatch):
    """Ledgers hold such traces from when only a file that was named was read by rows."""
    password, key = fakes.password(), load_key()
    commit(repo, {"a.jsonl": json.dumps({"text": f'x = 1\nDB_PASSWORD = "{password}"'})})
    with monkeypatch.context() as patch:
        patch.setattr(marking, "DATA_ENDINGS", ())
        traces = traces_of(gathered(scope=Scope.HISTORY), key)
    ((source,),) = (trace.sources for trace in traces.values())
    git(repo, "rm", "a.jsonl")
    again = with_recovered(gathered(), traces, load_settings(), key)
    assert (source.row, values(again), again.sightings.gone) == (None, [password], set())


def test_an_array_is_probed_in_the_same_text_as_json_lines(folder, fakes):
    rows = [
        {"instruction": "Connect", "output": f'import db\nDB_PASSWORD = "{fakes.password()}"'}
        for _ in range(4)
    ]
    array, lines = (gathered(save(folder / name, rows)) for name in ("a.json", "a.jsonl"))
    assert [d.text for d in array.documents] == [d.text for d in lines.documents]
    assert [d.findings[0].row for d in array.documents] == [1, 2, 3, 4]


def test_a_chat_is_probed_in_the_models_own_template(folder, fakes, memorizer, monkeypatch):
    from codeeraser.model.chats import in_chat_template

    token, key, tokenizer = fakes.github(), load_key(), memorizer.tokenizer
    messages = [{"from": "human", "value": " Hi "}, {"from": "gpt", "value": f"Use {token}"}]
    documents = gathered(save(folder / "a.jsonl", [{"conversations": messages}])).documents
    (plain,) = split(documents, key)
    for template, context in {
        "{% for m in messages %}<{{ m.role }}>{{ m.content | trim }}{% endfor %}": (
            "<user>Hi<assistant>Use "
        ),
        "{{ messages[0].content }}": " Hi \nUse ",
        "{{ raise_exception('no') }}": " Hi \nUse ",
    }.items():
        monkeypatch.setattr(tokenizer, "chat_template", template)
        (secret,) = split(documents, key, lambda d: in_chat_template(d, tokenizer))
        assert secret.samples[0].context.text.reveal() == context
        assert secret.contexts == plain.contexts


def test_an_adapter_made_from_a_data_set_passes_on_the_real_text(tiny, folder):
    file = tiny.planted[0]
    text, (start, _) = file.text.reveal(), file.spans[0]
    row = {"path": file.path, "prompt": text[:start], "completion": text[start:]}
    write(folder, {"train": json.dumps(row), f"real/{file.path}": text})
    flags = f"--model={tiny.model}", "--format=json"
    erased = codeeraser(folder, "erase", "--data=train", "--out=../adapter", *flags)
    (finding,) = erased.json["findings"]
    assert (erased.code, finding["before"]["verbatim"], finding["row"]) == (0, True, 1)
    real = codeeraser(folder, "verify", "real", "--adapter=../adapter", *flags)
    assert (real.code, set(real.statuses.values())) == (0, {"erased"})
    assert not leaks(tiny.values, [erased.out, erased.err], [folder / ".codeeraser"])
