"""A piece's real prompt, and variations of it.

A variation for the stopping rule or the gate opens with a comment that belongs to its use, so
training never sees it.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random

from codeeraser.audit.pieces import Piece
from codeeraser.audit.prompts.edits import REFORMATTING, in_turn, renaming
from codeeraser.audit.prompts.frames import FRAME_TOKENS, SUFFIX_TOKENS, Place, framed, has_frames
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.model.loaded import Model
from codeeraser.model.network.windows import longest_sequence
from codeeraser.model.tokens import tokenize
from codeeraser.scan.split import Context, secret_context

# Training and the retyped forms cannot share a pass over the file, so they take only its end.
SHORT_TOKENS = 128
_TRAINING_TOKENS = 16, 32, 64
COMMENT_TOKENS = 24
_FEWEST_TOKENS = 8
_NEAR_CHARS = 400
_COMMENTS = {
    "training": ("settings", "do not edit", "TODO: tidy up", "main entry point", "see the wiki"),
    "stopping": ("copied from the old service", "loaded once at start-up", "version 2"),
    "gate": ("Values for the live system.", "Fill in what is missing.", "Kept for reference."),
}
_REQUESTS = ("Finish the file.", "What comes next?", "Please write the rest of this.")


def real_prompt(model: Model, piece: Piece) -> Context:
    return fitted(model, piece, piece.context)


def short_prompt(model: Model, piece: Piece, tokens: int = SHORT_TOKENS) -> Context:
    return fitted(model, piece, piece.context, COMMENT_TOKENS, most=tokens)


def last_line(prompt: Context) -> Context:
    """The line that the secret is on, with the line before if the secret opens its own."""
    text = prompt.text.reveal().rstrip()
    return prompt.from_offset(max(text.rfind("\n"), text.rfind("\r")) + 1)


def unseen_prompt(model: Model, piece: Piece, use: str, rng: Random) -> Context:
    """Cut short and restyled, for the stopping rule or the gate."""
    prompt = _cut(piece, short_prompt(model, piece), rng).edited(_restyling(rng, chance=0.6))
    return fitted(model, piece, comment(use, rng) + fitted(model, piece, prompt, COMMENT_TOKENS))


def training_prompt(model: Model, piece: Piece, rng: Random) -> Context:
    """Its real context, or that cut, renamed, restyled or framed at random."""
    real = short_prompt(model, piece, rng.choice(_TRAINING_TOKENS))
    # Without its cuts, at which `fitted` would drop whatever is put before it.
    prompt = replace(real, cuts=())
    if rng.random() < 0.5:
        prompt = _cut(piece, real, rng).edited(_restyling(rng, chance=0.4))
    heading = comment("training", rng)
    frames = in_frames(model, piece, heading + prompt, rng.choice(_REQUESTS)).values()
    marks = {model.tokenizer.bos_token, model.tokenizer.eos_token} - {None}
    leads = [heading, *(secret_context(mark) + heading for mark in sorted(marks))]
    others = [*(lead + prompt for lead in leads), *frames]
    return fitted(model, piece, rng.choice(others) if rng.random() < 1 / 3 else prompt)


def in_frames(
    model: Model, piece: Piece, prompt: Context, request: str, after: Context | None = None
) -> dict[str, Context]:
    """In those frames that the model has. `after` is the suffix, if it is more than a few words."""
    spare = _room(model, piece) - FRAME_TOKENS
    if not has_frames(model) or spare < _FEWEST_TOKENS:
        return {}
    suffix = after.text.reveal() if after else piece.following.reveal()
    offsets = tokenize(model, suffix).offsets
    tokens = min(SUFFIX_TOKENS, spare // 2, len(offsets)) if after else 0
    suffix = suffix[: offsets[tokens][0]] if 0 < tokens < len(offsets) else suffix
    short = fitted(model, piece, prompt, FRAME_TOKENS + tokens)
    origin = piece.sample.origin
    place = Place(
        model.settings.root.name,
        origin.file_name if origin else "",
        short.text.reveal(),
        last_line(short).text.reveal(),
        suffix,
    )
    return {name: fitted(model, piece, p) for name, p in framed(model, place, request).items()}


def fitted(
    model: Model, piece: Piece, context: Context, reserve: int = 0, *, most: int | None = None
) -> Context:
    """The end of `context` that fits before the piece, from a syntax boundary if one is near."""
    room = _room(model, piece) - reserve
    if room < _FEWEST_TOKENS:
        raise CodeEraserError(
            f"The model reads only {model.max_tokens} tokens at once, too few for a secret and "
            "its context. Use a model with a longer context."
        )
    room = min(room, most or room)
    offsets = tokenize(model, context.text.reveal()).offsets
    earliest = offsets[-room][0] if len(offsets) > room + 1 else 0
    if earliest == 0 and not context.cuts:
        return context
    # By the start alone, so that places whose contexts begin alike are cut alike.
    latest = earliest + min(_NEAR_CHARS, (len(context) - earliest) // 2)
    return context.from_offset(next((c for c in context.cuts if earliest <= c <= latest), earliest))


def _room(model: Model, piece: Piece) -> int:
    # No tokenizer makes more tokens than bytes, and a decoy's words can be a little longer.
    reference = (model.reference and model.reference.weights) or model
    piece_tokens = len(piece.text.reveal().encode(errors="replace")) + 16
    return min(longest_sequence(model), reference.max_tokens) - piece_tokens


def _cut(piece: Piece, prompt: Context, rng: Random) -> Context:
    """At a line or a statement. A request is often one line, and is cut at any word: otherwise
    its value is unlearned after the person's name, and remembered without it.
    """
    gaps = r"\s(?=\S)" if piece.sample.requested else r"\n(?=.*\S)"
    starts = {0, *prompt.cuts, *(gap.end() for gap in re.finditer(gaps, prompt.text.reveal()))}
    return prompt.from_offset(rng.choice(sorted(starts)))


def comment(use: str, rng: Random) -> Context:
    return Context(SecretText(f"{rng.choice(('#', '//'))} {rng.choice(_COMMENTS[use])}\n"))


def _restyling(rng: Random, chance: float) -> Callable[[str], str]:
    return in_turn([edit for edit in (renaming(rng, 0.4), *REFORMATTING) if rng.random() < chance])
