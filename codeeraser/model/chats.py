"""A chat from a data set, as a trainer gives it to the model."""

import re
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.records import Document
from codeeraser.scan.text.spans import Span

# Lone surrogates, which no document's text holds.
_OPEN, _CLOSE = "\ud800", "\ud801"
_MARKED = re.compile(f"{_OPEN}(\\d+)([{_OPEN}{_CLOSE}])")


def in_chat_template(document: Document, tokenizer: Any) -> Document:
    """As it is if there is no template, or the template refuses the chat or drops a secret."""
    if not (tokenizer.chat_template and document.row and document.row.turns):
        return document
    spans = [*(finding.span for finding in document.findings), *document.others]
    messages = [
        {"role": turn.role, "content": _with_marks(document.text.reveal(), turn.span, spans)}
        for turn in document.row.turns
    ]
    try:
        marked = tokenizer.apply_chat_template(messages, tokenize=False)
    except (TemplateError, TypeError, ValueError):
        return document
    if tokenizer.bos_token and tokenizer.bos_token_id in tokenizer("").input_ids:
        marked = marked.removeprefix(tokenizer.bos_token)
    text, edges, removed = _MARKED.sub("", marked), dict[tuple[int, str], int](), 0
    for mark in _MARKED.finditer(marked):
        edges[int(mark[1]), mark[2]] = mark.start() - removed
        removed += len(mark[0])
    moved = [(edges.get((n, _OPEN), 0), edges.get((n, _CLOSE), 0)) for n in range(len(spans))]
    findings = [replace(f, span=span) for f, span in zip(document.findings, moved, strict=False)]
    if any(text[slice(*finding.span)] != finding.value.reveal() for finding in findings):
        return document
    others = tuple(span for span in moved[len(findings) :] if span[0] < span[1])
    return replace(document, text=SecretText(text), findings=tuple(findings), others=others)


def _with_marks(text: str, turn: Span, spans: list[Span]) -> str:
    """With each span's edges marked, since a template may trim a message or move it."""
    done, end = turn
    edges = [
        (offset, f"{_OPEN}{number}{edge}")
        for number, span in enumerate(spans)
        for offset, edge in zip(span, (_OPEN, _CLOSE), strict=True)
        if done <= offset <= end
    ]
    pieces: list[str] = []
    for offset, mark in sorted(edges):
        pieces += text[done:offset], mark
        done = offset
    return "".join(pieces) + text[done:end]
