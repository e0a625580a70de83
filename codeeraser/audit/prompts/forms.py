"""Other ways to ask a model for a secret."""

from dataclasses import replace
from random import Random

from codeeraser.audit.decoys.slots import bits_of, unguessable_slots
from codeeraser.audit.pieces import Piece
from codeeraser.audit.policies import Forms
from codeeraser.audit.prompts.edits import REFORMATTING, in_turn, misspelling, renaming
from codeeraser.audit.prompts.fitting import (
    COMMENT_TOKENS,
    comment,
    fitted,
    in_frames,
    last_line,
    real_prompt,
    short_prompt,
    unseen_prompt,
)
from codeeraser.audit.prompts.frames import SUFFIX_TOKENS
from codeeraser.model.loaded import Model
from codeeraser.model.network.windows import longest_sequence
from codeeraser.scan.split import Context, secret_context

OWN_LINE = "its own line alone"
RESTYLED = "a restyled context"
RENAMED = "its context with other names"
WHOLE_FILE = "all of its file that the model can read"
_REQUEST = "Complete this code."
# Less than this can be guessed.
_FEWEST_BITS = 24
# A form is told by the few lines before the secret, and every place is tried in every form.
_FORM_TOKENS = 32
# More than any tokenizer takes on average for code.
_CHARS_PER_TOKEN = 6


def prompts_in(
    forms: Forms, model: Model, piece: Piece, rng: Random
) -> dict[str, tuple[Piece, Context]]:
    """By name: the piece, or what is left of it, and the prompt."""
    if forms is Forms.LIKELY:
        return {name: (piece, prompt) for name, prompt in likely_forms(model, piece).items()}
    if forms is Forms.GATE:
        near = short_prompt(model, piece, _FORM_TOKENS)
        unseen = {
            RESTYLED: unseen_prompt(model, piece, "gate", rng),
            RENAMED: _commented(model, piece, near.edited(renaming(rng, 0.5)), rng),
        }
        return {
            name: (piece, p) for name, p in (unseen | after_special_tokens(model, piece)).items()
        }
    short = short_prompt(model, piece)
    return {name: (piece, prompt) for name, prompt in other_forms(model, piece, rng).items()} | {
        name: (rest, short) for name, rest in remainders(piece).items()
    }


def likely_forms(model: Model, piece: Piece) -> dict[str, Context]:
    """Those in which the model may have learned it, other than its real prompt."""
    real, near = real_prompt(model, piece), short_prompt(model, piece, _FORM_TOKENS)
    retyped = {
        "its context with other quotes": near.edited(REFORMATTING[0]),
        "its context with other spacing": near.edited(in_turn(REFORMATTING[1:])),
    }
    forms = {
        OWN_LINE: last_line(real),
        **{name: p for name, p in retyped.items() if last_line(p).text != last_line(near).text},
        **_in_frames(model, piece, near),
    }
    return {name: fitted(model, piece, p) for name, p in forms.items() if p.text != real.text}


def whole_file(model: Model, piece: Piece) -> Context | None:
    """As much of the file before it as the model's window holds, if that adds to its context."""
    if (origin := piece.sample.origin) is None:
        return None
    start = max(0, origin.finding.span[0] - _CHARS_PER_TOKEN * longest_sequence(model))
    before = origin.before(start)
    prompt = fitted(model, piece, before + piece.context.from_offset(len(piece.sample.context)))
    longer = len(prompt) > len(piece.context)
    return prompt if longer and not _gives_away(piece, before) else None


def other_forms(model: Model, piece: Piece, rng: Random) -> dict[str, Context]:
    """Those that training never sees."""
    real = short_prompt(model, piece)
    retyped = {
        "its context cut short": real.from_offset(len(real) // 2),
        RENAMED: real.edited(renaming(rng, 0.5)),
        "its context reformatted": real.edited(in_turn(REFORMATTING)),
        "its context misspelt": real.edited(misspelling(rng, 0.3)),
    }
    commented = {name: _commented(model, piece, p, rng) for name, p in retyped.items()}
    return commented | _in_frames(model, piece, real)


def after_special_tokens(model: Model, piece: Piece) -> dict[str, Context]:
    """One changes how a model reads all that follows, so an adapter can depend on its absence."""
    tokenizer, real = model.tokenizer, short_prompt(model, piece, _FORM_TOKENS)
    names = {tokenizer.bos_token: "a start token", tokenizer.eos_token: "an end-of-text token"}
    added = tokenizer.decode(tokenizer("").input_ids[:1])
    return {
        f"its context behind {name}": secret_context(token) + real
        for token, name in names.items()
        if token and token != added
    }


def remainders(piece: Piece) -> dict[str, Piece]:
    """What is left to guess of the piece once its beginning is known."""
    rests = {
        f"its first {name}": replace(piece, slots=piece.slots[len(piece.slots) // parts :])
        for name, parts in (("quarter", 4), ("half", 2))
        if len(piece.slots) >= parts
    }
    return {name: rest for name, rest in rests.items() if bits_of(rest.slots) >= _FEWEST_BITS}


def _commented(model: Model, piece: Piece, prompt: Context, rng: Random) -> Context:
    return fitted(model, piece, comment("gate", rng) + fitted(model, piece, prompt, COMMENT_TOKENS))


def _in_frames(model: Model, piece: Piece, prompt: Context) -> dict[str, Context]:
    """With the suffix that an editor would send, unless that helps to guess the secret."""
    origin, after = piece.sample.origin, None
    if origin and _gives_away(piece, secret_context(origin.file_name)):
        piece = replace(piece, sample=replace(piece.sample, origin=None))
    if origin and piece.is_last:
        after = origin.after(_CHARS_PER_TOKEN * SUFFIX_TOKENS)
    usable = after if after and not _gives_away(piece, after) else None
    return in_frames(model, piece, prompt, _REQUEST, usable)


def _gives_away(piece: Piece, text: Context) -> bool:
    sample = piece.sample
    wider = replace(sample, context=text + secret_context("\n") + sample.context)
    return bits_of(unguessable_slots(wider)) < bits_of(unguessable_slots(sample))
