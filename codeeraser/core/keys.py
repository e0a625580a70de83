"""The key behind fingerprints, without which a stored hash would let anyone test guesses."""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText

KEY_VARIABLE = "CODEERASER_KEY"
# It is committed, and names the team's key.
KEY_ID_FILE = ".codeeraser-key-id"
_SHORTEST_KEY = 16
_HOW_TO_MAKE_ONE = "Make one with `openssl rand -hex 32`."
# SHA-256's block size. HMAC hashes a longer key, and pads any with zeros to this length.
_BLOCK = 64


class Key:
    """A hash cannot be made again without its value. So when a state moves to this key, the hashes
    whose values are not at hand are `carried`: hashed once more, under this key. The `former` key
    then recognizes such a value if it comes back.
    """

    former: "Key | None" = None
    carried: frozenset[str] = frozenset()

    def __init__(self, material: SecretText | bytes) -> None:
        if isinstance(material, SecretText):
            material = material.reveal().encode(errors="surrogatepass")
        short = hashlib.sha256(material).digest() if len(material) > _BLOCK else material
        self._block = short.ljust(_BLOCK, b"\0")

    @property
    def id(self) -> str:
        """Names the key in stored files, and says nothing about it."""
        return self._own("key id", "")[:12]

    def fingerprint(self, value: SecretText) -> str:
        return self.digest("secret", value.reveal())

    def fingerprints(self, texts: Iterable[str]) -> Iterator[str]:
        """As `fingerprint`, in half the time for each of many."""
        if self.former:
            yield from (self.digest("secret", text) for text in texts)
            return
        begun = hmac.new(self._block, b"secret\0", "sha256")
        for text in texts:
            (own := begun.copy()).update(text.encode(errors="surrogatepass"))
            yield own.hexdigest()[:32]

    def context_id(self, context: SecretText, value: SecretText) -> str:
        return self.digest("context", f"{context.reveal()}\0{value.reveal()}")

    def digest(self, purpose: str, text: str) -> str:
        if self.former and (name := self.carry(self.former.digest(purpose, text))) in self.carried:
            return name
        return self._own(purpose, text)

    def carry(self, digest: str) -> str:
        return self._own("carried", digest)

    def following(self, former: "Key", carried: frozenset[str]) -> "Key":
        key = copy(self)
        key.former, key.carried = former, carried
        return key

    def wrap(self, other: "Key") -> str:
        """`other`, encrypted and authenticated with AES key wrap (RFC 3394)."""
        from cryptography.hazmat.primitives.keywrap import aes_key_wrap

        return aes_key_wrap(self._wrapping_key(), other._block).hex()

    def unwrap(self, wrapped: str, key_id: str) -> "Key":
        """Raises ValueError unless that gives the key of this id."""
        from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap

        with suppress(InvalidUnwrap):
            key = Key(aes_key_unwrap(self._wrapping_key(), bytes.fromhex(wrapped)))
            if key.id == key_id:
                return key
        raise ValueError("another key")

    def _wrapping_key(self) -> bytes:
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return HKDF(SHA256(), length=32, salt=None, info=b"codeeraser key wrap").derive(self._block)

    def _own(self, purpose: str, text: str) -> str:
        message = f"{purpose}\0{text}".encode(errors="surrogatepass")
        return hmac.digest(self._block, message, "sha256").hex()[:32]


def load_key(root: Path | None = None, *, must_last: bool = True) -> Key:
    """The key in CODEERASER_KEY, or else the team's key for `root` if this user keeps it, or else
    the user's own, which is made on first use.

    A job that stores nothing passes `must_last=False`, so that it runs where the home folder
    is read-only; its fingerprints then hold for that run alone.
    """
    if (given := os.environ.get(KEY_VARIABLE)) is not None:
        return Key(checked_material(given, KEY_VARIABLE))
    if root and (named := team_key_id(root)) and (kept := kept_key(named)):
        return kept
    try:
        if not key_file().exists():
            _create(key_file(), new_material())
        return _read(key_file())
    except (OSError, RuntimeError) as error:
        if not must_last:
            return Key(new_material())
        raise _cannot_keep(error) from None


def new_material() -> SecretText:
    return SecretText(secrets.token_hex(32))


def checked_material(text: str, source: str) -> SecretText:
    if len(text.strip()) < _SHORTEST_KEY:
        raise CodeEraserError(
            f"{source} is shorter than {_SHORTEST_KEY} characters. {_HOW_TO_MAKE_ONE}"
        )
    return SecretText(text.strip())


def team_key_id(root: Path) -> str | None:
    """The file is a scanned repository's, so nothing but an id is taken from it."""
    with suppress(OSError):
        if (path := root / KEY_ID_FILE).is_file():
            with path.open("rb") as file:
                found = re.fullmatch(rb"\W*([0-9a-f]{12})\s*", file.read(64))
            return found[1].decode() if found else None
    return None


def key_file(key_id: str | None = None) -> Path:
    """Where this user keeps a team's key, or without an id their own."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "codeeraser"
    return folder / (f"team-{key_id}" if key_id else "key")


def kept_key(key_id: str) -> Key | None:
    for name in (key_id, None):
        with suppress(OSError, RuntimeError, ValueError, CodeEraserError):
            if (key := _read(key_file(name))).id == key_id:
                return key
    return None


def keep_key(material: SecretText) -> Key:
    key = Key(material)
    try:
        if not kept_key(key.id):
            key_file(key.id).unlink(missing_ok=True)
        _create(key_file(key.id), material)
    except (OSError, RuntimeError) as error:
        raise _cannot_keep(error) from None
    return key


def _read(path: Path) -> Key:
    # A user's own key may hold any bytes, and its fingerprints are on record.
    encoding = "latin-1" if path == key_file() else "utf-8"
    material = path.read_text(encoding=encoding).strip()
    if len(material) < _SHORTEST_KEY:
        raise CodeEraserError(
            f"The fingerprint key in {path} is damaged. Restore it, or delete it and probe again."
        )
    return Key(SecretText(material))


def _create(path: Path, material: SecretText) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_name(f".key.{secrets.token_hex(8)}")
    try:
        draft.touch(mode=0o600)
        draft.write_text(material.reveal() + "\n", encoding="utf-8")
        # Linking fails if the key is there by now, so first runs that race agree on one key.
        os.link(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)


def _cannot_keep(error: Exception) -> CodeEraserError:
    return CodeEraserError(
        f"Cannot keep a fingerprint key in your home folder ({error}). "
        f"Set {KEY_VARIABLE} instead. {_HOW_TO_MAKE_ONE}"
    )
