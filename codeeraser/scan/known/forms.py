"""The texts that stand for one known value."""

import base64

from codeeraser.core.secret_text import encodable
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.encoded_text import base64_at
from codeeraser.scan.escapes import unescaped
from codeeraser.scan.expressions import expression
from codeeraser.scan.known.readings import LAYERS, readings

# A line this long of a wrapped value, such as a private key, is a copy by itself. So is a random
# one of the second length.
_SHORTEST_LINE, _SHORTEST_RANDOM = 32, 8
_SHORTEST_DECODED = 6
LINE_BREAK = expression(r"[\r\n]|\\+[rn]")
# What joins the lines of a key in source code.
WRAPPING = "\"'`,\\ \t"
_USER_AND_PASSWORD = expression(r"[\w.@-]*+[:=](\S+)")
_FIELD = expression(r"""[^\s"':=,;@{}]+""")
_AS_ESCAPES = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})


def forms_of(value: str) -> list[str]:
    """As it is stored, which comes first; decoded; and line by line."""
    forms = [value := encodable(value)]
    while (plain := unescaped(forms[-1])) != forms[-1] and len(forms) <= LAYERS:
        forms.append(plain)
    forms += _decoded(forms[-1])
    forms += [line for form in forms for line in _lines(form)]
    forms += [other for form in forms for other in _rewritten(form)]
    return list(dict.fromkeys(filter(str.strip, forms)))


def _decoded(value: str) -> list[str]:
    """The text in base64, such as `user:password`, and the secrets in that."""
    found, (end, data) = list[str](), base64_at(value, 0)
    for reading in readings(data.decode(errors="replace")) if end == len(value) else ():
        text = reading.text.strip()
        if "\ufffd" in text or not "".join(text.split()).isprintable():
            break
        if "\n" not in text:
            found += text, *(pair[1] for pair in [_USER_AND_PASSWORD.fullmatch(text)] if pair)
        found += filter(_is_random, _FIELD.findall(text))
    return [text for text in found if len(text) >= _SHORTEST_DECODED]


def _lines(value: str) -> list[str]:
    if len(value) <= _SHORTEST_LINE:
        return []
    lines = [line.strip(WRAPPING) for line in LINE_BREAK.split(value)]
    words = [word.strip(WRAPPING) for line in lines for word in line.split()]
    return [
        *(text for text in (*lines, *words) if len(text) >= _SHORTEST_LINE),
        *filter(_is_random, words if len(lines) > 1 else ()),
    ]


def _rewritten(form: str) -> list[str]:
    """The spellings that no reading undoes, since most texts mean something else by them."""
    if form.isascii() and form.isalnum():
        return []
    # As a string, a web form, CSV and SQL write it.
    others = [form.translate(_AS_ESCAPES), form.replace(" ", "+")]
    others += (form.replace(quote, quote * 2) for quote in "\"'")
    if not form.isascii() and len(data := form.encode()) >= _SHORTEST_RANDOM:
        # Base64 is recognized by the ASCII that it begins with. Other text may stand before this.
        groups = (data[start:][: (len(data) - start) // 3 * 3] for start in range(3))
        others += (base64.b64encode(text).decode() for text in (data, *groups))
    return others


def _is_random(text: str) -> bool:
    return len(text) >= _SHORTEST_RANDOM and looks_random(text)
