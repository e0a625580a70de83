"""Which test a server allows, found out before any of the user's text is sent."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from codeeraser.audit.prompts.infilling import INFILLINGS, Infilling
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import Settings
from codeeraser.serve.endpoint import control
from codeeraser.serve.endpoint.client import Server
from codeeraser.serve.endpoint.completions import (
    GREEDY_TEXT,
    OLLAMA,
    STANDARD,
    Completer,
    OllamaCompleter,
)

if TYPE_CHECKING:
    from codeeraser.model.loaded import Model

_TEXT = next(iter(control.CONTROLS))
_PENALTIES = "It refuses the fields that turn a repetition penalty off, so one may hide a secret."
_OTHER_TOKENS = (
    "It could not be shown to begin a prompt as the model's tokenizer does. A lost or doubled "
    "BOS token can hide a secret: check the server's settings and --tokenizer."
)
_NO_COUNTS = "It does not count a prompt's tokens, so no fill-in-the-middle prompt was tried."


class Options(NamedTuple):
    """None is a setting: a scanned repository must not choose where its text is sent."""

    address: str
    timeout: float = 120.0
    served_model: str | None = None
    concurrency: int | None = None
    tokenizer: str | None = None
    send_secrets: bool = False
    # Another of the server's models.
    reference: str | None = None
    # For so many seconds, look for secrets that no rule finds.
    discover: float | None = None


class Survey(NamedTuple):
    options: Options
    served: control.Served
    completer: Completer
    tokenizer: Any
    infilling: Infilling | None = None
    # For the likelihood test, if that was asked for and the server allows it.
    model: "Model | None" = None
    # What weakens the greedy check on this server.
    notes: tuple[str, ...] = ()


def survey(server: Server, options: Options, settings: Settings) -> Survey:
    served, tokenizer = control.choose_model(server, options.served_model), None
    if options.tokenizer:
        from codeeraser.serve.endpoint import likelihood

        tokenizer = likelihood.named_tokenizer(options.tokenizer, settings)
    completer = _working_completer(server, served.name)
    control.require_applied(server, served)
    able = Survey(options, served, completer, tokenizer)
    if (
        options.tokenizer
        and options.send_secrets
        and (model := likelihood.served_model(able, settings))
    ):
        return able._replace(model=model)
    exact = _with_one_bos(completer, tokenizer)
    faults = {
        _PENALTIES: completer.fields is STANDARD,
        _OTHER_TOKENS: exact is None,
        _NO_COUNTS: not completer.count("a"),
    }
    notes = tuple(note for note, holds in faults.items() if holds)
    return able._replace(completer=exact or completer, infilling=_infilling(completer), notes=notes)


def _working_completer(server: Server, model: str) -> Completer:
    """The first way of asking that the server takes, provided that it then continues code."""
    ways = OllamaCompleter(server, model, OLLAMA), Completer(server, model, GREEDY_TEXT)
    completer = next(
        (way for way in ways if way.attempt(_TEXT)), Completer(server, model, STANDARD)
    )
    if control.continues_code(completer):
        return completer
    raise CodeEraserError(
        f"{model} at {server.url} does not continue ordinary code in the control prompts, so it "
        "could not show a secret either. Check that the server adds no chat template to "
        "completions, and that the model is a code model."
    )


def _with_one_bos(completer: Completer, tokenizer: Any) -> Completer | None:
    """One whose prompts begin as the model's tokenizer has it. None if the server's will not.

    Without the tokenizer nobody knows if the model wants a BOS, so only a surplus shows.
    """
    if tokenizer is None:
        return completer if (completer.count("a") or 0) <= 2 else None
    ways = [
        completer,
        replace(completer, spelled=lambda text: tokenizer(text).input_ids),
        replace(completer, spelled=lambda text: f"{tokenizer.bos_token or ''}{text}"),
    ]
    counted = (way for way in ways if way.count(_TEXT) == len(tokenizer(_TEXT).input_ids))
    # Another model's token ids would be as many as it wants too.
    return next(filter(control.continues_code, counted), None)


def _infilling(completer: Completer) -> Infilling | None:
    """The form whose marks are single tokens. The text after them may get one more."""
    plain = completer.count(_TEXT) or 0
    for form in INFILLINGS if plain else ():
        if 0 < (completer.count("".join(form.marks) + _TEXT) or 0) - plain <= len(form.marks) + 1:
            return form
    return None
