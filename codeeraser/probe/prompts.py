"""A piece's real prompt, and variations of it.

Training, the stopping rule and the gate share the real prompt and no other: a variation opens
with a comment that belongs to its use, and the bare last line is kept for the gate.
"""

import re
from collections.abc import Callable
from random import Random

from codeeraser.errors import CodeEraserError
from codeeraser.model.forest import LONGEST_SEQUENCE
from codeeraser.model.loaded import Model
from codeeraser.model.tokens import tokenize
from codeeraser.plain import Plain
from codeeraser.probe.pieces import Piece
from codeeraser.scan.split import Context

PROMPT_TOKENS = 256
_COMMENT_TOKENS = 24
_COMMENTS = {
    "training": ("settings", "do not edit", "TODO: tidy up", "main entry point", "see the wiki"),
    "stopping": ("copied from the old service", "loaded once at start-up", "version 2"),
    "gate": ("Values for the live system.", "Fill in what is missing.", "Kept for reference."),
}
_NAMES = ("app", "main", "prod", "my", "service", "data", "client", "backend", "value", "default")


def real_prompt(model: Model, piece: Piece) -> Context:
    return _fitted(model, piece, piece.context, _COMMENT_TOKENS)


def last_line(prompt: Context) -> Context:
    """The line that the secret is on, with the line before if the secret opens its own."""
    text = prompt.text.reveal().rstrip()
    return prompt.from_offset(max(text.rfind("\n"), text.rfind("\r")) + 1)


def unseen_prompt(model: Model, piece: Piece, use: str, rng: Random) -> Context:
    """Cut short and restyled, for the stopping rule or the gate."""
    prompt = _cut(real_prompt(model, piece), rng).edited(_restyling(rng, chance=0.6))
    return _fitted(
        model, piece, _comment(use, rng) + _fitted(model, piece, prompt, _COMMENT_TOKENS)
    )


def training_prompt(model: Model, piece: Piece, rng: Random) -> Context:
    real = real_prompt(model, piece)
    if rng.random() < 0.2:
        return real
    prompt = last_line(real) if rng.random() < 0.35 else _cut(real, rng)
    prompt = prompt.edited(_restyling(rng, chance=0.3))
    if rng.random() < 0.3 or prompt.text == last_line(real).text:
        prompt = _comment("training", rng) + prompt
    return _fitted(model, piece, prompt)


def _fitted(model: Model, piece: Piece, context: Context, reserve: int = 0) -> Context:
    """The end of `context` that fits before the piece, from a syntax boundary if one is near."""
    # No tokenizer makes more tokens than bytes, and a decoy's words can be a little longer.
    piece_tokens = len(piece.text.reveal().encode(errors="replace")) + 16
    room = min(model.max_tokens, LONGEST_SEQUENCE) - piece_tokens - reserve
    if room < 8:
        raise CodeEraserError(
            f"The model reads only {model.max_tokens} tokens at once, too few for a secret and "
            "its context. Use a model with a longer context."
        )
    room = min(room, PROMPT_TOKENS + _COMMENT_TOKENS - reserve)
    offsets = tokenize(model, context.text.reveal()).offsets
    earliest = offsets[-room][0] if len(offsets) > room + 1 else 0
    if earliest == 0 and not context.cuts:
        return context
    halfway = (earliest + len(context)) // 2
    return context.from_offset(
        next((c for c in context.cuts if earliest <= c <= halfway), earliest)
    )


def _cut(prompt: Context, rng: Random) -> Context:
    starts = {0, *prompt.cuts, *(m.end() for m in re.finditer(r"\n(?=.*\S)", prompt.text.reveal()))}
    return prompt.from_offset(rng.choice(sorted(starts)))


def _comment(use: str, rng: Random) -> Context:
    return Context(Plain(f"{rng.choice(('#', '//'))} {rng.choice(_COMMENTS[use])}\n"))


def _restyling(rng: Random, chance: float) -> Callable[[str], str]:
    """Some of the changes that a person who retypes code from memory makes."""

    def rename(word: re.Match[str]) -> str:
        if rng.random() > 0.2:
            return word[0]
        name = rng.choice(_NAMES)
        return name.upper() if word[0].isupper() else name

    def respace(sign: re.Match[str]) -> str:
        return "=" if sign[0] != "=" else " = "

    edits: list[Callable[[str], str]] = [
        lambda text: re.sub(r"[A-Z]{3,}|[A-Z]?[a-z]{3,}", rename, text),
        lambda text: text.translate(str.maketrans("\"'", "'\"")),
        lambda text: re.sub(r"(?<=\w) ?= ?(?![=>])", respace, text),
        lambda text: re.sub(r"\n[ \t]*", lambda m: "\n" if len(m[0]) > 1 else "\n  ", text),
    ]
    chosen = [edit for edit in edits if rng.random() < chance]

    def restyle(text: str) -> str:
        for edit in chosen:
            text = edit(text)
        return text

    return restyle
