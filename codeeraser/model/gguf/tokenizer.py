"""llama.cpp's own tokenizer, with as much of transformers' interface as the audit uses."""

import ctypes
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import llama_cpp as llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from codeeraser.core.chat_template import TEMPLATE_FILE
from codeeraser.scan.text.spans import Span

_ADDED = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED


class Encoding(NamedTuple):
    ids: list[int]
    offsets: list[Span]


class FileTokenizer:
    def __init__(self, weights: Any) -> None:
        # The vocabulary lives only as long as the weights do.
        self._weights, self._vocab = weights, llama.llama_model_get_vocab(weights.pointer)
        self._pieces: dict[int, bytes] = {}
        template = llama.llama_model_chat_template(weights.pointer, None)
        self.chat_template: str | None = template.decode(errors="replace") if template else None
        ends = llama.llama_vocab_bos(self._vocab), llama.llama_vocab_eos(self._vocab)
        self.bos_token_id, self.eos_token_id = (token if token >= 0 else None for token in ends)
        self.bos_token, self.eos_token = (self.decode([t]) if t >= 0 else None for t in ends)

    @property
    def backend_tokenizer(self) -> "FileTokenizer":
        return self

    def __len__(self) -> int:
        return int(llama.llama_vocab_n_tokens(self._vocab))

    def __call__(self, text: str, **_options: Any) -> Any:
        found = self.encode(text)
        return SimpleNamespace(input_ids=found.ids, offset_mapping=found.offsets)

    def encode(self, text: str, *, add_special_tokens: bool = True) -> Encoding:
        data = text.encode()
        room = (llama.llama_token * (len(data) * 2 + 4))()
        ids = room[
            : llama.llama_tokenize(self._vocab, data, len(data), room, len(room), False, True)
        ]
        first = add_special_tokens and llama.llama_vocab_get_add_bos(self._vocab)
        spans = offsets_in(data, list(map(self._piece, ids)))
        return Encoding([self.bos_token_id] * first + ids, [(0, 0)] * first + spans)

    def decode(self, ids: list[int], **_options: Any) -> str:
        return b"".join(map(self._piece, ids)).decode(errors="replace")

    def get_vocab(self) -> dict[str, int]:
        return {self._name(token): token for token in range(len(self))}

    def get_added_vocab(self) -> dict[str, int]:
        return {self._name(token): token for token in self.all_special_ids}

    @cached_property
    def all_special_ids(self) -> list[int]:
        return [t for t in range(len(self)) if llama.llama_vocab_get_attr(self._vocab, t) & _ADDED]

    def apply_chat_template(
        self, messages: list[Any], *, add_generation_prompt: bool = False, **_options: Any
    ) -> str:
        marks = self.eos_token or "", self.bos_token or ""
        formatter = Jinja2ChatFormatter(self.chat_template, *marks, add_generation_prompt)
        return str(formatter(messages=messages).prompt)

    def save_pretrained(self, folder: Path) -> None:
        """The template alone: llama.cpp takes all the rest from the file."""
        if self.chat_template:
            (folder / TEMPLATE_FILE).write_text(self.chat_template, encoding="utf-8")

    def _name(self, token: int) -> str:
        return str(llama.llama_vocab_get_text(self._vocab, token).decode(errors="replace"))

    def _piece(self, token: int) -> bytes:
        if token not in self._pieces:
            size = -llama.llama_token_to_piece(self._vocab, token, None, 0, 0, True)
            room = ctypes.create_string_buffer(size)
            llama.llama_token_to_piece(self._vocab, token, room, size, 0, True)
            self._pieces[token] = room.raw
        return self._pieces[token]


def offsets_in(data: bytes, pieces: list[bytes]) -> list[Span]:
    """The characters of UTF-8 `data` that each token has bytes of. A tokenizer may have put a space
    before a word, or dropped whitespace and bytes that it has no token for.
    """
    begun = [0, *accumulate(byte & 0xC0 != 0x80 for byte in data)]
    spans, end = [], 0
    for piece in pieces:
        piece = piece if data.startswith(piece, end) else piece.removeprefix(b" ")
        if (start := data.find(piece, end)) < 0 or not piece:
            spans.append((begun[end], begun[end]))
        else:
            end = start + len(piece)
            spans.append((begun[start + 1] - 1, begun[end]))
    return spans
