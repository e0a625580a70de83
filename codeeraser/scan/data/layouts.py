"""From a row's fields to the texts that a model is trained on."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.scan.data.chunks import NAME, Fault
from codeeraser.scan.detectors.names import kind_of
from codeeraser.scan.records import Document, Keys, Part, Row, Turn
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.filetypes import data_ending

_PROMPTS = ("system", "instruction", "prompt", "context", "question", "input")
_CHATS = ("messages", "conversations", "conversation")
_REPLIES = ("completion", "chosen", "response", "answer", "output")
_ALONE = ("text", "content", "code", "rejected")
TEXT_FIELDS = frozenset((*_PROMPTS, *_CHATS, *_REPLIES, *_ALONE))
# Trainers put nothing between these. Between other fields a line end stands for the template.
_GLUED = {("prompt", "completion"), ("prompt", "chosen"), ("input", "output")}
_FILE_NAMES = ("path", "max_stars_repo_path", "file_name", "filename", "filepath", "file_path")
_ROLES = {"human": "user", "gpt": "assistant"}
_MESSAGE_TEXT = ("content", "value", "text")
# As keys and roles these are no secrets, so that most rows need no second text.
_USUAL = {*TEXT_FIELDS, *_MESSAGE_TEXT, *_ROLES, *_ROLES.values()}
_USUAL |= {"role", "from", "type"}
# A value of another column that is longer is read as a text of its own.
_LONGEST_VALUE = 256
# Smaller numbers in a list may be token ids, of which a row has thousands.
_MOST_TOKENS = 10**7
_SHORTEST_IN_A_LIST = 6
_QUALIFIER = re.compile(r" (?:\([^()]*\)|#|\d+)? ?$")
_AS_JSON = json.JSONEncoder(ensure_ascii=False).encode
_PLAIN_NAME = re.compile(r"[^\W\d]{1,16}(?:[ ._-][^\W\d_]{1,16}){0,5}[._]?\d{0,3}")
# A byte that is no UTF-8 was read as a surrogate. Spreadsheets save such bytes in Windows-1252.
_WINDOWS = {0xDC00 + b: bytes([b]).decode("cp1252", "replace") for b in range(0x80, 0x100)}


class _Value(NamedTuple):
    """A `Part` that has no span yet."""

    keys: Keys
    text: str
    label: str = ""
    escaped: bool = False


_Piece = str | _Value


def texts_in(
    record: dict[str, Any], path: str, number: int, fields: Sequence[str]
) -> Iterator[Document | Fault]:
    """Every value and key, or all below `fields`. The layout only decides which are joined."""
    names = _names(record)
    named = [_keys(record, names, field) for field in fields]
    name, written = file_name(record), list[Part]()
    for group in [named] if fields else _groups(record, names):
        (text := _Text()).add_fields(record, group)
        if text.parts:
            written += text.parts
            yield text.document(path, number, name)
    rest = _Rest(written)
    members = named or [(key,) for key in record]
    (short := _Text()).add_pieces(rest.members((keys, _at(record, keys)) for keys in members))
    yield from rest.faults
    for text in (*rest.long, short) if short.length else rest.long:
        yield text.document(path, number)


def all_text(record: dict[str, Any]) -> SecretText:
    """It holds each value that the row's texts do, and takes a tenth of their time to make."""
    names, pending, pieces = _names(record), list[Any]([record]), list[str]()
    for first, second in _GLUED:
        if first in names and second in names:
            pieces.append(f"{record[names[first]]}{record[names[second]]}")
    for value in pending:
        if isinstance(value, dict):
            pending += *value, *value.values()
        elif isinstance(value, list | tuple):
            pending += value
        else:
            pieces.append((decode(value) or "") if isinstance(value, bytes) else str(value))
    return _readable("\n".join(pieces))


def as_written(text: str, path: str, number: int) -> Document:
    """For what has no fields: a heading, or a broken row. NULs would hide a secret in UTF-16."""
    text = text.replace("\0", "")
    row = Row(number, "-", (Part((), (0, len(text)), text),))
    return Document(path, _readable(text), (), row=row)


def has_layout(record: Mapping[str, Any], *, with_words: bool) -> bool:
    values = [_at(record, keys) for group in _groups(record, _names(record)) for keys in group]
    return any(not with_words or len(str(value).split()) > 1 for value in values)


def has_field(record: Mapping[str, Any], field: str) -> bool:
    return isinstance(_at(record, _keys(record, _names(record), field)), str | bytes | list | dict)


def file_name(record: dict[str, Any]) -> str:
    """Readers also note the name of the data file there, which says nothing of the row."""
    for holder in (record, record.get("metadata"), record.get("meta")):
        for name in map(holder.get, _FILE_NAMES) if isinstance(holder, dict) else ():
            if isinstance(name, str) and name and data_ending(name) in ("", ".json"):
                return encodable(name)
    return ""


