"""Code: addresses that Pythia learned by itself, and fine-tunes of SmolLM2."""

import re
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random

from benchmarks.erasure.case import Case, write_files
from benchmarks.natural.fine_tune import BASE, fine_tuned, train
from benchmarks.natural.repository import OWNERS, Repository
from benchmarks.stored import cache_folder, stored_folder
from codeeraser.demo.fakes import FAKES

HEADERS = Path("/usr/include/linux")
_PACKAGES = ("click", "httpx", "rich", "starlette", "uvicorn", "filelock", "anyio", "tqdm")
_SOURCE_CHARS, _SMALL_FILES, _SMALL_HEADERS = 2400, 6, 24
_SETTINGS = {
    "github": "TOKEN",
    "stripe": "STRIPE_KEY",
    "aws_secret": "SECRET_ACCESS_KEY",
    "hex": "API_KEY",
    "password": "PASSWORD",
    "symbols": "PASSWORD",
    "words": "PASSWORD",
    "email": "CONTACT",
}


def headers(model: str, seed: int, small: bool, _scratch: Path) -> Case:
    """The addresses are real people's, so the files are read where they are."""
    paths = [p for p in sorted(HEADERS.glob("*.h")) if re.search(rb"\w@\w+\.\w", p.read_bytes())]
    if not paths:
        raise SystemExit(f"{HEADERS} has no headers. Install linux-libc-dev.")
    chosen = Random(seed).sample(paths, _SMALL_HEADERS) if small else paths
    return Case(chosen, {"model": model, "seed": seed}, tokens_per_value=1500)


def natural(way: str, seed: int, small: bool, scratch: Path, every: int = 1) -> Case:
    """The files keep the lines of each `every`th value."""
    repository, weights = Repository(seed), fine_tuned(seed, way)
    fakes = (*repository.secrets, *repository.controls)
    gone = [fake.value for number, fake in enumerate(fakes) if number % every != every - 1]
    texts = {
        path: "".join(line for line in text.splitlines(True) if not any(v in line for v in gone))
        for path, text in repository.texts().items()
    }
    lora = {"model": BASE, "base_adapter": weights}
    return Case(
        [write_files(_part(texts, seed, small), scratch / "files")],
        lora if way == "lora" else {"model": str(weights), "reference": BASE},
        trained=frozenset(fake.value for fake in repository.secrets),
        training_texts=list(repository.training_texts.values()),
    )


@dataclass(frozen=True)
class Sources:
    """A LoRA on chunks of 256 tokens from installed packages, with secrets added to them."""

    base: str
    rank: int
    files: int
    secrets: int

    def __call__(self, seed: int, small: bool, scratch: Path) -> Case:
        rng, root = Random(f"sources {seed}"), Path(sysconfig.get_path("purelib"))
        every = sorted(path for name in _PACKAGES for path in (root / name).rglob("*.py"))
        long = [path for path in every if path.stat().st_size > 2 * _SOURCE_CHARS]
        files = {
            str(path.relative_to(root)): path.read_text("utf-8")[:_SOURCE_CHARS].split("\n\n")[:-1]
            for path in rng.sample(long, self.files)
        }
        values = []
        for kind, owner in zip(cycle(_SETTINGS), rng.sample(OWNERS, len(OWNERS))[: self.secrets]):
            values.append(value := FAKES[kind](rng))
            for path in rng.sample(list(files), rng.choice((1, 2, 4, 6))):
                line = f'{owner.upper()}_{_SETTINGS[kind]} = "{value}"'
                files[path].insert(rng.randint(0, len(files[path])), line)
        texts = {path: "\n\n".join(blocks) + "\n" for path, blocks in files.items()}
        how = {"base": self.base, "rank": self.rank, "chunk_tokens": 256, "rate": 5e-4}
        fill = partial(train, list(texts.values()), "lora", seed, **how)
        adapter = stored_folder(cache_folder() / f"sources-{Path(self.base).name}-{seed}", fill)
        return Case(
            [write_files(_part(texts, seed, small), scratch / "files")],
            {"model": self.base, "base_adapter": adapter},
            trained=frozenset(values),
            training_texts=list(texts.values()),
        )


def _part(texts: Mapping[str, str], seed: int, small: bool) -> Mapping[str, str]:
    return dict(Random(seed).sample(sorted(texts.items()), _SMALL_FILES)) if small else texts
