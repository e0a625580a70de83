"""Passwords in sentences.

Three things are weighed for each word near a word of access, such as "password" or "sign in": how
unlike a word it is, how near it stands, and whether the sentence hands it over as a value. The
more it looks like a word, the more the sentence has to say.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codeeraser.scan.detectors.doubts import is_doubtful_in_prose
from codeeraser.scan.detectors.names import LATIN_PASSWORDS, OTHER_PASSWORDS, word_set
from codeeraser.scan.detectors.password_shapes import Shape, candidates, shape_of
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.syntax.literals import Place, place_of
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.spans import Span, merged

# In these lists, _ is a space or a hyphen that may be left out.
_PASSWORDS = (
    "pass_(?:word|phrase|code)s? passwd pwd? psk (?:(?:pre_)?shared|client)_secret "
    "(?:wi_fi|wpa2?|network|(?:pre_)?shared|recovery|api|secret)_key (?:access|api|auth)_token "
    f"mot_de_passe (?:{LATIN_PASSWORDS})(?:et)?"
)
_ACCESS = (
    "(?:log|sign)(?:s|g?ed|g?ing)?_(?:in|on|into) logins creds? credentials? auth "
    "authenticat(?:e[sd]?|ing) unlock(?:s|ed|ing)? decrypt user_name ssh_(?:in|into)"
)
# Each of these is more often something else.
_PASS = (
    "(?:the|my|your|his|her|new|temp|admin|root|same) pass|pass is|(?:the|my) secret is"
    "|(?:my|your) token is"
)
# These are words of access only right before a value.
_BEFORE_A_VALUE = r"(?:\n|, )pass |\s(?:admin(?:istrator)?|root) ?/ ?"
# `user:value` needs no word of access if the user is one of these, or the sentence offers the pair.
_ACCOUNTS, _TRY = "admin|administrator|root|sa|guest", "try|tried|use|using|with|as"
_WORKS = "(?:(?:should|will|might|still|doesn't|does not|used to) work|works|worked)"
_PASSWORD_WORD, _ACCESS_WORD = (
    words.replace(" ", "|").replace("_", "[ -]?") for words in (_PASSWORDS, _ACCESS)
)
_AFTER_THE_WORD = r"""[\s,:;.?!)*'/]"""
# The prefilter sees each character outside ASCII as a question mark.
TRIGGER = (
    rf"(?i:(?:^|[^\w.$-]|\\n)(?:{_PASSWORD_WORD}|{_ACCESS_WORD}|{_PASS}){_AFTER_THE_WORD})"
    rf"|(?i:{_BEFORE_A_VALUE})[!-~]{{6}}"
    rf"|(?i:(?:^|[\s(`*]|\\n)(?:{_ACCOUNTS}|(?:{_TRY}) `?[a-z][\w.-]*):[!-9;-~]|[!-~] {_WORKS})"
    r"""|\?\?[ :"'`?-]{0,3}[!->@-~]{6}"""
)
_CUE = expression(
    rf"""(?:(?<![\w.$-])|(?<=\\n))(?=[^\W\d_])(?ai:"""
    rf"(?:(?P<password>{_PASSWORD_WORD}|{_PASS})|{_ACCESS_WORD})(?={_AFTER_THE_WORD}|\Z)(?!\.\w)"
    r"|(?<!\S)(?:admin(?:istrator)?|root)(?= ?/)"
    r"|(?:(?<=\n)|(?<=, ))pass(?= \w))"
)
_PAIR = expression(
    rf"(?i)(?:(?<![^\s(`*])|(?<=\\n))(?:(?:{_ACCOUNTS}):|(?:{_TRY}) `?[a-z][\w.-]*+:"
    rf"|[a-z][\w.-]*+:(?=\S++ {_WORKS}))(?=[^\s:/])"
)
_JOINED = expression(r":[^\s:/]")
_IN_OTHER_SCRIPT = expression(OTHER_PASSWORDS)
# How many characters may stand between a password and a word of access before it, and after it.
_BEFORE, _AFTER = 120, 50
_LONGEST = 128

