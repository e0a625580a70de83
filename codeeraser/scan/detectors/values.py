"""Telling a secret from a placeholder, a reference, a name or a sentence by its looks."""

import re
from functools import lru_cache

from codeeraser.scan.detectors.names import Kind, kind_of, means_password, word_set, words_of
from codeeraser.scan.detectors.randomness import (
    JOINED_WORDS,
    is_generated,
    is_jumbled,
    is_key_material,
    looks_random,
)
from codeeraser.scan.text.expressions import expression

SHORTEST = 6
# A longer value is judged by this many characters.
_JUDGED = 256
_LONGEST_PASSWORD = 160


_TEMPLATE = expression(
    r"""\$\{[\w.!#:-][^{}]{0,200}\}|\{\{[^{}]{1,200}\}\}|\{%|\[%|<%=?\ |<\?php
    |\#\{[\w@][^{}]{0,200}\}|\$\([a-zA-Z_][\w./-]*[\ )]|%\(\w+\)[sd]|\\\([\w.]+\)
    |\$[A-Z]+_[A-Z_]+|\$env:|&lt;\w+&gt;|[a-z][.-]\$S?\d(?:$|[.x])
    |(?:^|[\ :/=_.-])(?:\{[\w.\[\]'"()!:]*\}|%[sdvr]|<[A-Za-z_\ .-]+>)(?:$|[\ :/=_.@\\-])
    |^(?:%[\d.]{0,4}[sdxXu][:-]?){2,}$
    |^(?:\$\{|\{\{|\$\(|`|@\{|\$\[)
    |^(?:\$+(?:[A-Z_][A-Z0-9_]*|[a-z_.]+\d?|[a-z]+(?:[A-Z][a-z]+)+|(?:[A-Z][a-z]+)+)|%\w+%|@[\w.]+@
        |__\w+__|<[\w\ .:/|'-]+>|\[+[A-Za-z_\ .-]+\]+|\(+[A-Za-z_\ ./-]+\)+|[:@\#][a-z_]+)$""",
    re.VERBOSE,
)
_REFERENCE = expression(
    r"""[a-z][a-z0-9+.-]*://|(?:arn|urn|vault|env|file|ssm|kms|secretsmanager|classpath|ref\+\w+):
    |(?:workspace|npm|link|github):|/etc/
    |ENC[(\[]|EJ\[1:|id=\w|\{cipher\}|\$ANSIBLE_VAULT|projects/[\w-]+/|@Microsoft\.KeyVault|encrypted:
    |(?:process\.env|os\.environ|var|local|data|module|secrets|self|this|config|settings)\.\w
    |(?:~|\.\.?|\$\w+)[/\\]|/(?:home|usr|var|opt|run|tmp)/|\(?\[[^\]]+\]\(|[?&][a-z_]+=$
    |//[.a-z]|--[a-z]+(?:-[a-z]+)*=?$|[A-Za-z]:\\|/(?:[a-z_.][\w.-]*/)+[\w.-]*$|/[a-z_-]+$
    |[\w./\\-]+\.(?:pem|key|crt|cer|pub|p12|pfx|jks|json|ya?ml|txt|env|js|ts|py|html|png|svg)$
    |[\w./\\-]+\.(?:zip|jar|war|tar|t?gz|whl|csv|jsonl|parquet|pdf|jpe?g|xml|log|sql)$
    |[\w.+-]+@[a-z0-9.-]+\.(?:com|org|net|io)$|[~^<>=]*v?\d+\.\d+\.[\dx][\w.+-]*$
    |\d{4}-\d\d-\d\d(?:$|[T\ ]\d)|\^[\[(\\].*\$$|(?:\\+[xu][0-9a-fA-F]{2})""",
    re.VERBOSE,
)
# Digests, and keys that are meant to be published.
_PUBLIC = expression(
    r"""\$(?:2[abxy]?|[156y]|apr1|argon2\w*|scrypt|pbkdf2[\w-]*)\$|pbkdf2[_:]|\{S?SHA\d*\}
    |(?i:sha-?\d{1,3}|md5|h1|blake\w+|openpgp4fpr)[-:=]|ssh-(?:rsa|dss|ed25519)\b|ecdsa-sha2|-----BEGIN
    |AAAA[BCE][23][NV][zj]|MI[IG]..?.?[AM].{0,3}(?:NBgkq|CSqGS)|MFkwEwYH|MCowBQYD|LS0tLS1CRUdJTi
    |pk_(?:live|test)_|age1[a-z0-9]{58}$|0x[0-9a-fA-F]{40}$|6L[\w-]{6}AAAAA
    |(?:m|node|disco)key:|Eby8vdM02xNOcqFlqUwJ""",
    re.VERBOSE,
)
_FILLER_WORDS = expression(
    r"(?i)example|placeholder|deadbeef|cafebabe|"
    r"(?<!ex)(?:change|replace)(?:me|this|with|it\b|[_ -](?:me|this|with|it)(?![a-z]))|redacted"
    r"|\*masked"
    r"|(?<![a-z])(?:your[_ -]|(?:dummy|fake|sample|todo|fixme|insert)(?:$|[_ -])"
    r"|not[_ -]?a?[_ -]?real)"
    r"|^(?:dummy|your(?:pass|api|secret|token|key))|[_ -]here$|x{6}"
    r"|\*{4}|\.{3}|…|•"
)
_REPEATED = expression(r"(.{2,8})\1{2,}|(.{4})\2{4,}.{1,4}")
_RUN = expression(r"(.)\1{4,}")
_STOCK_WORDS = word_set(
    "password passwords passwd pass pwd passphrase secret secrets token tokens key keys api auth "
    "credential credentials my the a some test testing mock foo bar baz foobar abc xyz invalid "
    "wrong bad new old user username value string text hidden masked required optional none null "
    "nil undefined true false yes no default empty unset unknown disabled enabled boolean number "
    "disable enable auto private public not needed used set confirm confirmation current "
    "function symbol "
    "integer object include omit same origin access refresh bearer basic client always never "
    "prompt random generate generated encrypted inherit write read latest compat"
)
_STOCK_RUN = expression(f"(?:{'|'.join(sorted(_STOCK_WORDS))}){{1,6}}")
_SECRET_WORDS = word_set("secret token key pass pwd")
_SENTENCE_WORDS = word_set(
    "a an the is are was be to of for in on or and not no if with your you must please enter this "
    "that it de la le el du des da do der die das ist il di su tu un une en et y e"
)
_ALPHABETS = "abcdefghijklmnopqrstuvwxyz 01234567890 0123456789abcdef qwertyuiop"
_DIGIT = expression(r"[0-9]")
_STRONG_PASSWORD = expression(
    r"(?=.*[a-z])(?=.*[A-Z])(?:(?=.*\d)(?=.*[!@#$%^&*])|(?=.*-.*[a-z]\d\d+$))[\w!@#$%^&*-]+"
)
_SYMBOL = expression(r"[!@#$%^&*+?~=]")


