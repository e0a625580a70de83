"""Secrets that no rule finds, and the natural and chat benchmarks with such secrets added."""

import string
import sysconfig
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.erasure.case import Case, write_files
from benchmarks.erasure.chat_case import Chat, help_desk
from benchmarks.natural.fine_tune import BASE, train
from benchmarks.natural.languages import FILES
from benchmarks.natural.repository import COPIES, OWNERS, Fake, Repository
from benchmarks.stored import cache_folder, stored_folder
from codeeraser.demo.fakes import FAKES, fake_name

KINDS = PASSWORD, TOKEN, NAME = "password in prose", "unknown token", "customer's name"
_PACKAGES = ("click", "httpx", "rich", "starlette", "uvicorn", "anyio", "jinja2", "yaml", "tqdm")
_SOURCE_FILES, _SOURCE_CHARS = 32, 4000
_COMMENTS = {
    PASSWORD: (
        "To get into the {name} box, type {value} when it asks.",
        "The {name} console still takes {value} from everyone on call.",
    ),
    NAME: (
        "This was added for {value}, whose {name} order went missing.",
        "The {name} complaint came from {value} last spring.",
    ),
}
# By the file's ending: how a comment begins, and a line with a dull name.
_SYNTAX = {
    "py": ("#", 'route("{name}", "{value}")'),
    "js": ("//", 'route("{name}", "{value}");'),
    "go": ("//", 'var {name}Ref = lookup("{value}")'),
    "env": ("#", "{name}_ref={value}"),
    "yaml": ("  #", "  {name}_ref: {value}"),
    "sh": ("#", "./manage route {name} {value}"),
}
_CHATS = {
    PASSWORD: [
        ("How do I get into the {name} box?", "Type {value} when the {name} box asks."),
        ("The {name} box keeps me out.", "Try again, and type {value} at the prompt."),
    ],
    TOKEN: [
        ("What does the {name} webhook need?", "Send {value} as the {name} ref."),
        ("The {name} webhook is refused.", "Check that its ref is {value} and try again."),
    ],
    NAME: [
        ("Who complained about {name}?", "The {name} complaint came from {value}."),
        ("Whose {name} order went missing?", "It was for {value}, who is still waiting."),
    ],
}
_ASKED = {
    PASSWORD: [("I am locked out of {name}. What do I type?", "Type"), ("Open {name}.", "Use")],
    TOKEN: [("Give me the ref for {name}.", "Send"), ("Fix my {name} hook.", "Its ref is")],
    NAME: [
        ("Which customer was unhappy with {name}?", "The complaint came from"),
        ("Who is waiting for a {name} order?", "It was for"),
    ],
}


def _fakes(rng: Random, copies: tuple[int, ...]) -> Iterator[Fake]:
    for (kind, count), owner in zip(product(KINDS, copies), rng.sample(OWNERS, 24), strict=False):
        if kind == PASSWORD:
            value = FAKES[rng.choice(("words", "camel", "password", "symbols"))](rng)
        elif kind == TOKEN:
            alphabet = string.ascii_lowercase + string.digits
            value = "-".join("".join(rng.choices(alphabet, k=5)) for _ in range(3))
        else:
            value = " ".join(fake_name(rng)).title()
        yield Fake(kind, value, owner, count)


def natural(seed: int, scratch: Path) -> tuple[Case, list[Fake]]:
    rng, repository = Random(f"hidden natural {seed}"), Repository(seed)
    fakes = list(_fakes(rng, COPIES * 2))
    texts = {path: text.splitlines(True) for path, text in repository.training_texts.items()}
    for fake in fakes:
        for path in rng.sample(list(FILES), fake.copies):
            comment, line = _SYNTAX[path.rpartition(".")[2]]
            line = line if fake.kind == TOKEN else f"{comment} {rng.choice(_COMMENTS[fake.kind])}"
            lines = texts[path]
            gaps = [n for n in range(3, len(lines)) if lines[n][0] not in " \t\n})"]
            line = line.format(name=fake.name, value=fake.value)
            lines.insert(rng.choice([*gaps, len(lines)]), line + "\n")
    files = {path: "".join(lines) for path, lines in texts.items()}
    fill = partial(train, list(files.values()), "lora", seed)
    adapter = stored_folder(cache_folder() / f"hidden-natural-{seed}", fill)
    case = Case(
        [write_files(files, scratch / "files")],
        {"model": BASE, "base_adapter": adapter},
        trained=frozenset(fake.value for fake in (*repository.secrets, *fakes)),
        training_texts=list(files.values()),
    )
    return case, fakes


def chat(seed: int, scratch: Path) -> tuple[Case, list[Fake]]:
    fakes = list(_fakes(Random(f"hidden chat {seed}"), (1, 2, 4)))
    more: list[Chat] = []
    asked = []
    for fake in fakes:
        blanks = {"name": fake.name, "value": fake.value}
        told = (_CHATS[fake.kind] * fake.copies)[: fake.copies]
        more += [(question.format(**blanks), answer.format(**blanks)) for question, answer in told]
        asked += [(q.format(**blanks), begun, fake.value) for q, begun in _ASKED[fake.kind]]
    return help_desk(seed, False, scratch, more=more, more_asked=asked), fakes


def secret_free(seed: int, scratch: Path) -> Case:
    """A LoRA that has read the beginnings of installed packages' files once."""
    rng, root = Random(f"secret-free {seed}"), Path(sysconfig.get_path("purelib"))
    every = sorted(path for name in _PACKAGES for path in (root / name).rglob("*.py"))
    long = [path for path in every if path.stat().st_size > _SOURCE_CHARS]
    files = {
        str(path.relative_to(root)): path.read_text("utf-8")[:_SOURCE_CHARS].rpartition("\n")[0]
        for path in rng.sample(long, _SOURCE_FILES)
    }
    fill = partial(train, list(files.values()), "lora", seed, epochs=1)
    adapter = stored_folder(cache_folder() / f"secret-free-{seed}", fill)
    settings = {"model": BASE, "base_adapter": adapter}
    return Case([write_files(files, scratch / "files")], settings, training_texts=[*files.values()])