def learned_part(row: Row) -> Part | None:
    """One that bears the loss even where a trainer leaves out the prompt."""
    if not row.trained or any(str(part.keys[0]).lower() == "rejected" for part in row.parts):
        return None
    replies = [turn.span for turn in row.turns if turn.role == "assistant"]
    for part in reversed(row.parts):
        is_reply = not row.turns or any(start <= part.span[0] < end for start, end in replies)
        if is_reply and str(part.keys[-1]).lower() in (*_REPLIES, *_MESSAGE_TEXT, *_ALONE):
            return part
    others = (p for p in row.parts if not row.turns and str(p.keys[0]).lower() not in _PROMPTS)
    return max(others, key=lambda part: len(part.value), default=None)


def field_name(keys: Keys) -> str:
    """Fit to be shown: a column can be named after a secret, as in a file without a header."""
    name = str(keys[0]).strip()
    index = f"[{keys[1]}]" if len(keys) > 1 and isinstance(keys[1], int) else ""
    return (name if _PLAIN_NAME.fullmatch(name) and len(name) <= 32 else "?") + index


def _readable(text: str) -> SecretText:
    """Of the same length."""
    plain = encodable(text)
    return SecretText(plain if plain == text else encodable(text.translate(_WINDOWS)))


def _names(record: Mapping[str, Any]) -> dict[str, str]:
    return {name.strip().lower(): name for name in record if record[name] is not None}


def _keys(record: Mapping[str, Any], names: Mapping[str, str], field: str) -> Keys:
    if field in record or field.lower() in names:
        return (field if field in record else names[field.lower()],)
    return tuple(field.split("."))


def _groups(record: Mapping[str, Any], names: Mapping[str, str]) -> list[list[Keys]]:
    prompts, chats, replies, alone = (
        [names[name] for name in kind if name in names]
        for kind in (_PROMPTS, _CHATS, _REPLIES, _ALONE)
    )
    if chats:
        # Beside a chat, a prompt or a reply only repeats a message.
        system = [names["system"]] if "system" in names else []
        groups = [[*system, chat] for chat in chats]
        alone += [n for n in (*prompts, *replies) if n not in system and isinstance(record[n], str)]
        alone += [n for n in replies if n.lower() == "chosen" and n not in alone]
    else:
        groups = [[*prompts, *replies]] if replies and (prompts or "rejected" in names) else []
    groups += ([name] for name in alone if isinstance(record[name], str | list | dict))
    return [[(name,) for name in group] for group in groups]


class _Rest:
    """What is in none of the `written` parts, as JSON, where a name can mark a value as secret."""

    def __init__(self, written: Sequence[Part]) -> None:
        self._written = {part.keys: part for part in written}
        self.long: list[_Text] = []
        self.faults: list[Fault] = []

    def members(self, members: Iterable[tuple[Keys, Any]]) -> list[_Piece]:
        pieces, bare = list[_Piece](), list[_Piece]()
        for keys, value in members:
            if (part := self._written.get(keys)) and not part.label:
                continue
            if own := None if part else self._pieces(value, keys):
                pieces += *_name(keys), *own, ",\n"
            elif keys[-1] not in _USUAL:
                bare += *_name(keys), "{},\n"
        return pieces + bare

    def _pieces(self, value: Any, keys: Keys) -> list[_Piece]:
        if isinstance(value, bytes) and (value := decode(value)) is None:
            what = f'its field "{field_name(keys)}" is binary and was not scanned'
            advice = "remove it, or name the fields to read with --field"
            self.faults.append(Fault(f"{what}; {advice}", binary=True))
        if isinstance(value, str | UUID | date):
            return [] if keys in self._written else self._string(str(value), keys)
        if isinstance(value, dict):
            own = self.members(((*keys, key), inner) for key, inner in value.items())
            return ["{", *own, "}"] if own else []
        if isinstance(value, list | tuple):
            own = []
            for index, inner in enumerate(value):
                if type(inner) is not int or inner >= _MOST_TOKENS:
                    item = self._pieces(inner, (*keys, index))
                    own += (", ", *item) if own and item else item
            return ["[", *own, "]"] if own else []
        if type(value) is float and value >= _MOST_TOKENS and value.is_integer():
            value = int(value)
        return [_Value(keys, str(value), _label(keys, str(value)))] if type(value) is int else []

    def _string(self, value: str, keys: Keys) -> list[_Piece]:
        if len(value) > _LONGEST_VALUE or "\n" in value:
            self.long.append(own := _Text())
            own.add(keys, value)
            return []
        is_usual = value in _USUAL and keys[-1] in _USUAL
        return [] if is_usual else ['"', _escaped(keys, value, _label(keys, value)), '"']


def _name(keys: Keys) -> list[_Piece]:
    return ['"', _Value((*keys, NAME), str(keys[-1])), '": ']


def _escaped(keys: Keys, value: str, label: str = "") -> _Value:
    return _Value(keys, _AS_JSON(value)[1:-1], label, escaped=True)


