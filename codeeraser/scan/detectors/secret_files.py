"""What is made to hold a secret: a private key, a Kubernetes Secret, a file of one value."""

import base64
import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.names import Kind, kind_of, word_set, words_of
from codeeraser.scan.detectors.randomness import is_key_material, looks_random, spoken_share
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.values import is_placeholder, is_secret
from codeeraser.scan.text.expressions import expression

LONE_TRIGGER = r"^[!-~]{8,512}\s*$"
_LONE = expression(r"([!-~]{8,512}+)\s*+")
_SETTING = expression(r"""[\w.-]+=[^=]|[{\["'<#]|\w+\(""")

KEY_TRIGGER = "PRIVATE KEY|Private-Lines|OpenVPN Static key"
_LONGEST_KEY = 64 * 1024
# The most wrapping between two lines of a key, and the shortest full line.
_LONGEST_GAP = 160
_FULL_LINE = 24
_HEADER = expression(
    r"BEGIN (?:(?:[A-Z0-9]+ ){0,3}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-*"
    r"|Private-Lines: \d+"
)
_BOUNDARY = expression(
    r"(END|BEGIN) [A-Za-z0-9 ]{0,60}(?:KEY|key|CERTIFICATE)|Private-(?:MAC|Lines)"
)
_NOT_BODY = expression(
    r"\\+(?:[nrt]|u000[aAdD]|x0[aAdD])|&#x?\w{1,3};|<br ?/?>|%0[AD]|`n|DEK-Info: [\w-]+,\w+"
    r"|Proc-Type: 4,ENCRYPTED|(?:Version|Comment): [^\r\n\\]{0,100}"
)
_RUN = expression(r"(?:[A-Za-z0-9+/=]++|\\/|\\u00(?:2[bBfF]|3[dD]))++")

