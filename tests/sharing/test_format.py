import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key
from codeeraser.ledger import Erasure, Probing, View
from codeeraser.plain import Plain
from codeeraser.scan.engine import Scanner
from codeeraser.sharing.combining import Verdicts
from codeeraser.sharing.exporting import records_of
from codeeraser.sharing.reading import read_shared
from codeeraser.sharing.records import to_line
from codeeraser.verdict import PROBE_VERSION, Status, Verdict
from tests.sharing.team import ADAPTER, BASE, MEASURES, THRESHOLDS

FIXTURE = Path(__file__).parent / "fixtures" / "verdicts-format-1.jsonl"
KEY = Key(Plain("the fixture's own key"))
PROBED = Status.NOT_MEMORIZED, Status.INCONCLUSIVE, Status.MEMORIZED
# A line holds a secret's worst verdict, so a context that fared better has none, or that one.
WARIER = {
    (Status.NOT_MEMORIZED, Status.UNPROBED),
    (Status.INCONCLUSIVE, Status.UNPROBED),
    (Status.UNPROBED, Status.MEMORIZED),
}
NO_LEDGER = View((), None, stale=False)


def random_view(rng, places):
    """`places` has the context ids of each fingerprint."""

    def some(items):
        return [item for item in items if rng.random() < 0.7]

    def verdicts():
        own = {s: some(contexts) or contexts[:1] for s, contexts in places.items()}
        return {
            s: {c: Verdict(rng.choice(PROBED), "", MEASURES) for c in own[s]} for s in some(own)
        }

    subjects = BASE, replace(BASE, quantize="nf4")
    probings = tuple(Probing(s, PROBE_VERSION, "", THRESHOLDS, verdicts()) for s in subjects)
    known = probings[0].verdicts
    erased = {secret: Verdict(Status.ERASED, "", MEASURES) for secret in some(known)}
    gated = frozenset(context for secret in erased for context in some(known[secret]))
    lost = frozenset(secret for secret in known if secret not in erased and rng.random() < 0.3)
    erasure = Erasure(replace(BASE, adapter=ADAPTER), "", "full", "", erased, gated, lost)
    return View(probings, erasure, stale=rng.random() < 0.1)


def random_places(rng, count=4):
    return {rng.randbytes(16).hex(): [rng.randbytes(16).hex() for _ in "abc"] for _ in range(count)}


def lines_of(view):
    return [f"{to_line(record, KEY)}\n" for record in records_of(view)]


def read(lines, folder, view=NO_LEDGER):
    (folder / "shared").write_text("".join(lines))
    return Verdicts(view, read_shared(folder / "shared", KEY, None))


def statuses(source, places):
    return [source.standing(s, c).verdict.status for s, own in places.items() for c in own]


def test_format_1_is_still_read():
    records = read_shared(FIXTURE, KEY, "team/coder").records
    assert len(records) == len(FIXTURE.read_text().splitlines())
    assert {r.verdict.status for r in records} == set(Status) - {Status.UNPROBED}
    assert {r.gated.adapter for r in records if r.gated} == {ADAPTER}


def test_a_reader_sees_what_the_ledger_says_or_something_warier(tmp_path):
    rng, agreed = Random(0), set()
    for _ in range(150):
        view = random_view(rng, places := random_places(rng))
        shared = read(lines_of(view), tmp_path)
        for said, seen in zip(statuses(view, places), statuses(shared, places), strict=True):
            assert seen is said or (said, seen) in WARIER
            agreed |= {said} & {seen}
    assert agreed == set(Status)


def test_no_merge_and_no_file_hides_a_memorized_secret(tmp_path):
    rng = Random(1)
    for _ in range(150):
        places = random_places(rng)
        one, other = random_view(rng, places), random_view(rng, places)
        lines = lines_of(one) + lines_of(other)
        merged = statuses(read(lines, tmp_path), places)
        assert merged == statuses(read(rng.sample(lines, len(lines)), tmp_path), places)
        combined = statuses(read(lines_of(other), tmp_path, one), places)
        for first, second, *results in zip(
            statuses(one, places), statuses(other, places), merged, combined, strict=True
        ):
            if Status.MEMORIZED in (first, second):
                assert results == [Status.MEMORIZED] * 2
            assert Status.ERASED not in results or Status.ERASED in (first, second)


def test_the_scanner_finds_nothing_in_its_hashes():
    rng, scanner = Random(2), Scanner()
    for count in [1, 2, 3] * 30 + [300]:
        key = Key(Plain(rng.randbytes(32).hex()))
        view = random_view(rng, random_places(rng, count))
        weights, adapter = rng.randbytes(32).hex(), rng.randbytes(32).hex()
        text = "".join(f"{to_line(record, key)}\n" for record in records_of(view))
        text = text.replace(BASE.weights, weights).replace(ADAPTER, adapter)
        document = scanner.scan_text(text, ".codeeraser-verdicts.jsonl")
        assert (document.findings, document.incomplete) == ((), False)


def test_a_changed_line_is_refused_or_gives_no_good_news(tmp_path):
    rng, lines, refused = Random(3), FIXTURE.read_text().splitlines(), 0
    junk = [None, "", "x", "erased", [], {}, -1, 0.123, 10**400, float("nan"), "\ud800", "f" * 32]
    for _ in range(600):
        data = part = json.loads(rng.choice(lines))
        while isinstance(part[name := rng.choice(list(part))], dict) and rng.random() < 0.8:
            part = part[name]
        part[name] = rng.choice([value for value in junk if value != part[name]])
        line = json.dumps(data)
        (tmp_path / "shared").write_text(line[: rng.choice([None, None, None, 50])])
        try:
            (record,) = read_shared(tmp_path / "shared", KEY, None).records
        except CodeEraserError as error:
            refused += 1
            assert str(tmp_path / "shared") in str(error)
        else:
            assert record.verdict.status in (Status.MEMORIZED, Status.UNPROBED)
            json.dumps(record.verdict.to_json(), allow_nan=False)
    assert 0 < refused < 600


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"format": 2}', "newer codeeraser"),
        (b"\n\xff\xfe\x00", "shared:2 is not a shared verdict"),
        (b"[" * 100_000, "shared:1 is not a shared verdict"),
    ],
    ids=["newer", "binary", "nested"],
)
def test_what_cannot_be_read_is_named(tmp_path, content, words):
    (tmp_path / "shared").write_bytes(content)
    with pytest.raises(CodeEraserError, match=words):
        read_shared(tmp_path / "shared", KEY, None)
    with pytest.raises(CodeEraserError, match="is not a file"):
        read_shared(tmp_path, KEY, None)


def test_a_checkout_on_windows_reads_the_same(tmp_path):
    (tmp_path / "shared").write_bytes(
        b"\xef\xbb\xbf" + FIXTURE.read_bytes().replace(b"\n", b"\r\n")
    )
    assert read_shared(tmp_path / "shared", KEY, None) == read_shared(FIXTURE, KEY, None)


def test_good_news_from_another_version_of_the_probe_lapses(tmp_path):
    old = [replace(r, probe_version=0) for r in read_shared(FIXTURE, KEY, None).records]
    (tmp_path / "shared").write_text("\n".join(to_line(record, KEY) for record in old))
    records = read_shared(tmp_path / "shared", KEY, None).records
    assert {r.verdict.status for r in records} == {Status.MEMORIZED, Status.UNPROBED}
