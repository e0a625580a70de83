"""Email addresses and public IP addresses."""

import ipaddress
import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import line_start, lines_holding

# The prefilter sees each character outside ASCII as a question mark.
EMAIL_TRIGGER = r"[A-Za-z0-9_.%+?-]@[A-Za-z0-9?-]"
IP_TRIGGER = r"\d\.\d+\.\d+\.\d|2[0-9a-fA-F]{3}:[0-9a-fA-F]+:"

# Latin, Greek and Cyrillic. Scripts that are written without spaces only stand beside an address.
_LETTER = "A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u052f\u1e00-\u1eff"
# Read backwards from the @: letters, also as JSON escapes, and Markdown's escaped underscore.
_LOCAL_REVERSED = expression(
    rf"(?:[0-9a-fA-F](?:[c-fC-F]00|[0-9a-fA-F][1-4]0)u\\|_\\{{1,2}}"
    rf"|(?![0-9a-fA-F]{{4}}u\\|[0-9a-fA-F]{{2}}x\\|[nrt]\\|[0-9A-F][023]%(?<!B2%))[{_LETTER}._%+-]"
    rf"|(?<=[{_LETTER}][{_LETTER}])['\u2019]"
    rf"(?=[{_LETTER}](?:(?![{_LETTER}])|(?=\w{{4}}u\\))|[{_LETTER}]{{2,}}[._]))++"
)
_DOMAIN = expression(rf"(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}+(?![{_LETTER}_(-])")
_NOBODYS_DOMAIN = expression(
    r"(?i)(?:^|\.)(?:(?:example|domain|yourdomain|yourcompany|test|foo|bar)\.(?:com|org|net)"
    r"|example|test|invalid|localhost|local|localdomain|noreply\.github\.com|openssh\.com"
    r"|png|jpe?g|gif|svg|webp|js|ts|css|json|html|txt|service|socket|py)$"
)
_NOBODY = expression(r"(?i)git|no-?reply|do-?not-?reply|user(?:name)?|you|your[._-]?\w*|name|email")
_IN_URL = expression(r"""://[^\s/"']*$""")
# The letter before a quote that makes a string one of bytes, or raw, or a template.
_STRING_PREFIX = expression(r"[bBfFrRuUNE]'")

_ADDRESS = expression(
    r"(?<![\w.+-])\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}(?![\w-]|\.\w)"
    r"|2(?<![\w:].)[0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:])",
    re.ASCII,
)
_BEFORE_A_VERSION = expression(
    r"(?i:version|\bver|\bv|oid|section|rfc ?\d*|[=~<>]=|§|release|build|firmware|driver|\btag"
    r"|chrom(?:e|ium)|firefox|safari|edge?|opera|sdk)\W{0,5}$|^#+ \[?$|[A-Za-z]/$"
    r"|(?i:\b(?:bump|upgrad|updat|downgrad)\w* (?!.*\b(?:ip|dns|host|address|record)\b).*"
    r"\b(?:from|to) )$"
)
# Object identifiers of four numbers: X.500's, and the registered arcs of algorithms and
# certificates. These are addresses too, so a port or a word of networks wins.
_OBJECT_IDENTIFIER = expression(
    r"(?:2\.5\.(?:\d|1\d|2[0-49])|2\.23\.(?:4[23]|13[36]|14[06])|1\.3\.(?:6|14|36|101|13[23]))"
    r"\.\d++(?![:/]\d)"
)
_OF_A_NETWORK = expression(r"(?i)(?<![a-z])(?:ip|host|addr(?:ess)?|from|ping|ssh)\W{1,5}$|//$|@$")
_NAMES_AN_OBJECT = expression(r"(?i:(?<![a-z])oids?|object.?id\w*)(?![a-z])|[a-z]O(?:id|ID)")
# SVG's path data leaves out the space between numbers wherever a point can part them.
_PATH_DATA = expression(r"[MmLlHhVvCcSsQqTtAaZz\d\s.,e-]*")
_PATH_SIGNS = expression(r"\d[MmLlHhVvCcSsQqTtAaZz][\d.-]|\d-\.\d|[ ,]\.\d")
_NEAR = 40


def find_emails(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    for hit in source.rationed(hits):
        domain = _DOMAIN.match(text, hit) if text.endswith("@", 0, hit) else None
        if not domain or _NOBODYS_DOMAIN.search(domain[0]):
            continue
        before = text[max(0, hit - 129) : hit - 1]
        backwards = _LOCAL_REVERSED.match(before[::-1])
        local = backwards[0][::-1].lstrip(".%+-") if backwards else ""
        if _STRING_PREFIX.match(local):
            local = local[2:]
        if 0 < len(local) <= 64 and not _NOBODY.fullmatch(local) and not _IN_URL.search(before):
            yield Match(hit - 1 - len(local), domain.end(), "email")


def find_public_addresses(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    for line in lines_holding(text, hits):
        for match in _ADDRESS.finditer(text, *line):
            if match.start() <= source.given_up_until:
                break
            if _is_public(match[0]) and not _is_other_number(text, *match.span()):
                yield Match(*match.span(), "public-ip")


def _is_public(written: str) -> bool:
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return False
    # Four small numbers are a version, a section or a public resolver.
    is_small = address.version == 4 and max(address.packed) < 20
    return address.is_global and not address.is_multicast and not is_small


def _is_other_number(text: str, start: int, end: int) -> bool:
    before = text[line_start(text, start, start - 2 * _NEAR) : start]
    if _BEFORE_A_VERSION.search(before):
        return True
    if ":" in text[start:end]:
        return False
    if _OBJECT_IDENTIFIER.match(text, start) and not _OF_A_NETWORK.search(before):
        return True
    if text.startswith(("1.", "2."), start) and _NAMES_AN_OBJECT.search(before):
        return True
    left, right = _PATH_DATA.match(before[::-1]), _PATH_DATA.match(text, end, end + _NEAR)
    return bool(left and right and _PATH_SIGNS.search(left[0][::-1] + text[start:end] + right[0]))
