"""Values that every model knows because everyone does.

A match is never erased, so each test takes the whole value and leaves no room for a random part.
"""

import hashlib
import ipaddress
import re

from codeeraser.core.secret_text import SecretText

# SHA-256 of each, without base64's padding: the keys themselves would set off secret scanners.
_SAMPLE_DIGESTS = {
    # Azure: the fixed keys of the Storage and Cosmos DB emulators.
    "ed967197261c16a9ed0205f8a5099d81ec98263c1fb47ce1d87f1b93fc199e70",
    "eaa6a9190faf5587f487fe5170e377fa97e5efd16fd58aa80587069a2821c013",
    # GitHub: the sample token, as a personal and as an OAuth one.
    "3543c50b0cb9cea8e55eb1f529b79f043cb250d485fde7b66cabbb5183add7da",
    "bc3ae723f57c6b9e3fd80b699fcc420f6074b0b1718039669d22631d508ac0a7",
    # Google: the sample API key, and reCAPTCHA's test secret and site key.
    "ac9265e56c79b234607ec72c53753cfea9f88c99eb713790ddf9be5593bb4465",
    "f5e95c9954635b65acab57e6d5ea663eb900f06dc8794a90358f5abb1c77d4e0",
    "03b970ed8171d73b58bbc9a5c72e3e4eec28503b56b3bb400a0801857dd45614",
    # jwt.io: John Doe's tokens. His claims under any other signature may be a working token.
    "7f75367e7881255134e1375e723d1dea8ad5f6a4fdb79d938df1f1754a830606",
    "da816f9f2c16e6c5390e7636cadc40c43551bf0bbcf8f36c65539e6633a9c5e8",
    "c794fa6d20c64efb9adf980ae93af472a1679775862d421ffe55d4a57fad5b3e",
    # Stripe: the two test keys of its samples.
    "2cafc0970149a84f3b9e62eaf169f36f59907a3b3e31f7b82e68c69cd27f7326",
    "f2d6ca16515033e5dce14eba840b979d27b5cbae24bb3e5bf484339667f86397",
    # Telegram: the sample bot token.
    "0b5dd075ccdd03c42f4edda8e299e6838e2a75d3486a2a8d86940ed1541e9178",
}
_PLACEHOLDER = re.compile(
    r"""
      (?i: your([_-]?(api|secret|token|password|key|here))+ )
    | (?i: change[_-]?(me|it) [\d!]{0,3} )
    # AWS ends its sample keys so. A real one does by chance less than once in 30 billion.
    | A[A-Z]{3} [A-Z0-9]{9} EXAMPLE
    | [A-Za-z0-9/+]{30} EXAMPLEKEY
    | [A-Za-z0-9/+]{33} EXAMPLE
    """,
    re.VERBOSE | re.ASCII,
)
# Only addresses that all users share: some services give each account an address of its own.
_RESOLVERS = {
    "AdGuard": "94.140.14.14 94.140.15.15 2a10:50c0::ad1:ff 2a10:50c0::ad2:ff",
    "Alibaba": "223.5.5.5 223.6.6.6 2400:3200::1 2400:3200:baba::1",
    "Cloudflare": "1.1.1.1 1.0.0.1 1.1.1.2 1.0.0.2 1.1.1.3 1.0.0.3 "
    "2606:4700:4700::1111 2606:4700:4700::1001 2606:4700:4700::1112 2606:4700:4700::1002 "
    "2606:4700:4700::1113 2606:4700:4700::1003",
    "DNSPod": "119.29.29.29",
    "Google": "8.8.8.8 8.8.4.4 2001:4860:4860::8888 2001:4860:4860::8844",
    "OpenDNS": "208.67.222.222 208.67.220.220 208.67.222.220 208.67.220.222 "
    "208.67.222.123 208.67.220.123 2620:119:35::35 2620:119:53::53",
    "Quad9": "9.9.9.9 149.112.112.112 9.9.9.10 149.112.112.10 9.9.9.11 149.112.112.11 "
    "2620:fe::fe 2620:fe::9",
    "Yandex": "77.88.8.8 77.88.8.1",
    "114DNS": "114.114.114.114 114.114.115.115",
}
_RESOLVER_ADDRESSES = {ipaddress.ip_address(a) for own in _RESOLVERS.values() for a in own.split()}
# A few short words. That leaves out a token, and the subscriber that a bounce address spells out.
_WORDS = r"[a-z]{1,14} \d{0,2} ([.-] [a-z]{1,14} \d{0,2}){0,3}"
_MAILBOX = re.compile(
    rf"""
      {_WORDS} @ ([a-z]+\.)? example\.(com|org|net)
    # Hosts with public lists alone. Google Groups and its like have private ones too.
    | {_WORDS} @ vger\.kernel\.org
    | {_WORDS} @ lists\.(debian|fedoraproject|freedesktop|infradead|llvm|postgresql)\.org
    | {_WORDS} @ lists\.(linux\.dev|ubuntu\.com)
    # Hosts where people have addresses too.
    | (announce|commits|dev|issues|users?) @ [a-z]+\.apache\.org
    | (bug|help|info)-{_WORDS} @ gnu\.org
    | python-(announce|dev|ideas|list) @ python\.org
    | golang-(announce|dev|nuts) @ googlegroups\.com
    | no-?reply @ ((github|gitlab|google)\.com | (apache|kernel|python)\.org)
    """,
    re.VERBOSE | re.ASCII,
)


def is_public(value: SecretText) -> bool:
    text = value.reveal()
    if not text.isascii():
        return False
    return (
        bool(_PLACEHOLDER.fullmatch(text) or _MAILBOX.fullmatch(text))
        or hashlib.sha256(text.rstrip("=").encode()).hexdigest() in _SAMPLE_DIGESTS
        or _is_resolver(text)
    )


def _is_resolver(text: str) -> bool:
    try:
        return ipaddress.ip_address(text) in _RESOLVER_ADDRESSES
    except ValueError:
        return False
