import codecs
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

from codeeraser.scan.detectors import unnamed
from codeeraser.scan.detectors.prefilter import Prefilter
from codeeraser.scan.detectors.registry import detectors
from codeeraser.scan.detectors.source import Source
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Category
from codeeraser.scan.syntax.parsers import boundaries
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.encoded import BASE64_TRIGGER, ESCAPE_TRIGGER
from codeeraser.scan.text.lines import LineIndex
from tests.scan.fakes import Fakes, armour
from tests.scan.places import PLACES, QUIET
from tests.scan.tokens import tokens

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)

ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (b"", "latin-1"),
    (b"", "utf-16-le"),
    (b"", "utf-16-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
]
PATHS = sorted({path for path, _ in PLACES})
DEFINING = (BASE64_TRIGGER, ESCAPE_TRIGGER, unnamed.PREFIXED_TRIGGER)
_fakes = Fakes()
PIECES = [
    *(text.replace("§", _fakes.password()) for _, text in PLACES),
    *(text.replace("§", _fakes.chars(43)).replace("¤", _fakes.hex(40)) for _, text in QUIET),
    *(token for _, token in tokens()),
    "\n".join([armour("BEGIN"), *_fakes.key_lines(), armour("END")]),
    f'signer = "{_fakes.chars(44)}"',
    f"{_fakes.hex(6)}@northwind.io 93.184.77.21 2a03:2880:f12f::25de",
]
glue = st.text(" \t\r\n\"'\\=:;/é📚\u212a\x0c", max_size=3)
pieces = st.tuples(st.sampled_from(PIECES), st.sampled_from([0, 0, 0, 1, 5, 11]), glue)
texts = st.lists(pieces, max_size=6).map(lambda ps: "".join(p[cut:] + g for p, cut, g in ps))


def hits_everywhere(prefilter, text, real=Prefilter.hits):
    """Sends every detector to every offset. The other triggers define what they find."""
    hits = real(prefilter, text)
    if prefilter is detectors(Category.CREDENTIAL).prefilter:
        for index, trigger in enumerate(prefilter.triggers):
            if trigger not in DEFINING:
                hits[index] = range(len(text) + 1)
    else:
        hits = dict.fromkeys(range(len(prefilter.triggers)), range(len(text) + 1))
    return hits


@quick
@given(texts, st.sampled_from(PATHS))
@example(f"API_KEY ?= {_fakes.password()}\n", "a.R")
@example(f"api_key ||= {_fakes.password()}\n", "a.R")
def test_the_prefilter_never_changes_the_findings(text, path):
    # So many offsets would make any line count as crowded.
    with (
        mock.patch.object(Source, "rationed", lambda _self, offsets: offsets),
        mock.patch.object(Prefilter, "hits", hits_everywhere),
    ):
        expected = Scanner().scan_text(text, path)
    assert Scanner().scan_text(text, path) == expected


@quick
@given(texts, st.sampled_from(PATHS))
def test_findings_are_in_order_apart_and_where_they_say(text, path):
    lines, end = LineIndex(text), 0
    for finding in Scanner().scan_text(text, path).findings:
        assert end <= finding.span[0] < finding.span[1]
        end = finding.span[1]
        assert (lines.offset(finding.start), lines.offset(finding.end)) == finding.span
        assert text[finding.span[0] : end] == finding.value.reveal()


@quick
@given(st.data(), st.sampled_from(ENCODINGS), st.sampled_from(["\n", "\r\n", "\r"]), st.integers())
def test_a_secret_comes_back_with_its_exact_span(data, saved_as, newline, seed):
    mark, encoding = saved_as
    letters = "ab \té\x0c" + ("" if not mark and encoding != "utf-8" else "書📚\u2028\x85")
    filler = st.text(letters, max_size=12)
    if data.draw(st.booleans()):
        path, template = data.draw(st.sampled_from(PLACES))
        secret = Fakes(seed).password()
    else:
        path, template = data.draw(st.sampled_from(PATHS)), f"{data.draw(filler)} § end\n"
        secret = data.draw(st.sampled_from(tokens(seed)))[1]
    comment = "#" if re.search(r"\.(py|rb|sh|ya?ml|toml)$", path) else "//"
    above, below = (
        "".join(
            f"{comment} line of text {line}\n" for line in data.draw(st.lists(filler, max_size=4))
        )
        for _ in range(2)
    )
    text = (above + template + below).replace("\n", newline)
    rows = text[: text.index("§")].split(newline)

    content = mark + text.replace("§", secret).encode(encoding)
    (finding,) = Scanner().scan_text(decode(content), path).findings

    assert finding.value.reveal() == secret
    assert finding.start == (len(rows), len(rows[-1]) + 1)
    assert finding.end == (len(rows), len(rows[-1]) + 1 + len(secret))


@quick
@given(texts, st.sampled_from(PATHS))
def test_boundaries_are_ascending_offsets_in_the_text(text, path):
    offsets = boundaries(text, path)
    assert offsets == sorted(set(offsets))
    assert all(0 <= offset < len(text) for offset in offsets)
    assert bool(offsets) == bool(text)


def test_threads_that_share_a_scanner_agree():
    scanner, text = Scanner(), "\n".join(PIECES)
    with ThreadPoolExecutor(4) as pool:
        documents = list(pool.map(lambda _: scanner.scan_text(text, "a.py"), range(12)))
    assert len(documents[0].findings) > 100
    assert all(document == documents[0] for document in documents)
