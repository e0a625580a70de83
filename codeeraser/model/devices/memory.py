"""Telling the user that memory ran out."""

from collections.abc import Iterator
from contextlib import contextmanager

from codeeraser.core.errors import CodeEraserError

LESS_MEMORY = "Try --quantize nf4, close other programs, or use a larger machine."
_SIGNS = ("out of memory", "can't allocate memory", "cannot allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    said = isinstance(error, RuntimeError | OSError) and any(
        s in str(error).lower() for s in _SIGNS
    )
    return said or type(error).__name__ in ("MemoryError", "OutOfMemoryError")


@contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise CodeEraserError(f"Ran out of memory. {LESS_MEMORY}") from None
        raise
