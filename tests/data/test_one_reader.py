"""A file is read the same way however it is reached, with all the text inside its text."""

import csv
import gzip
import io
import json
import re
from random import Random

import pytest

from codeeraser import api
from codeeraser.scan.data import forms, json_rows
from tests.cli.running import codeeraser, leaks
from tests.data.forms import load, save
from tests.scan.fakes import Fakes, commit, git, write
from tests.scan.spelling import SPELLINGS

pytest_plugins = ["tests.scan.folders"]

PLACEHOLDER = "REDACTED"
# Each place, with the kind of value that is found there.
PLACES = [
    ('DB_PASSWORD = "§"', "password"),
    ('DB_PASSWORD = "§"', "awkward"),
    ("export DB_PASSWORD=§\nexport DEBUG=1", "password"),
    ("cd app\nmysql -uroot -p§", "password"),
    ("cd app\n\tmysql -uroot -p§\r\nls", "password"),
    ('url = "postgres://app:§@db.internal/app"', "password"),
    ("db:\n  password: §\n  port: 5432", "password"),
    ("client = Client('§')", "key"),
    ("§", "token"),
    ('curl -H "Authorization: token §" $URL', "token"),
    ("Write to\n§", "email"),
]
AROUND = ["", "", "It is a café, she said.\n", 'print("a\\tb")\r\n', "{\n", "C:\\new\\\n", "a;b\n"]
COLUMNS = ["text", "output", "chosen", "messages", "diff", "history", "q", "meta"]