# Bits of code: keyword arguments, a special token, a CSS rule, a regular expression, and
# an SQL condition with a parameter.
_CODE = expression(
    r"""[A-Za-z_][a-z_]{2,}\w*==?(?:[A-Za-z][a-z_.]*|\d{1,3}|["'].*)$|[a-z_]+=$|<\|?[a-z/_].*>$
    |[a-z_]{3,}=[a-z\d]{1,8}(?:\{\w*\}?$|[:,][a-z_]{3,}=)
    |[a-z_][a-z\d_.]{1,40}(?:[<>!]?=|<>?|>)(?:\?\d?|%s|\$\d|[:@][a-z_]+)$
    |[a-z-]+\d?(?:\([^()]*\))?\{[a-z-]+:
    |.*(?:\(\?[:=]\S+\)|\[\^?\\[wWsSd]|\\[wsd][*+{]\S*[\\)$]|[aA0]-[zZ9f]\S*\])""",
    re.VERBOSE,
)
# What a user interface or a schema keeps under the name of a password's field.
_ABOUT_A_FIELD = expression(
    r"""(?i:n?(?:var)?(?:char|binary)2?|string|text|character)\(\d{1,5}\)$      # a column's type
    |(?:mdi|fa[bsrl]?|bi|ri|pi|ti|ion|icon|glyphicon|lucide|heroicons?|material)[-:][a-z0-9:-]+$
    |(?:input|form|div|span|button)?(?:[\#.][a-z]+(?:[_-]+[a-z]+|[A-Z][a-z]+)+\d?    # a selector
        |\[[a-z-]+[*^$]?=[\w"'\\\[\]-]+\])+$|(?:input|form)[\#.:][a-z]|//[a-z*]+\[@
    |[a-z_/]{3,}\#[a-z_]{3,}$                                                # a controller's action
    |\#?(?:/(?:[a-z][a-z_-]+|v\d|:\w+|\{\w+\}))+/?(?:[?\#][a-z_]+(?:=[\w=&-]{0,20})?)?$  # a route
    |(?:required|nullable|sometimes|string|bail)\|[a-z_]+""",
    re.VERBOSE,
)
_QUALIFIED_NAME = expression(r"(?:[a-z_]{2,}\d?\.){2,}[A-Z]\w*[a-z]{3}")
_NO_TOKEN = expression(r"[{}^\[\]<>]")
_ESCAPED_CHARACTER = expression(r"\\{1,2}u([0-9a-fA-F]{4})")
_ESCAPED_BYTE = expression(r"\\{1,2}x([0-9a-fA-F]{2})|\\?(.)")