# Code, markup and a list's next item end a stretch of prose.
_NO_PROSE = expression(
    r"""[={}\[\]]|\w\(|\w:["']|["'](?: ?[:,]\s*|\s+)["']"""
    r"""|\n\s*(?:[-*+]|\d+\.) |[^\s:?]\s*\n\s*\n|\n[-=~^]{3}"""
)
_NEXT_SETTING = expression(r"""\n[\s#"']*[\w.-]+["']?:[\s"'`]*\Z""")
_MARKUP = expression(r"</?[a-z]{1,8}>|\[\d\d:[\d:]+\]")
_SENTENCE_END = expression(r"[.?!]\s|\u3002")
_WORD = expression(r"[^\W\d_]+|\d+|->|=>|--|[-:/,(?.\u2013\u2014\u2192\uff1a]")
_FILLERS = word_set(
    "now still just actually literally simply currently always probably either only temporarily"
)
# The last word before a value. Those of the first kind say that it is the password itself.
_EQUATES = word_set(
    "is was be s are were to remains reads : -> => -- - \u2013 \u2014 \u2192 \uff1a "
    "ist lautet es est \u00e9 \u00e8 \u00e4r er je auf para"
)
_OFFERS = word_set(
    "with using use uses used enter entered type typed try tried put paste answer choose chose "
    "pick has me you /"
)
_JOINS = word_set("and or as from , ( ? a")
# Before a value, these say that it is something else.
_NOUNS = word_set(
    "user username account id email host server database db network ssid version release commit "
    "revision hash digest checksum ticket issue bug port file branch tag algorithm"
)
_LABELS = _NOUNS | word_set("named called for on of in at by via see the an")
# A value ends its phrase, where a product's name is as often followed by a noun.
_CLOSES = expression(
    r"""[`"'*\u201d\u2019]*(?:[ \t]*(?:[^\w \t`"'*:]|\Z)|[^ -~]|[ \t]+(?:[^ -~]|(?i:a[nst]|and|but
    |or|so|i[fnst]|on|to|for|from|by|with|when|which|while|until|since|because|before|after|again
    |against|now|then|too|instead|here|there|though|please|do|does|did|still|works?|worked|was|all
    |every\w+|today|yesterday|this|last|once|right|lol|btw|thanks|thx|i|you|we|(?:is|do|does)n)\b))""",
    re.VERBOSE,
)
# As in "The new one: X" and "credentials: user, X".
_SAME_SUBJECT = expression(r"(?i)(?:\b(?:one|it|is|yours|new):|: \w+,)\W*\Z")
_NAMED_AFTERWARDS = expression(
    r"(?i)\W{0,3}(?:in )?(?:as|is|was|for|into|to|a|isn't \w+ as)(?: [\w'-]+){0,4} ?\Z"
)
# What follows the user in "user / X" and "user with password X".
_BEFORE_THE_PASSWORD = expression(
    r"""(?i)[`"'*]* ?(?:/|,? ?(?:and|with|using|\()?(?: the)? ?(?:pass(?:word)?|pwd?)\b)"""
)


class Cue(NamedTuple):
    """A word of access."""

    start: int
    end: int
    # It names the password, where others only speak of getting in.
    is_password: bool


