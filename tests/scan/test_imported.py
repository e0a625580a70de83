"""Other scanners' findings as input."""

import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.inputs.collect import collect
from codeeraser.scan.imported import Reported, span_of
from codeeraser.scan.text.lines import LineIndex
from tests.cli.running import codeeraser, leaks
from tests.scan.fakes import Fakes, commit, write

pytest_plugins = ["tests.scan.folders"]

# No rule of ours tells it.
SECRET = Fakes().chars(14, string.ascii_lowercase)
TEXT = f"# Notes\né📚 door {SECRET} opens\n"


def gitleaks(**changes):
    place = {"File": "a.md", "StartLine": 2, "EndLine": 2, "StartColumn": 9, "EndColumn": 27}
    return json.dumps([place | {"Match": f"door {SECRET}", "Secret": SECRET} | changes])


def trufflehog(raw=SECRET, **place):
    source = {"Data": {"Git" if place else "Filesystem": {"file": "a.md", "line": 1} | place}}
    record = {"SourceMetadata": source, "DecoderName": "PLAIN", "Raw": raw}
    return json.dumps({"level": "info-0", "msg": "running"}) + "\n" + json.dumps(record) + "\n"


def sarif(uri="a.md", **region):
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": 2} | region}
    return json.dumps({"runs": [{"results": [{"locations": [{"physicalLocation": place}]}]}]})


def taken(*paths):
    items = collect(paths, load_settings(findings="found.json"), progress=Progress())
    return [(f.path, f.rule, f.value.reveal(), f.commit) for i in items for f in i.findings]


@pytest.mark.parametrize(
    "report",
    [
        gitleaks(),
        gitleaks(Secret="REDACTED", Match="door REDACTED"),
        trufflehog(),
        trufflehog(f"postgresql://app:{SECRET}@db:5432"),
        sarif(snippet={"text": SECRET}),
        sarif(startColumn=10, endColumn=24),
        sarif("./%61.md", startColumn=10, endColumn=24, snippet={"text": TEXT.splitlines()[1]}),
    ],
    ids=range(7),
)
def test_each_format_gives_the_exact_value(folder, report):
    write(folder, {"a.md": TEXT, "found.json": report})
    assert taken() == [("a.md", "imported", SECRET, None)]
    ran = codeeraser(folder, "scan", "--findings", "found.json")
    assert (ran.code, leaks([SECRET], [ran.out, ran.err])) == (1, [])


def test_a_finding_in_a_commit_is_read_from_git(repo):
    old = commit(repo, {"a.md": TEXT})
    commit(repo, {"a.md": "gone\n"})
    write(repo, {"found.json": gitleaks(Commit=old)})
    assert taken() == [("a.md", "imported", SECRET, old)]
    write(repo, {"a.md": f"moved\n\n\n{SECRET}\n"})
    assert taken() == [("a.md", "imported", SECRET, None), ("a.md", "imported", SECRET, old)]


def test_only_places_under_the_paths_are_taken(folder):
    write(folder, {"a.md": TEXT, "app/b.md": "text", "found.json": gitleaks()})
    assert taken(folder / "app") == []


@pytest.mark.parametrize(
    "report",
    [
        gitleaks(),
        gitleaks(File="b.md"),
        gitleaks(Commit="a" * 40),
        sarif(startColumn=4, endColumn=9),
    ],
    ids=range(4),
)
def test_a_place_that_no_longer_matches_is_named(repo, report):
    write(repo, {"a.md": "# Notes\nsomethingelse\n" + TEXT, "found.json": report})
    ran = codeeraser(repo, "scan", "--findings", "found.json")
    assert (ran.code, ".md:2" in ran.err, "again" in ran.err) == (2, True, True)
    assert not leaks([SECRET], [ran.err])


@pytest.mark.parametrize(
    "report", ["{", "[1]", '{"a": 1}', gitleaks(StartLine=SECRET)], ids=range(4)
)
def test_a_file_in_no_known_format_is_refused(folder, report):
    write(folder, {"found.json": report})
    ran = codeeraser(folder, "scan", "--findings", "found.json")
    assert (ran.code, "is not SARIF" in ran.err, leaks([SECRET], [ran.err])) == (2, True, [])


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.text("ab é📚", max_size=6), min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16-le", "utf-32-le"]),
)
def test_columns_in_any_unit_give_the_span(rows, newline, unit):
    before = newline.join(rows) + ' "'
    text = f'{before}{SECRET}" end{newline}'
    column = len(f'{rows[-1]} "'.encode(unit)) // len("a".encode(unit)) + 1
    reported = Reported("a", "", len(rows), len(rows), (column, column + len(SECRET)), unit)
    assert span_of(reported, text, LineIndex(text)) == (len(before), len(before) + len(SECRET))


def test_a_data_set_has_each_place_once(folder):
    first, second = Fakes(1).github(), Fakes(2).github()
    rows = [{"text": f"use {first}\nthen {second}"}, {"text": f"door {SECRET} opens"}]
    report = trufflehog(first, file="a.jsonl") + trufflehog(file="a.jsonl", line=2)
    write(folder, {"a.jsonl": "\n".join(map(json.dumps, rows)), "found.json": report})
    assert [value for _, _, value, _ in taken()] == [first, second, SECRET]
