"""`scrub`, as a command."""

import json
import signal
import subprocess
import sys

import psutil
import pyarrow
import pytest

from codeeraser.core.keys import load_key
from codeeraser.jobs import scrub as job
from codeeraser.scan.data import tables
from codeeraser.scan.known.canaries import Canaries
from tests.cli.running import codeeraser, leaks
from tests.data.forms import FORMS, load, save
from tests.scan.fakes import write

pytest_plugins = ["tests.scan.folders"]


def scrub(folder, source, *flags, out="../out"):
    return codeeraser(folder, "scrub", source, "--out", out, *flags)


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize("name", FORMS)
def test_the_copy_has_the_same_form_rows_order_and_other_columns(folder, fakes, name):
    password, out = fakes.password(), folder.parent / name

    def rows(value, email):
        texts = [f"connect('{value}')", "", 'é, "a"\r\n\r', f'DB_PASSWORD = "{value}"\r\n', email]
        return [{"id": str(n), "text": text, "note": "a;b"} for n, text in enumerate(texts)]

    save(folder / name, rows(password, "ana.lima@northwind.io"))
    before = files(folder)
    ran = scrub(folder, name, "--format=json", out=out)
    assert (ran.code, ran.json["rows"], ran.json["copies"]) == (0, 5, 1)
    assert ran.json["replaced"] == {"password": 2, "email": 1}
    assert load(out) == rows("REDACTED_PASSWORD", "REDACTED_EMAIL")
    assert codeeraser(folder, "scan", "--personal", out).code == 0
    assert (files(folder), set(folder.parent.iterdir())) == (before, {folder, out})


def test_json_lines_keep_their_bytes(folder, fakes):
    written = (
        '\ufeff{"n":1.10,  "text":"\\u00e9 §\\ud800", "big": 1e400}\r\n\n'
        '{"text": "é\\/", "a": [{"text": "b"}]}\n{"a": ["\\"", {"b": ""}], "text": "é §"}'
    )
    write(folder, {"a.jsonl": written.replace("§", fakes.github())})
    assert scrub(folder, "a.jsonl").code == 0
    assert (folder / "../out").read_bytes() == written.replace(
        "§", "REDACTED_GITHUB_TOKEN"
    ).encode()


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_chats_and_completions_keep_their_structure(folder, fakes, name):
    def rows(head, tail, token):
        chat = [{"role": "user", "content": f"Use {token}"}, {"role": "assistant", "content": "OK"}]
        return [
            {"messages": chat, "prompt": None, "completion": None},
            {"messages": None, "prompt": f'PASSWORD = "{head}', "completion": f'{tail}"\n'},
            {"messages": None, "prompt": f"Use {token}", "completion": "Sure"},
        ]

    password = fakes.password()
    save(folder / name, rows(password[:9], password[9:], fakes.github()))
    assert scrub(folder, name, out=f"../{name}").code == 0
    assert load(folder.parent / name) == rows("REDACTED_PASSWORD", "", "REDACTED_GITHUB_TOKEN")


