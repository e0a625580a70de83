"""Many repositories side by side, each with a secret that only its own rule finds."""

import json
from random import Random
from string import ascii_lowercase

from tests.scan.fakes import commit, git


def repository(folder, files):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    commit(folder, files)
    return folder


def rule_for(word):
    return f"[[rules]]\nid = '{word}-badge'\npattern = '{word}/(?P<secret>[a-z]{{14}})'\n"


def badge(word):
    return f"# {word}/{''.join(Random(word).choices(ascii_lowercase, k=14))}\n"


def company(folder, count, planted):
    """Gives the repositories' names. The `planted` files are dealt out among the first ones."""
    names = [f"team{number:02}" for number in range(count)]
    for name, file in zip(names, [*planted, *[None] * count], strict=False):
        own = {file.path: file.text.reveal()} if file else {}
        repository(folder / name, {"codeeraser.toml": rule_for(name), "door.py": badge(name)} | own)
    (folder / "codeeraser.toml").write_text(f"expect = {json.dumps(names)}\n")
    return names
