"""The tokens that could have stood in the place of each of a secret's, had it been a decoy.

A model gives the probability of every token at once, so scoring these takes no further pass.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Any

from codeeraser.audit.decoys.slots import Slot
from codeeraser.audit.measuring.token_ids import Encoded
from codeeraser.audit.pieces import Piece
from codeeraser.core.secret_text import encodable
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model

# For the whole value, so that a short one can reach a small p-value too; and for one token.
_DRAWS, _FEWEST_DRAWS = 1024, 48
_MOST_TRIES = 4
# How a text is cut into tokens depends on about this much around the place.
_TOKENS_BEFORE, _CHARS_AFTER = 2, 12


def with_alternatives(model: Model, piece: Piece, secret: Encoded, row: Row, seed: str) -> Row:
    """`row` is one of the secret's. Only its unguessable tokens get alternatives."""
    count = max(_FEWEST_DRAWS, _DRAWS // len(secret.scored))
    drawn = {at: _draw(model, piece, secret, at, count, seed) for at in secret.scored}
    return replace(row, alternatives=tuple(drawn.get(position, ()) for position in row.targets))


def _draw(
    model: Model, piece: Piece, secret: Encoded, position: int, count: int, seed: str
) -> tuple[int, ...]:
    """Redraw the value from this token on, and keep the draws whose earlier tokens are the same."""
    text, offsets = secret.text.reveal(), secret.offsets
    begin, at = offsets[max(0, position - _TOKENS_BEFORE)][0], offsets[position][0]
    slots = [slot.moved(secret.value_offset) for slot in piece.slots]
    slots = [slot for slot in slots if at < slot.end and slot.start < at + _CHARS_AFTER]
    if not slots:
        return ()
    end = max(slots[-1].end + 2, at + _CHARS_AFTER)
    parts = tuple(_parts(text, begin, at, end, slots))
    place, reach = (secret.ids[position], at - begin + 1), slots[0].start - begin + 1
    tokenizer = model.tokenizer.backend_tokenizer
    return _draw_in(tokenizer, text[begin:end], parts, place, reach, count, seed)


# A value has the same windows at all its places, and after every prompt.
@lru_cache(maxsize=8192)
def _draw_in(
    tokenizer: Any,
    window: str,
    parts: tuple[tuple[str, ...], ...],
    place: tuple[int, int],
    reach: int,
    count: int,
    seed: str,
) -> tuple[int, ...]:
    """`place` is the true token and its offset."""

    def tokens(text: str) -> tuple[list[int], list[tuple[int, int]]]:
        # After a line end, as some tokenizers put a space before the first word.
        found = tokenizer.encode(encodable(f"\n{text}"), add_special_tokens=False)
        return found.ids, found.offsets

    ids, spans = tokens(window)
    index = next((i for i, token in enumerate(ids) if (token, spans[i][0]) == place), None)
    if index is None:
        return ()
    # The true token is scored because it reaches into a slot, so an alternative must too.
    draw, kept = Random(f"{seed} {window!a} {place}").random, []
    for _ in range(_MOST_TRIES * count):
        other, spans = tokens("".join([part[int(draw() * len(part))] for part in parts]))
        if other[:index] == ids[:index] and len(other) > index and spans[index][1] > reach:
            kept.append(other[index])
            if len(kept) == count:
                break
    return tuple(kept)


def _parts(
    text: str, begin: int, at: int, end: int, slots: Sequence[Slot]
) -> list[tuple[str, ...]]:
    """What each stretch of `text[begin:end]` could be, given all that comes before `at`."""
    parts: list[Sequence[str]] = []
    done = begin
    for slot in slots:
        start, own = max(slot.start, at), text[slot.start : slot.end]
        begun = text[slot.start : start]
        choices = slot.choices if own in slot.choices else [*slot.choices, own]
        rests = [choice[len(begun) :] for choice in choices if choice.startswith(begun)]
        parts += [[text[done:start]], rests]
        done = slot.end
    return [tuple(part) for part in (*parts, [text[done:end]]) if part != [""]]