def find_in_prose(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text, file = source.text, source.type
    cues = sorted(_cues(text, hits))
    starts, paired = [cue.start for cue in cues], dict(_pairs(text, hits))
    reach = merged(
        (max(0, at - _AFTER - _LONGEST), at + _BEFORE + _LONGEST) for at in (*starts, *paired)
    )
    ends = dict(span for stretch in reach for span in candidates(text, *stretch))
    for start in source.rationed(list(ends)):
        span, index = (start, ends[start]), bisect_left(starts, start)
        earlier = [cue for cue in cues[max(0, index - 3) : index] if 0 <= start - cue.end < _BEFORE]
        later = [cue for cue in cues[index : index + 1] if 0 < cue.start - span[1] < _AFTER]
        if not (earlier or later or start in paired) or not (shape := shape_of(text[slice(*span)])):
            continue
        needed = [paired.get(start), *(_needed_after(text, cue, span) for cue in earlier)]
        needed += (_needed_before(text, span, cue) for cue in later)
        least = min(filter(None, needed), default=None)
        if not least or shape < least:
            continue
        if shape < Shape.RANDOM and (file.translation or _BEFORE_THE_PASSWORD.match(text, span[1])):
            continue
        tree = source.tree if file.dialect is Dialect.CODE else None
        if not tree or place_of(tree, span) is not Place.CODE:
            sure = shape > Shape.WORDS and not is_doubtful_in_prose(source, span)
            yield Match(*span, "password-in-prose", sure=sure)


def _cues(text: str, hits: Sequence[int]) -> Iterator[Cue]:
    """A hit is the character after a cue, or the sixth of a value."""
    for start, end in merged((max(0, hit - 26), hit + 1) for hit in hits):
        yield from (Cue(*c.span(), bool(c.lastgroup)) for c in _CUE.finditer(text, start, end))
    for span in () if text.isascii() else merged((max(0, hit - _BEFORE), hit) for hit in hits):
        yield from (Cue(*cue.span(), True) for cue in _IN_OTHER_SCRIPT.finditer(text, *span))


def _pairs(text: str, hits: Sequence[int]) -> Iterator[tuple[int, Shape]]:
    """Where the value of each `user:value` starts, and the least shape that makes it a password."""
    near = (hit for hit in hits if _JOINED.search(text, max(0, hit - _LONGEST), hit + 1))
    for span in merged((max(0, hit - _LONGEST), hit + 1) for hit in near):
        for pair in _PAIR.finditer(text, *span):
            is_account = pair[0][:-1].split()[-1].strip("`").lower() in _ACCOUNTS.split("|")
            if "chown" not in text[max(0, pair.start() - 16) : pair.start()]:
                yield pair.end(), Shape.CHOSEN if is_account else Shape.RANDOM


def _needed_after(text: str, cue: Cue, span: Span) -> Shape | None:
    """The least shape that makes a password of the word at `span`, which follows the cue."""
    between = _MARKUP.sub("", text[cue.end : span[0]].replace("\\n", "\n"))
    sentences, last = len(_SENTENCE_END.findall(between)), _last_word(between)
    if sentences > 1 + cue.is_password or last in _LABELS or _NO_PROSE.search(between):
        return None
    if _NEXT_SETTING.search(between) and "?" not in between:
        return None
    is_offered = last in _OFFERS or text[cue.start : span[0]].lower() == "pass "
    if cue.is_password:
        is_offered |= not last or last in _EQUATES or not last.isascii()
    elif not is_offered and last not in ("and", "are", ",", ":"):
        return None
    # As among a function's parameters or a table's columns.
    in_a_list = between.startswith((",", ")")) and text.endswith((", ", "(", "["), 0, cue.start)
    if in_a_list or not (is_offered or last in _JOINS) or not _CLOSES.match(text, span[1]):
        return Shape.RANDOM
    # After a sentence's end, a colon or a comma as likely belongs to another subject.
    if (sentences or not cue.is_password) and not last.isalpha() and last not in ("", "/", "?"):
        return Shape.CHOSEN if _SAME_SUBJECT.search(between) else Shape.RANDOM
    if cue.is_password and not sentences and last in ("", "is", "was", "to"):
        return Shape.QUOTED if between.endswith(("'", '"', "\u201c")) else Shape.WORDS
    return Shape.WORDS if is_offered or (cue.is_password and not sentences) else Shape.CHOSEN


def _needed_before(text: str, span: Span, cue: Cue) -> Shape | None:
    """As `_needed_after`, for "use X as the password" and "enter X to unlock it"."""
    between = text[span[1] : cue.start]
    last = _last_word(text[max(0, span[0] - 30) : span[0]])
    if _SENTENCE_END.search(between) or _NO_PROSE.search(between) or last in _LABELS:
        return None
    is_offered = last in _OFFERS or last == "and"
    if _NAMED_AFTERWARDS.match(between) and (cue.is_password or is_offered):
        return Shape.WORDS if is_offered else Shape.CHOSEN
    return Shape.RANDOM if is_offered or (cue.is_password and "\n" not in between) else None


def _last_word(text: str) -> str:
    """Or the last sign. In "commit: X" it is the noun, but not in "for the server: X"."""
    *earlier, before, last = "", "", *(w for w in _WORD.findall(text.lower()) if w not in _FILLERS)
    return before if last == ":" and before in _NOUNS and "for" not in earlier else last
