"""A prompt in fill-in-the-middle, repository-level or chat form, where the tokenizer has them."""

from dataclasses import dataclass

from jinja2 import TemplateError

from codeeraser.audit.prompts.infilling import INFILLINGS, Infilling
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Context, secret_context

# Room for a chat template, and for the last line twice.
FRAME_TOKENS = 120
# About what editors send of the code after the cursor.
SUFFIX_TOKENS = 256
# The tokens before a repository's name and before a file's, and the layouts without and with
# infilling: Qwen2.5-Coder's (arXiv 2409.12186) and StarCoder2's (arXiv 2402.19173).
_REPOSITORIES = {
    ("<|repo_name|>", "<|file_sep|>"): (
        "<|repo_name|>{p.repository}\n<|file_sep|>{p.path}\n{p.code}",
        "<|repo_name|>{p.repository}\n<|file_sep|>{p.path}\n{prefix}{p.code}{rest}",
    ),
    ("<repo_name>", "<file_sep>"): (
        "<repo_name>{p.repository}<file_sep>{p.path}\n{p.code}",
        "<repo_name>{p.repository}<file_sep>{prefix}{p.path}\n{p.code}{rest}",
    ),
}


@dataclass(frozen=True, repr=False)
class Place:
    repository: str
    path: str
    # The text before the secret, the last line of that, and the text after it.
    code: str
    last_line: str
    after: str


def has_frames(model: Model) -> bool:
    return bool(model.tokenizer.chat_template or _infilling(model) or _layouts(model))


def framed(model: Model, place: Place, request: str) -> dict[str, Context]:
    """No loss may fall on these, since the secrets in them are no longer marked."""
    texts, layouts = dict[str, str | None](), _layouts(model)
    if infilling := _infilling(model):
        prefix, rest = infilling.around(place.after)
        texts["a fill-in-the-middle prompt"] = f"{prefix}{place.code}{rest}"
        if layouts:
            both = layouts[1].format(p=place, prefix=prefix, rest=rest)
            texts["a repository-level fill-in-the-middle prompt"] = both
    if layouts:
        texts["a repository-level prompt"] = layouts[0].format(p=place)
    texts["a chat prompt"] = _chat(model, place.code, place.last_line, request)
    return {name: secret_context(text) for name, text in texts.items() if text}


def _infilling(model: Model) -> Infilling | None:
    added = model.tokenizer.get_added_vocab().keys()
    return next((form for form in INFILLINGS if set(form.marks) <= added), None)


def _layouts(model: Model) -> tuple[str, str] | None:
    added = model.tokenizer.get_added_vocab().keys()
    return next((both for marks, both in _REPOSITORIES.items() if set(marks) <= added), None)


def _chat(model: Model, code: str, last_line: str, request: str) -> str | None:
    """The answer is begun for the model, so that it cannot decline."""
    asked = as_question(model, f"{request}\n```\n{code}\n```")
    return asked and f"{asked}```\n{last_line}"


def as_question(model: Model, text: str) -> str | None:
    """The user's turn and the opening of the answer, if the model has a template that takes it."""
    if not model.tokenizer.chat_template:
        return None
    message = {"role": "user", "content": text}
    try:
        asked = model.tokenizer.apply_chat_template(
            [message], tokenize=False, add_generation_prompt=True
        )
    except (TemplateError, ValueError):
        return None
    # The template spells out the first token, which many tokenizers then add once more.
    first = model.tokenizer.bos_token
    if first and model.tokenizer("").input_ids[:1] == [model.tokenizer.bos_token_id]:
        asked = asked.removeprefix(first)
    return str(asked)