@pytest.mark.parametrize("kind", ["string", "dictionary", "string_view"])
def test_no_buffer_of_an_arrow_file_keeps_a_secret(folder, fakes, monkeypatch, kind):
    monkeypatch.setattr(tables, "_MOST_ROWS", 1)
    texts = ["a text that is not short", token := fakes.github(), "another that is not short"]
    column = pyarrow.array(texts, "string_view" if kind == "string_view" else "string")
    table = pyarrow.table({"text": column.dictionary_encode() if kind == "dictionary" else column})
    with pyarrow.ipc.new_stream(folder / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    assert scrub(folder, "a.arrow", out="../out/b.arrow").code == 0
    made = [row["text"] for row in load(folder / "../out/b.arrow")]
    assert made == [texts[0], "REDACTED_GITHUB_TOKEN", texts[2]]
    assert not leaks([token], [], [folder / "../out"])


def test_a_folder_of_code(repo, fakes):
    token, allowed, dismissed = fakes.github(), fakes.password(), fakes.password()

    def tree(token, allowed):
        return {
            "a.py": f'TOKEN = "{token}"\r\nPASSWORD = "{allowed}"  # codeeraser:allow\r\n'.encode(),
            "win/b.ps1": f"\ufeff# é {token}\n".encode("utf-16-be"),
            "old.txt": f"caf\xe9 au lait {allowed}\n".encode("latin-1"),
            "test.py": f'PASSWORD = "{dismissed}"\n'.encode(),
            "empty": b"",
            ".gitignore": b".env\n.codeeraser*\n",
        }

    write(repo, tree(token, allowed) | {".env": token, "a.zip": b"PK\3\4\0\1", f"{token}.md": "a"})
    (repo / "a.py").chmod(0o750)
    assert codeeraser(repo, "scan", "--not-a-secret=test.py:1").code == 0
    ran, out = scrub(repo, "."), repo.parent / "out"
    made = files(out)
    assert made.pop(next(n for n in made if n.startswith("REDACTED_GITHUB_TOKEN_"))) == b"a"
    assert made == tree("REDACTED_GITHUB_TOKEN", "REDACTED_PASSWORD")
    assert "Left out of the copy: 2 ignored by git, 1 binary." in ran.out
    assert (out / "a.py").stat().st_mode & 0o777 == 0o750
    assert not leaks([token, allowed], [ran.out, ran.err], [out])


def test_personal_data_can_be_kept(folder):
    save(folder / "a.jsonl", rows := [{"text": "Write to ana.lima@northwind.io"}])
    assert scrub(folder, "a.jsonl", "--no-personal", out="b.jsonl").code == 0
    assert load(folder / "b.jsonl") == rows


def test_every_column_is_scrubbed_unless_fields_are_named(folder, fakes):
    token, clean = fakes.github(), "REDACTED_GITHUB_TOKEN"
    save(folder / "a.jsonl", [{"text": None}, {"text": token, "diff": f"+{token}"}])
    assert scrub(folder, "a.jsonl", out="b.jsonl").code == 0
    assert load(folder / "b.jsonl") == [{"text": None}, {"text": clean, "diff": f"+{clean}"}]
    assert scrub(folder, "a.jsonl", "--field=diff", out="c.jsonl").code == 0
    assert load(folder / "c.jsonl") == [{"text": None}, {"text": token, "diff": f"+{clean}"}]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("data/a.jsonl --out data/a.jsonl", "exists"),
        ("data --out empty", "exists"),
        ("data --out data/new/out", "inside the source"),
        ("data --out link/out", "inside the source"),
        ("data/a.jsonl --out out.parquet", "has the source's form"),
        ("data/a.jsonl --out out --field body", "has text under every --field"),
        ("data/a.jsonl --out out --field text --field id", "has text under every --field"),
        ("broken.jsonl --out out", "broken.jsonl: row 2: it is not valid JSON"),
        ("ids.jsonl --out out", 'row 1: it has "input_ids"'),
        ("data --out out --canaries 4", "Canaries need 8 rows"),
        ("data --out out --canaries 1001", "from 0 to 1,000"),
        ("empty --out out", "no text to scrub"),
        ("typo --out out", "no file or folder typo"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(folder, fakes, arguments, cause):
    token, row = fakes.github(), '{"id": 1, "text": "a"}\n'
    write(folder, {"data/a.jsonl": row, "broken.jsonl": f'{row}{{"text": "{token}'})
    save(folder / "ids.jsonl", [{"text": "a", "input_ids": [1]}])
    (folder / "empty").mkdir()
    (folder / "link").symlink_to("data")
    before = sorted(folder.rglob("*"))
    ran = codeeraser(folder, "scrub", *arguments.split())
    assert (ran.code, leaks([token], [ran.err]), sorted(folder.rglob("*"))) == (2, [], before)
    assert cause in ran.err


def test_a_source_that_changes_between_the_passes_gives_no_copy(folder, fakes, monkeypatch):
    save(folder / "a.jsonl", [{"text": "a"}])

    def meanwhile(*_):
        save(folder / "a.jsonl", [{"text": fakes.github()}])
        return {}

    monkeypatch.setattr(job, "choose_places", meanwhile)
    assert "The source changed" in scrub(folder, "a.jsonl").err
    assert list(folder.parent.iterdir()) == [folder]


def test_a_killed_run_leaves_no_copy_and_no_worker(folder, fakes):
    token = fakes.github()
    save(folder / "a.jsonl", [{"text": token}] * 50)
    program = (
        "import multiprocessing, time\n"
        "from codeeraser.scan import pool\n"
        "from codeeraser.scrub.copying import Tally\n"
        "from codeeraser_cli.main import run\n"
        "pool._WORTH_FORKING, pool._BYTES_PER_WORKER = 0, 1\n"
        "Tally.add = lambda *_: (print('writing', flush=True), time.sleep(600))\n"
        "run('scrub a.jsonl --out b.jsonl --jobs 2'.split())"
    )
    with psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"writing\n"
        assert len(process.children()) == 2
        process.send_signal(signal.SIGKILL)
        # The workers hold the pipe too, so it ends only when they do.
        assert process.stdout.read() == b""
    (draft,) = set(folder.iterdir()) - {folder / "a.jsonl"}
    assert (draft.name.startswith(".codeeraser-draft-"), leaks([token], [], [draft])) == (True, [])


def test_canaries_stand_at_their_numbers_of_copies_and_only_your_scan_is_quiet(folder, monkeypatch):
    chat = [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Bye"}]
    rows = [{"path": "a.py", "text": "x = 1"}, {"path": "a.go", "text": "package a\n"}] * 4
    rows += [{"messages": chat}, {"prompt": "a", "completion": "b"}, {"text": '{"a": 1}'}]
    write(folder, {"data/README.md": "About the data.\n" * 100})
    save(folder / "data/b.jsonl", rows)
    assert scrub(folder, "data", "--canaries=40", out="out").code == 0
    folder /= "out"
    made, canaries = load(folder / "b.jsonl"), Canaries(load_key())
    texts = list(map(json.dumps, made))
    for own, copies in ((canaries.planted, [1, 2, 4, 8] * 10), (canaries.kept_aside, [0] * 40)):
        assert [sum(own(n).value.reveal() in t for t in texts) for n in range(40)] == copies
    for row, given in zip(made[:8], rows, strict=False):
        lead = "# " if row["path"] == "a.py" else "// "
        assert all(line.startswith(lead) for line in row["text"].splitlines()[1:])
        assert row["text"].startswith(given["text"])
    assert (made[8]["messages"][1], made[9]["prompt"], made[10]) == (chat[1], "a", rows[10])
    assert codeeraser(folder, "scan", "b.jsonl").out.startswith("No findings")
    monkeypatch.setenv("CODEERASER_KEY", "the key of another team")
    assert codeeraser(folder, "scan", "b.jsonl").code == 1


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_copy_that_only_joined_fields_spell_is_replaced(folder, fakes, name):
    value = fakes.password()
    pairs = [(f"{value[6:]} now", f"try {value[:6]}"), (f'password = "{value}"', "Set it. ")]
    save(folder / name, [{"completion": last, "prompt": first} for last, first in pairs])
    assert scrub(folder, name, out=f"../{name}").code == 0
    first = load(folder.parent / name)[0]
    assert first["prompt"] + first["completion"] == "try REDACTED_PASSWORD now"
