"""Email addresses and public IP addresses."""

import re
import string
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.source import Match, Source

EMAIL_TRIGGER = r"[A-Za-z0-9_.%+-]@[A-Za-z0-9-]"

_LOCAL_CHARS = string.ascii_letters + string.digits + "._%+-"
_DOMAIN = re.compile(r"(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}+(?![\w(-])")
_NOBODYS_DOMAIN = re.compile(
    r"(?i)(?:^|\.)(?:(?:example|domain|yourdomain|yourcompany|test|foo|bar)\.(?:com|org|net)"
    r"|example|test|invalid|localhost|local|localdomain|noreply\.github\.com|openssh\.com"
    r"|png|jpe?g|gif|svg|webp|js|ts|css|json|html|txt|service|socket|py)$"
)
_NOBODY = re.compile(r"(?i)git|no-?reply|do-?not-?reply|user(?:name)?|you|your[._-]?\w*|name|email")
_IN_URL = re.compile(r"""://[^\s/"']*$""")
_VERSION = re.compile(r"(?i)(?:version|\bver|\bv|oid|section|rfc ?\d*|[=~<>]=|§)\W{0,5}$")


def find_emails(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    for hit in source.rationed(hits):
        domain = _DOMAIN.match(text, hit) if text.endswith("@", 0, hit) else None
        if not domain or _NOBODYS_DOMAIN.search(domain[0]):
            continue
        before = text[max(0, hit - 129) : hit - 1]
        local = before[len(before.rstrip(_LOCAL_CHARS)) :]
        if before.endswith(f"\\{local}") and local[0] in "nrt":
            local = local[1:]
        local = local.lstrip(".%+-")
        if 0 < len(local) <= 64 and not _NOBODY.fullmatch(local) and not _IN_URL.search(before):
            yield Match(hit - 1 - len(local), domain.end(), "email")


def is_public_address(match: re.Match[str]) -> bool:
    import ipaddress

    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:
        return False
    if not address.is_global or address.is_multicast:
        return False
    # Four small numbers are a version, a section or a public resolver.
    if address.version == 4 and max(address.packed) < 20:
        return False
    return not _VERSION.search(match.string[max(0, match.start() - 20) : match.start()])
