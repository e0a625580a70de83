"""What a variable's or a key's name says about its value."""

from enum import IntEnum
from functools import lru_cache

from codeeraser.scan.text.expressions import expression

# In other languages, as the prefilter sees them.
LATIN_PASSWORDS = (
    "passwort contrase.a senha kennwort wachtwoord has.o heslo l.senord salasana jelsz. .ifre "
    "adgangskode passord lozinka"
)
# In every name that `kind_of` accepts, a word ends in one of these.
KEYWORDS = (
    "pass passwd password passphrase passcode pw pwd psk secret token key cred credential auth "
    f"authorization bearer clave passe mdp parola {LATIN_PASSWORDS}"
)
# In scripts without case or word breaks, and in others that the prefilter cannot read.
OTHER_PASSWORDS = "密码|密碼|口令|パスワード|비밀번호|암호|[Пп]ароль|ПАРОЛЬ|κωδικός|סיסמה|पासवर्ड"
OTHER_SECRETS = "密钥|密鑰|秘钥|令牌|トークン|秘密鍵|토큰|[Тт]окен|[Сс]екрет"


class Kind(IntEnum):
    """The higher, the less a value has to look like a secret."""

    NONE = 0
    KEY = 1  # often something else: the value must look random
    SECRET = 2  # the value must not look like a word or a name
    PASSWORD = 3  # a plain word will do


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ACCENTED = "ñłöóşÑŁÖÓŞ"
_WORD = expression(r"[A-ZÑŁÖÓŞ]?[a-zñłöóş]+|[A-ZÑŁÖÓŞ]+(?![a-z])")
_IN_OTHER_SCRIPT = expression(f"(?:({OTHER_PASSWORDS})|{OTHER_SECRETS})$")
_NUMBERED_USER = expression(r"(?i)user_?\d+$")
_PASSWORD = expression(
    r".*(?:pass(?:word|wd|wort|phrase|code)|contrase[nñ]a)s?"
    r"|(?:db|key|store|user|admin|root|smtp|ftp|mail|sql|mysql|pg|ssh|require|bind|wifi|app)?"
    r"(?:pass|pwd|pw)|psk|masterauth"
    r"|(?:db)?senha|.*(?:kennwort|wachtwoord|motdepasse)|mdp|has[lł]o|heslo|l[oö]senord|salasana"
    r"|jelsz[oó]|[sş]ifre|adgangskode|passord|lozinka"
)
_JOINED = expression(r"(.*?)(secret|token|key|credential|cred|auth|authorization|bearer)s?")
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
    "lookup index unique hot translation gpg pgp openpgp verify verification websocket socket "
    "tag recv"
)
_OTHER_TOKENS = word_set(
    "next page continuation pagination csrf xsrf cancel cancellation sync resume eos bos pad unk "
    "mask sep cls start end stop special image video audio change idempotency "
    "authenticity lock request starting forward backward update"
)
_OTHER_PASSES = word_set("first second last next single multi render forward backward by low high")
# Just before a password: the name is that of a page, a button or a message.
_ACTIONS = word_set(
    "forgot forgotten lost reset change confirm show hide toggle enter edit update recover "
    "invalid wrong incorrect weak missing label icon route"
)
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
    "client tag source server region uuid guid identifier issuer audience route page link button"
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
    if not name.isascii() and (other := _IN_OTHER_SCRIPT.search(name)):
        return Kind.PASSWORD if other[1] else Kind.SECRET
    words = words_of(_NUMBERED_USER.sub("", name))
    for index in reversed(range(len(words))):
        kind = _keyword_kind(words[index], words[index - 1] if index else "")
        if kind is None:
            continue
        after = [word for word in words[index + 1 :] if word not in _NEUTRAL]
        if _HARMLESS.intersection(words[:index][-3:]) or _ABOUT.intersection(after):
            return Kind.NONE
        return Kind(kind - 1) if after and kind > Kind.KEY else kind
    return Kind.NONE


def means_password(word: str) -> bool:
    """The word itself, in any language, and not a compound such as `rootpassword`."""
    return bool(_PASSWORD.fullmatch(word)) and not any(
        _PASSWORD.fullmatch(word[at:]) for at in range(2, len(word) - 3)
    )


def _keyword_kind(word: str, before: str) -> Kind | None:
    if word in ("clave", "parola"):  # also a map's key, and a word
        return Kind.SECRET
    if _PASSWORD.fullmatch(word) or (before, word) == ("de", "passe"):
        if before in _ACTIONS:
            return Kind.SECRET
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