@lru_cache(maxsize=4096)
def is_secret(value: str, kind: Kind, name: str = "") -> bool:
    """Whether `value`, given to a name of that kind, is likely a real secret."""
    if kind is Kind.NONE or len(value) < (16, 8, SHORTEST)[kind - 1]:
        return False
    value = value[:_JUDGED]
    if len(value) > _LONGEST_PASSWORD and _NO_TOKEN.search(value):
        return False
    value = unescaped(value)
    if value.count("\\x") >= 3:
        pieces = _ESCAPED_BYTE.findall(value)
        return is_key_material(bytes(int(x, 16) if x else ord(c) % 128 for x, c in pieces))
    if " " in value or "\t" in value:
        plausible = kind is Kind.PASSWORD and _is_passphrase(value)
    elif kind is Kind.KEY:
        plausible = _is_key(value, name)
    elif kind is Kind.SECRET:
        plausible = _is_more_than_a_name(value)
    else:
        plausible = _is_more_than_a_name(value) or _is_plain_password(value, name)
    return plausible and not is_stand_in(value)


def unescaped(value: str) -> str:
    """The digits of JSON's escapes must not make a translated word look like a password."""
    return _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), value)


def is_stand_in(value: str) -> bool:
    """A template, a pointer to a secret, a digest, a public key or a made-up value."""
    if _REFERENCE.match(value) or _PUBLIC.match(value) or _ABOUT_A_FIELD.match(value):
        return True
    # A generated password can hold `${a}` by chance, but no word and no `${` at its start.
    if _TEMPLATE.search(value) and (value.startswith(("${", "{{")) or not is_generated(value)):
        return True
    if is_placeholder(value) or is_counting(value) or _CODE.match(value[:200]):
        return True
    # `test-token-1` and `password123`, but not `Secret#2291`.
    stock = re.fullmatch(r"\d?([A-Za-z_.:-]+?)[_-]?(?:\d|123\d*)?", value)
    return bool(stock and _STOCK_RUN.fullmatch("".join(words_of(stock[1]))[:40]))


def is_another_name(value: str) -> bool:
    """`newPassword2` and `auth_token_v2` are variables more often than values."""
    if _QUALIFIED_NAME.fullmatch(value):
        return True
    if not value.isidentifier() or re.search(r"\d\d", value):
        return False
    return any(kind_of(word) for word in words_of(value) if len(word) > 3)


def is_placeholder(value: str) -> bool:
    """Made up, though it may have a real token's format."""
    if _FILLER_WORDS.search(value) or _REPEATED.fullmatch(value):
        return True
    return len(_RUN.sub("", value)) < 0.6 * len(value) or len(set(value)) < 4


def _is_key(value: str, name: str) -> bool:
    if re.fullmatch(r"[\w+/=.:-]+", value, re.ASCII) and looks_random(value):
        return True
    # A bare `key` names a thousand other things; `MAPS_KEY` may hold any kind of password.
    return len(words_of(name)) > 1 and bool(_STRONG_PASSWORD.fullmatch(value))


def _is_more_than_a_name(value: str) -> bool:
    has_digit = _DIGIT.search(value)
    if not re.search("[A-Za-z]", value):
        # In another alphabet, words alone are a translated label.
        return value.lower() != value.upper() and bool(re.search(r"[0-9]{2}", value))
    if JOINED_WORDS.fullmatch(value) or not (has_digit or _SYMBOL.search(value[1:])):
        return len(value) >= 12 and value.isascii() and looks_random(value)
    if has_digit or is_generated(value) or is_jumbled(value):
        return True
    return value.isascii() and not re.search(r"[(\[<|\\]\w{3}", value)


def _is_plain_password(value: str, name: str) -> bool:
    """Words or digits alone. Most such values are labels, or the names of fields."""
    if value.isdigit():
        return True
    if not re.fullmatch(r"[!@#$%^&*]?[A-Za-z][\w.+-]*", value, re.ASCII):
        return False
    words = words_of(value)
    names_one = any(word in _SECRET_WORDS or means_password(word) for word in words)
    if names_one and not re.search(r"\d\d", value):
        return False
    if set(words) <= set(words_of(name)) or re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+", value):
        return False
    # A capitalised word is the label of a password field, in some language.
    return not (value.isalpha() and len(words) == 1 and value[0].isupper())


def _is_passphrase(value: str) -> bool:
    words = value.split()
    lowered = {word.lower().strip(".,:!?") for word in words}
    if len(words) > 8 or lowered & (_SENTENCE_WORDS | _STOCK_WORDS) or not value.isascii():
        return False
    if not all(re.fullmatch(r"[\w!@#$%^&*-]+", word) for word in words) or value != value.strip():
        return False
    return bool(_DIGIT.search(value)) or (len(words) >= 4 and value.islower())


def is_counting(value: str) -> bool:
    """Mostly runs such as `abcd` and `1234`."""
    text = value[:128].lower()
    runs = (at for at in range(len(text) - 2) if text[at : at + 3] in _ALPHABETS)
    return len({at + step for at in runs for step in range(3)}) >= 0.8 * len(text)
