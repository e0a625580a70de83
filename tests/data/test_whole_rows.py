"""No part of a row passes unread, and none keeps its secret."""

import json
import re
from base64 import b64encode
from datetime import date, datetime
from random import Random

import pyarrow
import pytest
from pyarrow import parquet

from codeeraser import api
from codeeraser.core.errors import CodeEraserError
from tests.cli.running import codeeraser, leaks
from tests.data.forms import load, save
from tests.scan.fakes import write

pytest_plugins = ["tests.scan.folders"]


def scan(folder, *arguments):
    ran = codeeraser(folder, "scan", "--format=json", *arguments)
    return ran.code, [finding.get("row") for finding in ran.json["findings"]]


def chat(**more):
    return {"messages": [{"role": "assistant", "content": "a", **more}]}


@pytest.mark.parametrize("name", ["role", "from", "type"])
def test_an_argument_named_like_a_label_is_scrubbed(folder, fakes, name):
    def rows(password):
        return [chat(arguments={name: f"postgres://u:{password}@db/x"})]

    password = fakes.password()
    save(folder / "a.jsonl", rows(password))
    assert scan(folder, "a.jsonl") == (1, [1])
    assert codeeraser(folder, "scrub", "a.jsonl", "--out=b.jsonl").code == 0
    assert not leaks([password], [json.dumps(load(folder / "b.jsonl"))])


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ({"text": "a", "tokens": {"@": True}}, []),
        ({"text": "a", "tokens": [{"@": {"user": "b"}}]}, []),
        ({"text": "a", "@": "b\nc"}, []),
        ({"text": "a", "@": None}, []),
        (chat(arguments={"@": "b"}), []),
        (chat(arguments={"@": {"text": "b"}}), ["--field=messages"]),
        (chat(role="@"), []),
        (chat(content=[{"type": "@", "text": "b"}]), ["--field=messages"]),
    ],
)
def test_a_secret_in_a_key_or_a_role_is_replaced(folder, fakes, row, flags):
    text = f"{json.dumps(chat())}\n{json.dumps(row)}"
    write(folder, {"a.jsonl": text.replace("@", fakes.github())})
    assert scan(folder, "a.jsonl", *flags) == (1, [2])
    assert codeeraser(folder, "scrub", "a.jsonl", "--out=b.jsonl", *flags).code == 0
    assert (folder / "b.jsonl").read_text() == text.replace("@", "REDACTED_GITHUB_TOKEN")


def scrubbed(folder, name, rows):
    api.scrub(save(folder / name, rows), out=folder / f"clean-{name}")
    return load(folder / f"clean-{name}")


def test_keys_that_differed_still_do(folder):
    rows = [{"text": "a", "seen": {"ana.lima@northwind.io": 1, "rui.melo@northwind.io": 2}}]
    (row,) = scrubbed(folder, "a.jsonl", rows)
    assert row["seen"] == {"REDACTED_EMAIL": 1, "REDACTED_EMAIL_2": 2}


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_number_stays_a_number(folder, name):
    def rows(number):
        arguments = {"phone": number}
        return [chat(arguments=arguments, raw=json.dumps({"a": json.dumps(arguments, indent=1)}))]

    assert scrubbed(folder, name, rows(4152867301)) == rows(0)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_a_phone_number_that_pandas_made_a_float_is_replaced(folder, name):
    rows = [{"text": "Please call me back about it", "phone": 4152867301.0, "score": 0.5}]
    (row,) = scrubbed(folder, name, rows)
    assert (row["phone"], float(row["score"])) in ((0, 0.5), ("REDACTED_PHONE_NUMBER.0", 0.5))


@pytest.mark.parametrize("kind", [date, datetime])
def test_a_date_of_birth_in_a_column_of_dates_is_replaced(folder, kind):
    rows = [{"text": "a", "dob": kind(1984, 3, 27), "sent": kind(2024, 5, 6)}]
    assert scrubbed(folder, "a.parquet", rows) == [rows[0] | {"dob": kind(1970, 1, 1)}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,messages\n1,\"[{'content': 'cd app\\nmysql -uroot -p§\\nls'}]\"\n"),
        ("a.jsonl", '"cd app\\nmysql -uroot -p§"\n"ls"\n'),
        ("a.yaml", 'run: "cd app\\n\\tredis-cli -a §\\nls"\n'),
        ("a.py", 'os.system("cd app\\nmysql -uroot -p§\\nls")\n'),
        ("a.txt", 'id\ttext\r\n1\t"DB_PASSWORD = ""§"""\r\n'),
    ],
)
def test_text_inside_a_string_or_a_cell_of_any_file_is_scrubbed(folder, fakes, name, text):
    write(folder, {name: text.replace("§", fakes.password())})
    api.scrub(name, out=f"clean-{name}")
    assert re.sub(r"REDACTED\w+", "§", (folder / f"clean-{name}").read_bytes().decode()) == text


