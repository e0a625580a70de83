"""What a variable's or a key's name says about its value."""

import re
from enum import IntEnum
from functools import lru_cache

# In every name that `kind_of` accepts, a word ends in one of these.
KEYWORDS = (
    "pass passwd password passwort passphrase passcode pw pwd psk contrase.a secret token key "
    "cred credential auth authorization bearer"
)


class Kind(IntEnum):
    """The higher, the less a value has to look like a secret."""

    NONE = 0
    KEY = 1  # often something else: the value must look random
    SECRET = 2  # the value must not look like a word or a name
    PASSWORD = 3  # a plain word will do


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]?[a-zñ]+|[A-ZÑ]+(?![a-z])")
_PASSWORD = re.compile(
    r".*(?:pass(?:word|wd|wort|phrase|code)|contrase[nñ]a)s?"
    r"|(?:db|key|store|user|admin|root|smtp|ftp|mail|sql|mysql|pg|ssh|require|bind|wifi|app)?"
    r"(?:pass|pwd|pw)|psk|masterauth"
)
_JOINED = re.compile(r"(.*?)(secret|token|key|credential|cred|auth|authorization|bearer)s?")
_SECRET_KEYS = word_set(
    "api access secret private priv auth signing sign encryption encrypt decryption crypto "
    "master license licence app application client consumer service account subscription "
    "admin deploy hmac aes jwt webhook shared db database write"
)
_CHOSEN_SECRETS = word_set("client jwt session app api webhook cookie signing shared auth hmac")
# Anywhere before the keyword.
_HARMLESS = word_set("public pub publishable hashed example sample dummy fake mock placeholder")
# Just before the keyword.
_OTHER_KEYS = word_set(
    "cache sort partition foreign row idempotency site host object map dedupe routing "
    "lookup index unique hot translation gpg pgp verify verification websocket"
)
_OTHER_TOKENS = word_set(
    "next page continuation pagination csrf xsrf cancel cancellation sync resume eos bos pad unk "
    "mask sep cls start end stop special image video audio change idempotency "
    "lock request starting forward backward update"
)
_OTHER_PASSES = word_set("first second last next single multi render forward backward by low high")
# After the keyword: the value is something about a secret.
_ABOUT = word_set(
    "name names id ids file filename path dir url uri endpoint host type kind length len size "
    "count min max hash hashed digest sha md checksum fingerprint thumbprint ref arn field label "
    "prompt hint text message msg error title description placeholder header param parameter "
    "prefix suffix pattern regex regexp re format policy mode method algorithm alg env var "
    "variable version expiry expires expiration ttl timeout time date at enabled required "
    "provider class store manager selector location alias column attribute property chars "
    "characters alphabet charset reset user username email domain scope scopes usage code "
    "help template command cmd encoder strategy scheme address index icon input mask rule rules "
    "tag source server region uuid guid identifier issuer audience"
)
# After the keyword, these change nothing.
_NEUTRAL = word_set(
    "value val str string bytes hex b base default prod production dev development staging stage "
    "live local old new current primary secondary plain plaintext raw v data"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=8192)
def kind_of(name: str) -> Kind:
    words = words_of(name)
    for index in reversed(range(len(words))):
        kind = _keyword_kind(words[index], words[index - 1] if index else "")
        if kind is None:
            continue
        after = [word for word in words[index + 1 :] if word not in _NEUTRAL]
        if _HARMLESS.intersection(words[:index][-3:]) or _ABOUT.intersection(after):
            return Kind.NONE
        return Kind(kind - 1) if after and kind > Kind.KEY else kind
    return Kind.NONE


def _keyword_kind(word: str, before: str) -> Kind | None:
    if _PASSWORD.fullmatch(word):
        if word == "pass" and before in _OTHER_PASSES:
            return Kind.NONE
        # Alone, these are as often a test's outcome or the working directory.
        return Kind.SECRET if word in ("pass", "pwd", "pw") and not before else Kind.PASSWORD
    if not (match := _JOINED.fullmatch(word)):
        return None
    before, keyword = match[1] or before, match[2]
    if before in _HARMLESS:
        return Kind.NONE
    if keyword == "secret":
        return Kind.PASSWORD if before in _CHOSEN_SECRETS else Kind.SECRET
    if keyword == "token":
        return Kind.NONE if before in _OTHER_TOKENS else Kind.SECRET
    if keyword != "key":
        return Kind.SECRET if keyword.startswith("cred") else Kind.KEY
    if before in _OTHER_KEYS:
        return Kind.NONE
    if before == "secret":
        return Kind.PASSWORD
    return Kind.SECRET if before in _SECRET_KEYS else Kind.KEY
