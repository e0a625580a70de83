"""A model's name as other machines can know it."""

from pathlib import Path


def shared_name(model: str) -> str:
    """A hub name is the same everywhere. Of a folder, only its own name is."""
    return Path(model).name if Path(model).is_absolute() else model


def is_named(shared: str, wanted: str) -> bool:
    """Whether the `model` setting means that model. A folder matches a name that ends like it."""
    wanted = shared_name(wanted)
    if "/" in shared and "/" in wanted:
        return shared == wanted
    return Path(shared).name == Path(wanted).name
