from base64 import b64encode
from random import Random
from textwrap import wrap

import pytest

from codeeraser.demo.fakes import FAKES
from codeeraser.jobs.project import Project
from codeeraser_lsp.findings import DocumentScanner
from codeeraser_lsp.quick_scan import LARGEST_WINDOW, patched


@pytest.fixture
def scan(tmp_path):
    scanner = DocumentScanner(Project(tmp_path, None).finder, "utf-16")
    return lambda text: scanner.scan(text, str(tmp_path / "a.txt"))


def marks(scanned):
    return [(f.range, f.fingerprint) for f in scanned.findings]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_edit_after_edit_gives_the_marks_of_a_whole_scan(scan, end):
    rng = Random(end)

    def lines(count):
        kinds = [f"😀 {FAKES['github'](rng)} {end}", *[f"some words, and no more{end}"] * 12, end]
        return "".join(rng.choice(kinds) for _ in range(count))

    text = "".join(lines(1) for _ in range(400))
    scanned = scan(text)
    for _ in range(40):
        at = rng.choice([0, len(text), *(rng.randrange(len(text)) for _ in range(6))])
        new = (
            text[:at] + rng.choice(["", " ", "\n", lines(9)]) + text[at + rng.choice([0, 1, 90]) :]
        )
        scanned, text = patched(text, scanned, new, scan), new
        assert marks(scanned) == marks(scan(text))
    assert len(scanned.findings) > 10


def test_a_private_key_keeps_its_mark_while_a_line_of_it_is_edited(scan):
    body = b64encode(Random(0).randbytes(2352)).decode()
    lines = [f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END")]
    lines[1:1] = wrap(body, 64)
    text = "x = 1\n" * 900 + "\n".join(lines)
    new = text.replace(lines[-2], lines[-2].swapcase())
    assert marks(patched(text, scan(text), new, scan)) == marks(scan(new)) != []


def test_a_large_edit_is_left_to_the_whole_scan(scan):
    assert patched("a\n", scan("a\n"), "b\n" * LARGEST_WINDOW, scan) is None