def test_a_secret_in_the_schema_of_a_table_is_refused(folder, fakes):
    save(folder / "a.parquet", [{"text": "a", "tokens": {(token := fakes.github()): True}}])
    ran = codeeraser(folder, "scrub", "a.parquet", "--out=b.parquet")
    assert (ran.code, "a.parquet: row 1: a secret stands in the name" in ran.err) == (2, True)
    assert not (folder / "b.parquet").exists()
    assert not leaks([token], [ran.out, ran.err])


def test_bytes_and_maps_keep_their_types(folder, fakes):
    def table(token):
        pairs = pyarrow.array([[("a", token)]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
        return pyarrow.table({"raw": [token.encode()], "pairs": pairs})

    parquet.write_table(table(fakes.github()), folder / "a.parquet")
    api.scrub("a.parquet", out="b.parquet")
    assert load(folder / "b.parquet") == table("REDACTED_GITHUB_TOKEN").to_pylist()


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
def test_every_layout_is_scrubbed(folder, fakes, name):
    def rows(new, command, email):
        def code():
            return f'DB_PASSWORD = "{new()}"'

        call = json.dumps({"command": f"cd app\nmysql -uroot -p{command}"})
        row = chat(tool_calls=[{"function": {"name": "bash", "arguments": call}}]) | {
            "diff": f"+{code()}",
            "author": email,
            "chosen": {"from": "gpt", "value": code()},
            "history": [["Show the settings", code()]],
            "segments": [{"label": True, "text": code()}],
        }
        return [row, dict.fromkeys(row)]

    made = scrubbed(folder, name, rows(fakes.password, fakes.password(), "ana.lima@northwind.io"))
    assert made == rows(lambda: "REDACTED_PASSWORD", "REDACTED_COMMAND_PASSWORD", "REDACTED_EMAIL")


@pytest.mark.parametrize(
    "columns",
    [
        {"password": {"value": "@"}},
        {"passwords": {"admin": "@"}},
        {"auth": ["admin", "@"]},
        {"args": ["login", "--password", "@"]},
        {"Password (prod)": "@"},
        {"Password for the VPN": "@"},
    ],
)
def test_a_name_further_off_still_marks_its_value(folder, fakes, columns):
    row = json.dumps({"text": "a"} | columns).replace("@", password := fakes.password())
    assert not leaks([password], [json.dumps(scrubbed(folder, "a.json", [json.loads(row)]))])


def test_a_column_of_bytes_is_scanned_or_reported(folder, fakes):
    token = fakes.github()
    for other in (token.encode(), [token.encode("utf-16")], {token: True}):
        save(folder / "a.parquet", [{"text": "a", "raw": other}])
        assert scan(folder, "a.parquet") == (1, [1])
    save(folder / "a.parquet", [{"text": "a", "raw": bytes(range(256))}])
    ran = codeeraser(folder, "scan", "a.parquet")
    assert (ran.code, 'row 1: its field "raw" is binary' in ran.err) == (2, True)
    assert scan(folder, "a.parquet", "--field=text") == (0, [])


@pytest.mark.parametrize(("size", "end"), [(225, ""), (30, "\n")])
def test_a_long_value_is_read_under_its_name(folder, size, end):
    value = b64encode(Random(0).randbytes(size)).decode()
    save(folder / "a.jsonl", [{"text": "a", "api_key": value + end}])
    assert scan(folder, "a.jsonl") == (1, [1])
    assert codeeraser(folder, "scrub", "a.jsonl", "--out=c.jsonl").code == 0
    assert load(folder / "c.jsonl") == [{"text": "a", "api_key": f"REDACTED_NAMED_SECRET{end}"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "id\ttext\n" + "1\ta b\n" * 40 + '2\t"b" c\n3\t@\n'),
        ("a.jsonl", '{"text": "a"}\n' * 40 + '{"a": 1}\n{"event": 1\n{"event": "@"}\n'),
    ],
    ids=["tsv", "jsonl"],
)
def test_a_broken_row_fails_a_scrub_but_not_a_scan(folder, fakes, name, text):
    write(folder, {name: text.replace("@", fakes.github())})
    assert scan(folder, name) == scan(folder) == (1, [43])
    write(folder, {name: text})
    assert scan(folder, name) == (0, [])
    for source in (name, "."):
        ran = codeeraser(folder, "scrub", source, "--out=../out")
        assert (ran.code, f"{name}: row 42: " in ran.err) == (2, True)


@pytest.mark.parametrize("known", ["ignored", "below", "linked", "empty"])
def test_known_paths_whose_shards_are_skipped_are_refused(repo, known):
    shards = dict.fromkeys(["ignored/a.jsonl", "below/old/b.ndjson", "blob"], '{"text": "a"}')
    readmes = dict.fromkeys(["ignored/README", "below/README", "linked/README"], "a")
    write(repo, {".gitignore": "a.jsonl\nold/\n", **shards, **readmes})
    (repo / "linked/c.jsonl").symlink_to("../blob")
    (repo / "empty").mkdir()
    with pytest.raises(CodeEraserError, match=f"`known` .*{known}"):
        api.scrub_text("a", known=repo / known)