class Values:
    """The same seed gives the same file, with secrets or with placeholders."""

    def __init__(self, seed, *, hidden):
        self.rng, self.fakes, self.hidden, self.secrets = Random(seed), Fakes(seed), hidden, []
        self.passwords = []

    def secret(self, kind):
        fakes = self.fakes
        self.secrets.append(
            {
                "password": fakes.password,
                "awkward": lambda: f"{fakes.password(10)}/é'&@{fakes.password(10)}",
                "key": lambda: fakes.chars(40),
                "token": fakes.github,
                "email": lambda: f"{fakes.chars(9, 'bcdfgklmaeiou')}@northwind.io",
            }[kind]()
        )
        self.passwords += self.secrets[-1:] * (kind in ("password", "awkward"))
        return PLACEHOLDER if self.hidden else self.secrets[-1]

    def copy(self):
        """Of an earlier password, in any spelling, where no rule would find it."""
        spell, password = self.rng.choice(list(SPELLINGS.values())), self.rng.choice(self.passwords)
        return f'then, "so" {PLACEHOLDER if self.hidden else spell(password)} it is'

    def text(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.6:
            inner = self.dumps({rng.choice(COLUMNS): self.value(depth - 1)})
            return rng.choice(["§", "§", "<call>\n§\n</call>", "Run §"]).replace("§", inner)
        if self.passwords and rng.random() < 0.3:
            return self.copy()
        place, kind = rng.choice(PLACES)
        return rng.choice(AROUND) + place.replace("§", self.secret(kind)) + rng.choice(["", "\n"])

    def value(self, depth):
        match self.rng.randrange(8) if depth else 7:
            case 0:
                return [self.value(depth - 1), None, self.value(depth - 1)]
            case 1:
                return {"n": 1.5, self.rng.choice(COLUMNS): self.value(depth - 1)}
            case 2:
                return [{"role": "tool", "content": "a", "arguments": self.value(depth - 1)}]
            case 3:
                return {"from": "gpt", "value": self.text(depth - 1)}
        return self.text(depth)

    def dumps(self, value, indents=(None, None, 2)):
        ascii_only, indent = self.rng.random() < 0.5, self.rng.choice(indents)
        return json.dumps(value, ensure_ascii=ascii_only, indent=indent)

    def file(self):
        """Its name, and its bytes or, for Parquet, its rows."""
        rng = self.rng
        form = rng.choice(["lines", "array", "object", "csv", "parquet"])
        columns, new = (
            rng.sample(COLUMNS, 2),
            self.text if form in ("csv", "parquet") else self.value,
        )
        rows = [{"id": n} | {c: new(3) for c in columns} for n in range(rng.randint(1, 6))]
        if form == "parquet":
            return "a.parquet", rows
        encodings = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
        if form == "csv":
            delimiter, out = rng.choice(",;\t"), io.StringIO()
            out.write(rng.choice(["", "", f"sep={delimiter}\r\n", "Export of May\r\n\r\n"]))
            writer = csv.DictWriter(out, list(rows[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
            name, text = "a.csv", out.getvalue() + rng.choice(["", "  \r\n"])
        elif form == "lines":
            name = rng.choice(["a.jsonl", "a.json"])
            text = "".join(self.dumps(row, [None]) + rng.choice(["\n", "\r\n"]) for row in rows)
        else:
            name, text = "a.json", self.dumps(rows if form == "array" else {"data": rows})
        data = text.encode(rng.choice(encodings))
        return (f"{name}.gz", gzip.compress(data)) if rng.random() < 0.2 else (name, data)


def contents(name, data):
    """As a text in which a placeholder of any kind is one word."""
    if isinstance(data, list):
        return re.sub(rf"{PLACEHOLDER}[A-Z_]*", PLACEHOLDER, json.dumps(data))
    data = gzip.decompress(data) if name.endswith(".gz") else data
    text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "latin-1")
    return re.sub(rf"{PLACEHOLDER}[A-Z_]*", PLACEHOLDER, text)


def check(seed, folder):
    name, data = (values := Values(seed, hidden=False)).file()
    (source := folder / "in").mkdir(parents=True)
    save(source / name, data) if isinstance(data, list) else write(source, {name: data})
    api.scrub(source / name, out=folder / name)
    api.scrub(source, out=folder / "out")
    made = (folder / name).read_bytes()
    assert made == (folder / "out" / name).read_bytes()
    # The expected file is written by `json` and `csv`, so whatever equals it parses at each depth.
    text = contents(name, load(folder / name) if isinstance(data, list) else made)
    assert text == contents(*Values(seed, hidden=True).file()), seed
    assert not leaks(values.secrets, [text])


def test_secrets_in_any_nesting_spelling_and_form_are_all_that_changes(folder, monkeypatch):
    for seed in range(150):
        for module in (forms, json_rows):
            monkeypatch.setattr(module, "CHUNK_BYTES", (64, 1000, 1 << 20)[seed % 3])
        check(seed, folder / str(seed))


def table(cell):
    return "id,text\r\n" + "".join(f'{n},"DB_PASSWORD = ""{cell()}"""\r\n' for n in range(10))


def chat(password):
    turns = {"assistant": "What is your password?", "user": password}
    return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}


FILES = {
    "train.csv": table,
    "title.csv": lambda new: f"Tickets; May,\r\n,\r\n{table(new)}",
    "declared.csv": lambda new: "sep=;\r\n" + table(new).replace(",", ";"),
    "spaces.csv": lambda new: table(new).replace("\r\n5", "\r\n   \r\n5"),
    "windows.csv": lambda new: table(new).replace("DB_", "# café \u2019\nDB_").encode("cp1252"),
    "pasted.csv": lambda new: table(new).replace(" ", "\xa0"),
    "groups.csv": lambda new: (
        "Staff,,Access\nid,note,Password\n"
        + "".join(f'{n},"is ""on leave""",{new()}\n' for n in range(10))
    ),
    "headless.csv": lambda new: table(new).partition("\n")[2],
    "train.json": lambda new: "".join(
        json.dumps({"text": f'DB_PASSWORD = "{new()}"'}) + "\n" for _ in range(10)
    ),
    "alpaca.json": lambda new: json.dumps(
        [{"instruction": "Connect", "output": f"Client('{new()}')"} for _ in range(10)], indent=4
    ),
    "wrapped.json": lambda new: json.dumps(
        {
            "version": 1.5,
            "train": [
                {"text": f'password = (\n    "{new()}"\n)', "path": "a.py"} for _ in range(8)
            ],
            "test": [chat(new()), None],
            "about": {"password": new()},
        }
    ),
    "chat.json": lambda new: json.dumps(
        {"messages": [turn for _ in range(10) for turn in chat(new())["messages"]]}, indent=1
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_alike_by_name_in_a_folder_and_in_git(repo, fakes, name):
    def places(*arguments):
        found = codeeraser(repo, "scan", "--format=json", *arguments).json["findings"]
        return [(f["row"], f["start"], f["fingerprint"]) for f in found]

    write(repo, {name: FILES[name](lambda: fakes.password(40)), ".gitignore": ".codeeraser/"})
    git(repo, "add", name)
    assert len(named := places(name)) == 10
    assert places() == places("--staged") == named
    api.scrub(repo, out="../out")
    clean = FILES[name](lambda: PLACEHOLDER)
    clean = clean if isinstance(clean, bytes) else clean.encode()
    assert contents(name, (repo / "../out" / name).read_bytes()) == contents(name, clean)
    commit(repo, {})
    assert places("--history") == named
    git(repo, "rm", name)
    assert places("--history") == named


def test_an_array_is_read_a_chunk_at_a_time(monkeypatch):
    monkeypatch.setattr(json_rows, "CHUNK_BYTES", 100)
    text = io.StringIO(json.dumps([{"text": "a, ]} b"}] * 1000))
    for number, (row, _) in zip(range(1000), json_rows.split_json(text), strict=False):
        assert json_rows.parse_row(row) == {"text": "a, ]} b"}
        assert text.tell() <= 21 * number + 200


@pytest.mark.parametrize("indent", [None, 1])
def test_rows_inside_an_object_are_the_same_wherever_a_chunk_ends(monkeypatch, indent):
    rows = [{"text": "a ]} b"}, {"text": "c"}]
    whole = {"train": rows, "n": 10.25, "none": [], "test": rows, "about": {"a": [{"b": 1}]}}
    text = json.dumps(whole, indent=indent) + "\n"
    members = [{name: whole[name]} for name in ("n", "none", "about")]
    for size in range(48, len(text) + 2):
        monkeypatch.setattr(json_rows, "CHUNK_BYTES", size)
        read, written = zip(*json_rows.split_json(io.StringIO(text)), strict=True)
        records = [json_rows.parse_row(row) for row in read if row]
        assert records == [{"train": []}, *rows, *members[:2], {"test": []}, *rows, members[2]]
        assert "".join(written) == text


def test_one_text_is_unwrapped_too(fakes):
    def call(password):
        return json.dumps({"command": f"cd app\nmysql -uroot -p{password}\nls"})

    assert api.scrub_text(call(fakes.password())) == call("REDACTED_COMMAND_PASSWORD")
