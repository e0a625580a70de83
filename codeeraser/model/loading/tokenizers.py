"""The tokenizer that a model was trained with. A trainer saves it beside the adapter."""

from pathlib import Path
from typing import Any

from codeeraser.core.chat_template import chat_template, default_template, template_file
from codeeraser.core.errors import CodeEraserError
from codeeraser.model.loaded import Model
from codeeraser.model.loading.files import require_own_file

# Older files of a base, which some readers would prefer to those that are saved over it.
_OVERRIDING = ("special_tokens_map.json", "added_tokens.json", "chat_template.json")


def load_tokenizer(name: str, folder: Path, **options: Any) -> Any:
    import transformers

    # With mistral-common installed, Mistral's models would get a tokenizer that gives no offsets.
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, mistral_format=False, **options)
    require_offsets(name, tokenizer)
    return tokenizer


def require_offsets(name: str, tokenizer: Any) -> None:
    text = "x = f(1)"
    ids = tokenizer(text, add_special_tokens=False).input_ids
    if not tokenizer.is_fast or tokenizer.decode(ids).replace(" ", "") != text.replace(" ", ""):
        raise CodeEraserError(
            f"{name} has no usable tokenizer. Put the model's tokenizer.json beside its weights."
        )


def trained_tokenizer(name: str, folder: Path, adapter: Path | None, **options: Any) -> Any:
    """What the adapter's folder lacks comes from the base's."""
    if adapter and (adapter / "tokenizer.json").is_file():
        tokenizer = load_tokenizer(str(adapter), adapter, **options)
        tokenizer.chat_template = tokenizer.chat_template or chat_template(folder)
        return with_template_of(adapter, tokenizer)
    return with_template_of(adapter, load_tokenizer(name, folder, **options))


def with_template_of(adapter: Path | None, tokenizer: Any) -> Any:
    if adapter and (template := chat_template(adapter)):
        # It is handed on with every adapter that is made from this one.
        require_own_file(template_file(adapter))
        tokenizer.chat_template = template
    return tokenizer


def brings_tokenizer(adapter: Path | None) -> bool:
    """Whether a server would lack the tokenizer or the template, if it had only the base's."""
    return bool(adapter and (chat_template(adapter) or (adapter / "tokenizer.json").is_file()))


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    for name in _OVERRIDING:
        (folder / name).unlink(missing_ok=True)
    tokenizer.save_pretrained(folder)


def require_same_template(model: Model, adapter: Path) -> None:
    """The model's chats are tokenized once, so an adapter on top of it cannot bring its own."""
    if chat_template(adapter) not in (None, default_template(model.tokenizer.chat_template)):
        raise CodeEraserError(
            f"The adapter in {adapter} was trained with another chat template than that of "
            f"{model.model_id.name}. Name the fine-tune's own folder with --base-adapter."
        )
