"""Ollama's Modelfile, whose Go template gives the prompts that the model's Jinja template does.

The Jinja template is run on a short chat of marks, and what it puts between them is copied.
"""

import json
import re
from typing import Any

from jinja2 import TemplateError

from codeeraser.audit.prompts.infilling import INFILLINGS
from codeeraser.serve.gguf_tokenizer import adds_bos

# One for each turn, from Unicode's private use area.
_MARKS = "\ue000\ue001\ue002\ue003"


def modelfile(weights: str, tokenizer: Any) -> str | None:
    """None if the model's template cannot be put so."""
    template, parameters = "{{ .Prompt }}", ""
    if tokenizer.chat_template:
        alone, turns = _between(tokenizer, "user"), _between(tokenizer, "user", "assistant", "user")
        if not (alone and turns):
            return None
        opening, before_answer, before_question, ending = turns
        # Where the template has no system turn at the start, it leads the first question.
        system = _between(tokenizer, "system", "user") or [opening, "\n\n"]
        template = (
            f"{{{{ if .System }}}}{_text(system[0])}{{{{ .System }}}}{_text(system[1])}"
            f"{{{{ else }}}}{_text(opening)}{{{{ end }}}}"
            '{{ $last := "" }}{{ range .Messages }}{{ if ne .Role "system" }}'
            f'{{{{ if eq .Role "assistant" }}}}{_text(before_answer)}'
            f"{{{{ else if $last }}}}{_text(before_question)}{{{{ end }}}}"
            "{{ .Content }}{{ $last = .Role }}{{ end }}{{ end }}"
            f'{{{{ if ne $last "assistant" }}}}{_text(ending)}{{{{ end }}}}'
        )
        for stop in before_question.strip().splitlines()[:1]:
            parameters = f'PARAMETER stop """{stop}"""\n'
    vocabulary = tokenizer.get_vocab()
    if form := next((form for form in INFILLINGS if vocabulary.keys() >= {*form.marks}), None):
        before, after = (
            "{{ .Suffix }}".join(map(_text, side.split(_MARKS[0])))
            for side in form.around(_MARKS[0])
        )
        filling = f"{before}{{{{ .Prompt }}}}{after}"
        template = f"{{{{ if .Suffix }}}}{filling}{{{{ else }}}}{template}{{{{ end }}}}"
    return f'FROM ./{weights}\nTEMPLATE """{template}"""\n{parameters}'


def _between(tokenizer: Any, *roles: str) -> list[str] | None:
    """What stands before, between and after the turns, if the template keeps them in order."""
    messages = [{"role": role, "content": mark} for role, mark in zip(roles, _MARKS, strict=False)]
    try:
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    except (TemplateError, TypeError, ValueError):
        return None
    # Ollama adds it.
    text = text.removeprefix(tokenizer.bos_token) if adds_bos(tokenizer) else text
    parts = re.split(f"([{_MARKS}])", text)
    return parts[::2] if "".join(parts[1::2]) == _MARKS[: len(roles)] else None


def _text(text: str) -> str:
    """As a Go string, which nothing in it can end: neither the template nor the Modelfile."""
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if text else ""
