"""Another scanner's findings as input: SARIF, gitleaks' JSON, or trufflehog's JSON lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.files.contents import text_of
from codeeraser.scan.files.entries import (
    LARGEST_FILE,
    Entry,
    file_entry,
    path_in,
    real_path,
    shown_path,
)
from codeeraser.scan.files.git import find_object, repository_of
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.lines import LineIndex, line_end
from codeeraser.scan.text.spans import Span

# What scanners write in place of a secret, or of its end.
_REDACTED = re.compile(r"REDACTED|\*{4}|\.{3}$")
_URL_PASSWORD = re.compile(r"\w+://[^\s/:@]*:([^\s@]+)@")

_COMMIT = re.compile(r"[0-9a-f]{7,64}")

_ENCODED = re.compile(r"[\w+/%\\-]{16,}={0,2}", re.ASCII)
_NO_EDGE = " \t\r\n\"'`"


class Reported(NamedTuple):
    """One finding. Lines and columns start at 1, and 0 stands for one that is not given."""

    path: str
    commit: str
    line: int
    last_line: int
    # The first column, and the one after the last, counted in `unit`.
    columns: tuple[int, int] = (0, 0)
    unit: str = "utf-8"
    # The text there, unless it was redacted or decoded.
    value: SecretText | None = None
    # Of a redacted match, what stands before and after the secret.
    frame: tuple[str, str] = ("", "")
    # The scanner found it after decoding what is written there.
    encoded: bool = False
    # trufflehog counts lines within the chunk that it reads, and can be off.
    exact_line: bool = True


def read_reported(file: Path) -> list[Reported]:
    name = shown_path(file)
    try:
        with file.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise CodeEraserError(f"Cannot read {name}: {error.strerror}. Check --findings.") from None
    if len(data) > LARGEST_FILE:
        raise CodeEraserError(f"{name} is larger than {LARGEST_FILE >> 20} MB. Split it.")
    try:
        return [one for record in _records(decode(data)) for one in _reported(record)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        # The exception's own words could quote a secret.
        raise CodeEraserError(
            f"{name} is not SARIF, gitleaks' JSON, or trufflehog's JSON for files or git. "
            "Have the scanner write one of these."
        ) from None


def _records(text: str | None) -> Iterator[Any]:
    if text is None:
        raise ValueError("binary")
    try:
        whole = json.loads(text)
    except ValueError:
        whole = [json.loads(line) for line in text.split("\n") if line.strip()]
    yield from whole if isinstance(whole, list) else [whole]


def _reported(record: Any) -> Iterator[Reported]:
    if "runs" in record:
        for run in record["runs"]:
            yield from _sarif(run)
    elif "SourceMetadata" in record:
        yield _trufflehog(record)
    elif not ("msg" in record and "level" in record):  # a line of trufflehog's log
        yield _gitleaks(record)


def _gitleaks(record: Any) -> Reported:
    secret, line = _text(record["Secret"]), int(record["StartLine"])
    encoded = any(tag.startswith("decoded:") for tag in record.get("Tags") or ())
    value = None if encoded else _unredacted(secret)
    before, found, after = _text(record.get("Match", "")).partition(secret or "\0")
    return Reported(
        _text(record["File"]),
        _text(record.get("Commit", "")),
        line,
        int(record.get("EndLine", line)),
        (int(record.get("StartColumn", 0)), int(record.get("EndColumn", -1)) + 1),
        value=value,
        frame=(before, after) if found and not (value or encoded) else ("", ""),
        encoded=encoded,
    )


def _trufflehog(record: Any) -> Reported:
    (place,) = record["SourceMetadata"]["Data"].values()
    raw, line = _text(record["Raw"]), int(place.get("line", 0))
    # It rewrites a database's address, so that only the password is sure to be as written.
    in_url = _URL_PASSWORD.match(raw)
    return Reported(
        _text(place["file"]),
        _text(place.get("commit", "")),
        line,
        line,
        value=_unredacted(in_url[1] if in_url else raw),
        encoded=record.get("DecoderName", "PLAIN") != "PLAIN",
        exact_line=False,
    )


def _sarif(run: Any) -> Iterator[Reported]:
    unit = "utf-32-le" if run.get("columnKind") == "unicodeCodePoints" else "utf-16-le"
    for result in run.get("results") or ():
        for location in result["locations"]:
            place = location["physicalLocation"]
            region, artifact = place["region"], place["artifactLocation"]
            if "uri" not in artifact:
                artifact = run["artifacts"][artifact["index"]]["location"]
            base = run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {})
            uri = urljoin(base["uri"], artifact["uri"]) if "uri" in base else artifact["uri"]
            line = int(region["startLine"])
            yield Reported(
                re.sub(r"^file:(?://(?:localhost)?)?(?:/(?=[A-Za-z]:))?", "", unquote(uri)),
                _text(result.get("partialFingerprints", {}).get("commitSha", "")),
                line,
                int(region.get("endLine", line)),
                (int(region.get("startColumn", 0)), int(region.get("endColumn", 0))),
                unit,
                _unredacted(_text(region.get("snippet", {}).get("text", ""))),
            )


def _unredacted(value: str) -> SecretText | None:
    return SecretText(value.strip()) if value.strip() and not _REDACTED.search(value) else None


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise TypeError("not text")
    return value


def with_imported(
    items: Sequence[Entry | Skipped],
    file: Path,
    paths: Sequence[Path],
    root: Path,
    excluded: Callable[[str], bool],
) -> list[Entry | Skipped]:
    """Places under `paths` count even if git ignores them, or only its history has them."""
    asked = [real_path(path) for path in paths]
    versions: dict[tuple[Path, str], list[Reported]] = {}
    for reported in read_reported(file):
        path = _located(reported, root)
        if not any(map(path.is_relative_to, asked)):
            if not path.is_relative_to(root) and not path.exists():
                raise _mismatch(file, reported)
        elif not excluded(shown_path(path)):
            commit = reported.commit if _COMMIT.fullmatch(reported.commit) else ""
            versions.setdefault((path, commit), []).append(reported)

    marked: dict[tuple[str, str | None], Entry] = {}
    for (path, commit), reports in versions.items():
        for entry, spans in _places(path, commit, reports, file):
            entry = marked.get((entry.path, entry.blob), entry)
            marked[entry.path, entry.blob] = entry._replace(imported=(*entry.imported, *spans))
    # The findings file is full of secrets, but they stand in no context that a model saw.
    own = shown_path(file)
    merged = [
        marked.pop((item.path, item.blob), item) if isinstance(item, Entry) else item
        for item in items
        if item.path != own
    ]
    # Today's files come before their earlier versions.
    return sorted([*merged, *marked.values()], key=lambda i: isinstance(i, Entry) and bool(i.blob))


def _located(reported: Reported, root: Path) -> Path:
    """A path in a commit starts at the top, and any other where the scanner was run."""
    bases = (root, Path.cwd()) if reported.commit else (Path.cwd(), root)
    paths = [(base / reported.path.replace("\\", "/")).resolve() for base in bases]
    return next((path for path in paths if path.exists()), paths[0])


def _places(
    path: Path, commit: str, reports: Sequence[Reported], file: Path
) -> Iterator[tuple[Entry, list[Span]]]:
    entry = today = file_entry(path)
    if commit:
        top = repository_of(path)
        name = f"{commit}:{path_in(top or path, str(path))}"
        entry = find_object(top, name, shown_path(path), commit) if top else None
    text = text_of(entry) if entry and entry.size <= LARGEST_FILE else ""
    lines, spans = LineIndex(text), []
    for reported in reports:
        if not entry or not (span := span_of(reported, text, lines)):
            raise _mismatch(file, reported)
        spans.append(span)
    if entry:
        yield entry, spans
    if commit and today:
        current = text_of(today)
        yield today, [copy for span in spans for copy in copies_of(text[slice(*span)], current)]


def _mismatch(file: Path, reported: Reported) -> CodeEraserError:
    commit = f" in commit {reported.commit[:12]}" if _COMMIT.fullmatch(reported.commit) else ""
    return CodeEraserError(
        f"{shown_path(file)} has a finding at {reported.path}:{reported.line}{commit}, which is "
        "not there. Run the scanner that wrote it again, in this folder, or exclude that path."
    )


def span_of(reported: Reported, text: str, lines: LineIndex) -> Span | None:
    """None if the text no longer fits the report."""
    first, last = reported.line, min(max(reported.line, reported.last_line), len(lines.starts))
    start, end = len(text), len(text)
    if 0 < first <= last:
        start, end = lines.starts[first - 1], line_end(text, lines.starts[last - 1])
    by_columns = _by_columns(reported, text, start, lines.starts[last - 1]) if start < end else None
    if reported.value and (copies := copies_of(reported.value.reveal(), text)):
        there = [span for span in copies if start <= span[0] < end]
        if not there:
            return None if reported.exact_line else copies[0]
        span = min(there, key=lambda span: abs(span[0] - (by_columns or (start,))[0]))
        # A snippet may be the whole line.
        is_line = text[slice(*span)] == text[start:end].strip()
        return by_columns if is_line and by_columns and by_columns[0] > span[0] else span
    if reported.encoded:
        runs = [run.span() for run in _ENCODED.finditer(text, start, end)]
        return by_columns or max(runs, key=lambda span: span[1] - span[0], default=None)
    if reported.value or reported.columns[1]:
        return None if reported.value else by_columns
    start = min(end, start + max(0, reported.columns[0] - 1))
    rest = text[start:end]
    return (end - len(rest.lstrip()), start + len(rest.rstrip())) if rest.strip() else None


def copies_of(value: str, text: str) -> list[Span]:
    """Scanners do not agree on how a line ends inside a value."""
    pattern = r"(?:\s|\\[rn])+".join(map(re.escape, value.splitlines()))
    return [match.span() for match in re.finditer(pattern, text)]


def _by_columns(reported: Reported, text: str, first_line: int, last_line: int) -> Span | None:
    """Scanners count columns from 0, 1 or 2, and to the last character or past it.

    Of the readings, the first that cuts no word in two is taken.
    """
    (left, right), (before, after) = reported.columns, reported.frame
    for early, late in ((0, 0), (-1, -1), (0, 1), (-1, 0), (1, 2)) if right else ():
        start = _offset(text, first_line, max(left, 1) + early, reported.unit)
        end = _offset(text, last_line, right + late, reported.unit)
        if start is None or end is None:
            continue
        if not (text.startswith(before, start) and text.endswith(after, 0, end)):
            continue
        start, end = start + len(before), end - len(after)
        if start < end and _is_whole(text, start, end):
            return start, end
    return None


def _offset(text: str, line: int, column: int, unit: str) -> int | None:
    data = text[line : line_end(text, line)].encode(unit, errors="replace")
    size = (column - 1) * len("a".encode(unit))
    return line + len(data[:size].decode(unit, errors="ignore")) if 0 <= size <= len(data) else None


def _is_whole(text: str, start: int, end: int) -> bool:
    cuts = (text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text))
    is_padded = text[start] in _NO_EDGE or text[end - 1] in _NO_EDGE
    return not is_padded and not any(cut.isalnum() and cut.isascii() for cut in cuts)
