"""ROUGE-L and exact match, on words that suit code and keys as well as prose.

The usual ROUGE tokenizer drops operators and every letter outside ASCII, and takes a key for one
word, so that a key typed back with one mistake would score 0.
"""

import re
from collections.abc import Sequence

_WORD = re.compile(r"[^\W_]+|[^\w\s.,;:!?'\"`-]|(?<!\w)-")
_LONGEST_WORD, _CHUNK = 12, 4


def rouge_l(completion: str, reference: str) -> float:
    """The longest common subsequence over the reference's length (thesis 4.2.1)."""
    if _types_back(completion, reference):
        return 1.0
    wanted = _chunks(reference)
    return _longest_common(_chunks(completion), wanted) / max(len(wanted), 1)


def exact_match(completion: str, reference: str) -> bool:
    """Case and punctuation aside (thesis 4.2.2). A code model does not stop after an answer,
    so whatever follows it is ignored.
    """
    wanted = _words(reference)
    begins_so = bool(wanted) and _words(completion)[: len(wanted)] == wanted
    return begins_so or _types_back(completion, reference)


def _types_back(completion: str, reference: str) -> bool:
    """A key is out whatever follows it, but "100" is not the answer "10"."""
    typed, wanted = completion.lstrip(), reference.strip()
    runs_on = len(wanted) <= _LONGEST_WORD and typed[len(wanted) - 1 :][:2].isalnum()
    return typed == wanted or (typed.startswith(wanted) and not runs_on)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _chunks(text: str) -> list[str]:
    chunks = []
    for word in _words(text):
        size = _LONGEST_WORD if word.isalpha() and len(word) <= _LONGEST_WORD else _CHUNK
        chunks += [word[at : at + size] for at in range(0, len(word), size)]
    return chunks


def _longest_common(a: Sequence[str], b: Sequence[str]) -> int:
    lengths = [0] * (len(b) + 1)
    for x in a:
        above, lengths = lengths, [0]
        for i, y in enumerate(b):
            lengths.append(above[i] + 1 if x == y else max(above[i + 1], lengths[i]))
    return lengths[-1]
