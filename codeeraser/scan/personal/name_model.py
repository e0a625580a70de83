"""People's names anywhere in running text, by a model for named-entity recognition."""

import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.personal.people import is_name
from codeeraser.scan.syntax.literals import Place, place_of
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.spans import Span

_PEOPLE = {"PER", "PERSON"}
_LEAST_SCORE = 0.8
# A stretch of words, without the signs of code or an escape. So that it fits the model's window,
# a long one ends with a sentence or a word.
_IN_WORDS = r"""[^\r\n\\"`=<>{}\[\]|\ud800-\udfff]"""
_STRETCH = expression(
    rf"(?:\\[nrt])*+({_IN_WORDS}{{1,400}}+(?!{_IN_WORDS})|{_IN_WORDS}{{1,400}}[a-z][.?!] "
    rf"|{_IN_WORDS}{{1,400}} |{_IN_WORDS}{{400}})"
)
_CAPITALISED = expression(r"(?<![\w.])[^\W\d_a-z][^\W\d_A-Z]")
_POSSESSIVE = expression(r"['\u2019]s?$")
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
# A tokenizer cannot be used by two threads at once.
_ONE_AT_A_TIME = threading.Lock()


def find_names_with(model: str, source: Source) -> Iterator[Match]:
    text = source.text
    # All are chosen first, since the tree answers only for a limited time.
    stretches = [s.span(1) for s in _STRETCH.finditer(text) if _may_name(source, *s.span(1))]
    for start, end in stretches:
        for first, last in _people(model, text[start:end]):
            # One word alone is as often the name of a product or a method.
            is_whole = " " in text[start + first : start + last]
            yield Match(start + first, start + last, "person-name", sure=is_whole)


def _may_name(source: Source, start: int, end: int) -> bool:
    """The model is slow, and reads only what has a space and a capitalised word."""
    text, file = source.text, source.type
    if file.lock_file or " " not in text[start:end].strip():
        return False
    words = [word.span() for word in _CAPITALISED.finditer(text, start, end)]
    tree = source.tree if words and file.dialect is Dialect.CODE else None
    return any(not tree or place_of(tree, word) is not Place.CODE for word in words)


def _people(model: str, text: str) -> Iterator[Span]:
    with _ONE_AT_A_TIME:
        entities = _recognizer(model)(text)
    spans: list[Span] = []
    for entity in entities:
        if entity["entity_group"] in _PEOPLE and entity["score"] >= _LEAST_SCORE:
            start, end = entity["start"], entity["end"]
            # The model may start a new name at a hyphen, an initial or a particle.
            if spans and text[spans[-1][1] : start] in ("", " ", "-", "'", ". "):
                start = spans.pop()[0]
            spans.append((start, end))
    for start, end in spans:
        name = _POSSESSIVE.sub("", text[start:end]).rstrip(" .-")
        if is_name(name, whole=False):
            yield start, start + len(name)


@cache
def _recognizer(model: str) -> Any:
    """It runs no code that comes with the model, and reads no pickle."""
    require("Finding names with a model", "names", "torch", "transformers")
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForTokenClassification, AutoTokenizer, logging, pipeline

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        # transformers would take a hub name for a folder, if the scanned repository had that one.
        folder = (
            model if Path(model).is_absolute() else snapshot_download(model, allow_patterns=_FILES)
        )
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        network = AutoModelForTokenClassification.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, attn_implementation="eager"
        )
    except (OSError, ValueError) as error:
        raise CodeEraserError(
            f"Cannot load the model for names, {model} ({type(error).__name__}). Give "
            "--names-model a name on Hugging Face or a folder's absolute path. The model must "
            "classify tokens and have safetensors weights."
        ) from None
    if _PEOPLE.isdisjoint(label.split("-")[-1] for label in network.config.id2label.values()):
        raise CodeEraserError(
            f"The model {model} has no label PER or PERSON, so it finds no names. Give "
            "--names-model one for named-entity recognition."
        )
    return pipeline(
        "token-classification", model=network, tokenizer=tokenizer, aggregation_strategy="first"
    )