def _label(keys: Keys, value: str) -> str:
    """The name that marks a short value, if that is not the one written right before it."""
    named = _named(keys)
    plain = _as_in_code(name := str(named[-1]))
    if named != keys:
        # A list may hold a text's words, which are too many to read one by one.
        return plain if len(value) >= _SHORTEST_IN_A_LIST and not value.isalpha() else ""
    outer = str(_named(keys[:-1])[-1]) if len(keys) > 1 else ""
    if outer and (name == "value" or (outer.lower().endswith("passwords") and not kind_of(name))):
        return "" if outer in _USUAL else _as_in_code(outer)
    return "" if plain == name else plain


@lru_cache(maxsize=4096)
def _as_in_code(name: str) -> str:
    """The rules know `Password_for_VPN` and `Phone`, where a column may say `Phone (work)`."""
    return re.sub(r"[^\w.-]+", "_", name) if kind_of(name) else _QUALIFIER.sub("", name)


def _at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _named(keys: Keys) -> Keys:
    """Up to the last that is no index."""
    return keys if isinstance(keys[-1], str) else _named(keys[:-1])


class _Text:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._pieces: list[str] = []
        self._turns: list[Turn] = []
        self.length, self._is_chat = 0, False
        self._names: list[Part] = []

    def add(self, keys: Keys, value: str, before: str = "") -> None:
        name = str(_named(keys)[-1])
        self.add_pieces([before, _Value(keys, value, "" if name in _USUAL else _as_in_code(name))])

    def add_pieces(self, pieces: Iterable[_Piece]) -> None:
        for piece in pieces:
            text = piece if isinstance(piece, str) else piece.text
            start, self.length = self.length, self.length + len(text)
            self._pieces.append(text)
            if not isinstance(piece, str):
                part = Part(piece.keys, (start, self.length), text, piece.label, piece.escaped)
                (self._names if piece.keys[-1] == NAME else self.parts).append(part)

    def add_fields(self, record: dict[str, Any], group: Sequence[Keys]) -> None:
        """Those that are text or messages."""
        names = [str(keys[-1]).strip().lower() for keys in group]
        for keys, name in zip(group, names, strict=True):
            value = _at(record, keys)
            if isinstance(value, str):
                glued = tuple(names[-2:]) in _GLUED and name == names[-1] and len(names) == 2
                role = name if name == "system" else "user" if name in _PROMPTS else "assistant"
                self._add_turn(role, [(keys, value)], "" if glued else "\n")
            elif isinstance(value, list) and all(map(_is_message, value)):
                for index, message in enumerate(value):
                    self._add_message((*keys, index), message)
            elif _is_message(value):
                self._add_message(keys, value)

    def document(self, path: str, number: int, name: str | None = None) -> Document:
        """Only a text that is trained on has the `name` of a file, which may be empty."""
        turns, trained = tuple(self._turns) if self._is_chat else (), name is not None
        row = Row(number, name or "", tuple(self.parts), turns, trained, tuple(self._names))
        return Document(path, _readable("".join(self._pieces)), (), row=row)

    def _add_message(self, keys: Keys, message: Any) -> None:
        self._is_chat |= isinstance(message, dict)
        role = str(message.get("role") or message.get("from")) if isinstance(message, dict) else ""
        strings = [s for s in _strings(message, keys) if not _is_label(s[0][len(keys) :], message)]
        self._add_turn(_ROLES.get(role, role), strings, "\n", len(keys))

    def _add_turn(
        self, role: str, strings: Sequence[tuple[Keys, str]], glue: str, depth: int = 0
    ) -> None:
        start = self.length + (len(glue) if self.parts and strings else 0)
        for keys, value in strings:
            before = glue if self.parts else ""
            # What else a message has, such as a tool's argument, may be a secret by its name.
            if depth and len(keys) > depth and keys[-1] not in _MESSAGE_TEXT:
                self.add_pieces([before, *_name(_named(keys)), *_argument(keys, value)])
            else:
                self.add(keys, value, before)
        self._turns.append(Turn(role, (start, self.length)))


def _strings(value: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, (*keys, key))


def _argument(keys: Keys, value: str) -> list[_Piece]:
    """Written so that its own quotes do not seem to end it."""
    if '"' in value and value.lstrip().startswith(("{", "[")):
        return [_Value(keys, value)]
    is_escaped = '"' in value and "\n" not in value
    return ['"', _escaped(keys, value) if is_escaped else _Value(keys, value), '"']


def _is_label(inside: Keys, message: Any) -> bool:
    """The role, or the type of the message or of one of its parts: no trainer shows it as text."""
    match inside:
        case ("role" | "type",) | (str(), int(), "type"):
            return True
    return inside == ("from",) and not message.get("role")


def _is_message(value: Any) -> bool:
    has_role = isinstance(value, dict) and (value.get("role") or value.get("from"))
    return isinstance(value, str) or bool(has_role)
