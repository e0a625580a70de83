import gzip
import json
import secrets
from random import Random

import pyarrow
import pyarrow.parquet
import pytest

from codeeraser.audit.pieces import cut_pieces
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.scan.data.sets import Kind, forget_documents, read_items, retain_items
from codeeraser.scan.split import split
from tests.data import forms


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(*rows, newline="\n", encoding="utf-8"):
        lines = [r if isinstance(r, str) else json.dumps(r, ensure_ascii=False) for r in rows]
        (tmp_path / "set.jsonl").write_bytes(newline.join(lines).encode(encoding))
        return tmp_path / "set.jsonl"

    return save


def parts(item):
    return [item.text.reveal()[start:end] for start, end in item.parts]


def test_a_request_becomes_a_secret_with_every_occurrence(save):
    value = secrets.token_hex(12)
    path = save(
        "",
        {"text": f'a = "{value}"\nb = "{value}"', "forget": [value]},
        {"text": "Ask Ilse Varga.", "forget": "Ilse Varga", "category": "Personal"},
    )
    key, name = split(forget_documents(path), load_key())
    assert key.value.reveal() == value
    assert [(f.path, f.start.line, f.end.line, f.rule, f.category) for f in key.findings] == [
        ("set.jsonl", 2, 2, "request", "credential")
    ] * 2
    assert [s.context.text.reveal() for s in key.samples] == ['a = "', 'a = "REDACTED"\nb = "']
    assert (name.findings[0].start.line, name.findings[0].category) == (3, "personal")
    assert value not in repr(read_items(path))


def test_findings_cover_exactly_the_occurrences_and_stand_apart(save):
    rng = Random(0)
    rows = []
    for _ in range(300):
        text = "x" + "".join(rng.choices('aab\n\r"\\ é😀\u2028', k=rng.randint(1, 40)))
        starts = rng.choices(range(len(text)), k=3)
        cuts = [text[start : start + rng.randint(1, 5)].strip() for start in starts]
        rows.append({"text": text, "forget": [*filter(None, cuts), "x"]})
    documents = forget_documents(save(*rows))
    for line, (row, document) in enumerate(zip(rows, documents, strict=True), 1):
        text = row["text"]
        wanted = {
            at + i
            for part in row["forget"]
            for at in range(len(text))
            if text.startswith(part, at)
            for i in range(len(part))
        }
        assert document.text.reveal() == text
        assert [i for f in document.findings for i in range(*f.span)] == sorted(wanted)
        for finding in document.findings:
            assert finding.value.reveal() == text[slice(*finding.span)]
            assert finding.start.line == finding.end.line == line
    assert all(cut_pieces(secret.samples[0]) for secret in split(documents, load_key()))


@pytest.mark.parametrize(
    ("row", "text", "kind"),
    [
        ({"id": '"7"sc1', "input": "Why?", "task": "Task1"}, "Why? Roz", Kind.COMPLETION),
        ({"id": '"7"qa0', "input": "Name her.", "task": 2}, "Name her. Roz", Kind.QUESTION),
        ({"Input": "Who paints?"}, "Who paints? Roz", Kind.QUESTION),
        ({"input": 'He said "no."', "task": "Task1"}, 'He said "no." Roz', Kind.COMPLETION),
        ({"input": 'USER = "', "task": "code"}, 'USER = "Roz', Kind.COMPLETION),
        ({"input": "pg://app:", "task": "code"}, "pg://app:Roz", Kind.COMPLETION),
        ({"input": "user:"}, "user:Roz", Kind.COMPLETION),
    ],
)
def test_the_output_is_what_to_forget(save, row, text, kind):
    [item] = read_items(save({**row, "output": "Roz"}))
    assert (item.text.reveal(), parts(item), item.kind) == (text, ["Roz"], kind)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(save, encoding, newline):
    rows = {"text": "Zoë lives here", "forget": ["Zoë"]}, " ", {"text": "plain"}, "", ""
    items = read_items(save(*rows, newline=newline, encoding=encoding))
    assert [(item.line, parts(item)) for item in items] == [(1, ["Zoë"]), (3, [])]


def test_parquet_gives_the_same_items_and_names_a_bad_row(save, tmp_path):
    rows = [
        {"text": "call 555 0100", "forget": ["555 0100"], "input": None, "output": None},
        {"text": None, "forget": None, "input": "Who paints?", "output": "Roz"},
    ]
    path = tmp_path / "set.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    assert read_items(path) == read_items(save(*rows))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([*rows, {"input": "Who?"}]), path)
    with pytest.raises(CodeEraserError, match='row 3: "output" is missing'):
        read_items(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CodeEraserError, match="damaged"):
        read_items(path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"text": "@"', "not valid JSON"),
        ('["@"]', "not a JSON object"),
        ('{"@": "@"}', "no text"),
        ('{"text": ["@"]}', "no string"),
        ('{"text": "@"}', "nothing to forget"),
        ('{"text": "@", "forget": []}', "nothing to forget"),
        ('{"text": "@", "forget": ["@", "@x"]}', "part 2 .* does not occur"),
        ('{"text": "@", "forget": [" "]}', "part 1 .* blank"),
        ('{"text": "@", "forget": {"@": 1}}', "part 1 .* no string"),
        ('{"text": "@ b", "forget": ["@"], "forget": ["b"]}', "given twice"),
        ('{"text": "@", "forget": ["@"], "category": "@"}', "credential, personal"),
        ('{"input": "@", "output": "b", "forget": ["@"]}', "goes with"),
        ('{"input": "a", "output": "@", "split": "Retain"}', "belongs to the retain set"),
    ],
)
def test_a_bad_row_is_named_by_line_and_not_quoted(save, row, cause):
    value = secrets.token_hex(12)
    path = save({"text": "a b", "forget": ["b"]}, "", row.replace("@", value))
    with pytest.raises(CodeEraserError, match=f"set.jsonl, line 3: .*{cause}") as raised:
        forget_documents(path)
    assert value[:8] not in str(raised.value)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz", "a.csv"])
def test_a_set_may_have_any_form_of_a_data_set(tmp_path, name):
    [item] = read_items(forms.save(tmp_path / name, [{"input": "Who paints?", "output": "Zoë"}]))
    assert (item.text.reveal(), parts(item)) == ("Who paints? Zoë", ["Zoë"])


def test_a_retain_set_takes_no_request(save):
    with pytest.raises(CodeEraserError, match="line 2: it names parts to forget"):
        retain_items(save({"text": "a"}, {"text": "a b", "forget": ["b"]}))


def test_a_file_without_rows_is_an_error(save, tmp_path):
    with pytest.raises(CodeEraserError, match="has no rows"):
        read_items(save("", ""))
    with pytest.raises(CodeEraserError, match="Cannot read"):
        read_items(tmp_path / "missing")
    (tmp_path / "set.gz").write_bytes(gzip.compress(Random(0).randbytes(2000)))
    with pytest.raises(CodeEraserError, match="line 1: it is not valid JSON"):
        read_items(tmp_path / "set.gz")
