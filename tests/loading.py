"""Short ways into the library."""

from codeeraser.config import load_settings
from codeeraser.keys import load_key
from codeeraser.progress import Progress


def load(folder, **flags):
    from codeeraser.model.loading import load_model

    return load_model(load_settings(model=str(folder), **{"device": "cpu", **flags}), Progress())


def secrets_in(files):
    """The secrets of `files`, given as texts by path."""
    from codeeraser.scan.engine import Scanner
    from codeeraser.scan.split import split

    return split([Scanner().scan_text(text, path) for path, text in files.items()], load_key())


def texts(fake_files):
    return {file.path: file.text.reveal() for file in fake_files}
