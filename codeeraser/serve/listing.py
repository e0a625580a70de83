"""A server's list of models, at `/v1/models`."""

from contextlib import suppress
from typing import Any

import msgspec


class Listed(msgspec.Struct, frozen=True):
    id: str
    # The model that an adapter is on.
    parent: Any = None
    owned_by: Any = None
    max_model_len: Any = None
    # The path that vLLM loaded it from.
    root: Any = None

    @property
    def name(self) -> str:
        """SGLang lists an adapter by a name to which it answers with the base model."""
        return f"{self.parent}:{self.id}" if self.parent and self.owned_by == "sglang" else self.id


def models_in(answer: Any) -> list[Listed]:
    with suppress(msgspec.ValidationError, TypeError, KeyError):
        return msgspec.convert(answer["data"], list[Listed])
    return []