KUBERNETES_TRIGGER = r"""kind"?: ["']?Secret"""
_KIND = expression(KUBERNETES_TRIGGER + r"\b")
_ENTRY = expression(r""": ["']?([A-Za-z0-9+/]{24,}+={0,2})["']?(?!\S)""")
_DOCUMENT = expression(r"(?:(?![\r\n]---)[\s\S])++|[\r\n]")
_DATA = expression(
    r"""(?<![^\r\n])([ ]*+)"?(data|stringData)"?:[ {]*+((?:[\r\n]++\1[ ][^\r\n]*+)++)"""
)
# A value on its name's line, or a block scalar of one word to a line.
_FIELD = expression(
    r"""(?<![\w.-])([\w.-]++)"?:\ (?:!!binary\ )?
    (?:[|>][-+\d]{0,2}\ *+(?:\#[^\r\n]*+)?[\r\n]++(?P<indent>\ ++)|["']?)
    (?P<value>[^\s"']{10,}+(?(indent)(?:[\r\n]++(?P=indent)\S++)*+))["']?,?(?![^\r\n])""",
    re.VERBOSE,
)
_BASE64 = expression(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")
_PUBLIC = word_set("crt cert ca pub public user username name namespace id host hostname url")
_IN_URL = expression(r"://[^\s/:]{0,128}+:([^\s@]{1,256}+)@")
_NAMED = expression(r"""(?<![\w.-])([\w.-]{2,60}+)["']? ?[:=] ?["']?([^\s"',;]{6,256}+)""")


def find_lone_secret(source: Source, _hits: Sequence[int]) -> Iterator[Match]:
    """The file's own name says that its value is secret."""
    lone = _LONE.fullmatch(source.text)
    if not lone or _SETTING.match(lone[1]) or source.type.grammar:
        return
    folder, _, name = f"/{source.path}".rpartition("/")
    kind = kind_of(name.removesuffix(".txt"))
    if not kind and folder.endswith(("/secrets", "/.secrets")):
        kind = Kind.KEY
    if is_secret(lone[1], min(kind, Kind.SECRET), name):
        yield Match(*lone.span(1), "named-secret")


def find_private_keys(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    """The base64 body, through whatever quotes, escapes and indents wrap it."""
    text = source.text
    for hit in source.rationed(hits):
        headers = _HEADER.finditer(text, max(0, hit - 60), hit + 20)
        if not (header := next((h for h in headers if h.start() <= hit < h.end()), None)):
            continue
        start = header.end()
        boundary = _BOUNDARY.search(text, start, start + _LONGEST_KEY)
        end = boundary.start() if boundary else start + _LONGEST_KEY
        inside = _NOT_BODY.sub(lambda match: " " * len(match[0]), text[start:end])
        if text.endswith("+-----", 0, header.start()):  # added lines, in a patch
            inside = inside.replace("\n+", "\n ")
        if body := _body(inside, closed=bool(boundary and boundary[1] != "BEGIN")):
            yield Match(start + body[0], start + body[1], "private-key", header.start())


def _body(inside: str, *, closed: bool) -> tuple[int, int] | None:
    lines: list[re.Match[str]] = []
    after: list[re.Match[str]] = []
    for run in _RUN.finditer(inside):
        if run.start() - (lines[-1].end() if lines else 100) > _LONGEST_GAP:
            break
        if len(run[0]) >= _FULL_LINE and (lines or re.search(r"\d|AAAA", run[0])):
            lines.append(run)
            after.clear()
        else:
            after.append(run)
    if not lines or (len(lines) == 1 and is_placeholder(lines[0][0].replace("AAAA", ""))):
        return None
    # Code that follows a bare header has long names and paths.
    if spoken_share("".join(line[0] for line in lines)) > 0.6:
        return None
    last = lines[-1]
    closed = closed and len(inside) - last.end() < 2 * _LONGEST_GAP
    end, ended = last.end(), last[0].endswith("=")
    for run in after:
        if _is_last_line(inside, run, last, closed=closed) and (not ended or run[0][0] == "="):
            # Only PGP's checksum, which starts with "=", comes after the short line.
            end, ended = run.end(), True
    return lines[0].start(), end


def _is_last_line(inside: str, run: re.Match[str], full: re.Match[str], *, closed: bool) -> bool:
    """A short line is set off as the full ones are, which the code around it is not."""
    if not any(map(str.isalnum, run[0])) or not (closed or run[0].endswith("=")):
        return False
    mine, theirs = inside[run.start() - 1], inside[full.start() - 1]
    return len(full[0]) <= 200 and (mine == theirs or (mine + theirs).isspace())


def find_in_kubernetes(source: Source, _hits: Sequence[int]) -> Iterator[Match]:
    """Values that hold a credential under a name that does not say so."""
    text = source.text
    if not _KIND.search(text):
        return
    for entry in _ENTRY.finditer(text):
        if len(entry[1]) % 4 == 0 and _holds_a_credential(base64.b64decode(entry[1])):
            yield Match(*entry.span(1), "kubernetes-secret")
    for document in _DOCUMENT.finditer(text):
        for data in _DATA.finditer(text, *document.span()) if _KIND.search(document[0]) else ():
            for field in _FIELD.finditer(text, *data.span(3)):
                is_public = _PUBLIC.intersection(words_of(field[1])[-1:])
                value = "".join(field["value"].split())
                if not is_public and _is_secret(value, encoded=data[2] == "data"):
                    yield Match(*field.span("value"), "kubernetes-secret")


def _is_secret(value: str, *, encoded: bool) -> bool:
    if encoded:
        data = base64.b64decode(value) if _BASE64.fullmatch(value) else b""
        if _holds_a_credential(data):
            return True
        if not data.isascii():
            return is_key_material(data)
        value = data.decode().strip()
    return is_secret(value, Kind.SECRET) and looks_random(value)


def _holds_a_credential(data: bytes) -> bool:
    """A database's URL, a registry's login, or a file of settings."""
    text = data[:4096].decode("latin-1")
    return any(is_secret(value, Kind.PASSWORD) for value in _IN_URL.findall(text)) or any(
        is_secret(value, kind_of(name), name) for name, value in _NAMED.findall(text)
    )
