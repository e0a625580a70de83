"""`probe` and `verify` with `--endpoint`: what does a running server type back?

Nothing is recorded: a server does not say which weights it holds, and a verdict belongs to those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from codeeraser.config import Settings
from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key, load_key
from codeeraser.ledger import read_ledger
from codeeraser.pipeline.gathering import gather
from codeeraser.pipeline.scanning import Scope
from codeeraser.progress import Progress
from codeeraser.scan.records import Skipped
from codeeraser.scan.split import Secret, split
from codeeraser.verdict import Status, worst
from codeeraser.verify.endpoint.asking import Result, ask_about
from codeeraser.verify.endpoint.client import connect
from codeeraser.verify.endpoint.control import choose_model, require_completing


@dataclass(frozen=True)
class Endpoint:
    address: str
    model: str | None
    timeout: float


@dataclass(frozen=True)
class Served:
    url: str
    model: str
    other_models: list[str]
    prompts: int
    secrets: Sequence[Secret]
    skipped: Sequence[Skipped]
    # By fingerprint.
    results: Mapping[str, Result]
    # How many secrets the ledger has as memorized that the scanned files do not hold.
    elsewhere: int

    @property
    def reproduced(self) -> int:
        return sum(bool(result.reproduced) for result in self.results.values())

    @property
    def missed(self) -> int:
        return sum(result.missed for result in self.results.values())

    @property
    def tested(self) -> int:
        return sum(result.reproduced is not None for result in self.results.values())


def check_endpoint(
    paths: Sequence[Path],
    settings: Settings,
    endpoint: Endpoint,
    progress: Progress,
    *,
    history: bool = False,
) -> Served:
    key = load_key(must_last=False)
    memorized = _once_memorized(settings, key)
    with connect(endpoint.address, endpoint.timeout) as server:
        model, others = choose_model(server, endpoint.model)
        require_completing(server, model)
        secrets, skipped = _scan(paths, settings, key, progress, history=history)
        answers = ask_about(server, model, secrets, progress)
    elsewhere = len(memorized - answers.results.keys())
    return Served(
        server.url, model, others, answers.prompts, secrets, skipped, answers.results, elsewhere
    )


def _scan(
    paths: Sequence[Path], settings: Settings, key: Key, progress: Progress, *, history: bool
) -> tuple[list[Secret], Sequence[Skipped]]:
    scope = Scope.HISTORY if history else Scope.FILES
    found = gather(paths, settings, key, progress, scope=scope, with_code=False)
    if failed := next((item for item in found.skipped if item.failed), None):
        raise CodeEraserError(
            f"{failed.path} was not scanned ({failed.reason}), so a prompt could hold a secret "
            "that nobody blanked. Mend it, or add it to `exclude` in the settings."
        )
    return split(found.documents, key), found.skipped


def _once_memorized(settings: Settings, key: Key) -> set[str]:
    return {
        fingerprint
        for probing in read_ledger(settings.state, key).probings
        for fingerprint, verdicts in probing.verdicts.items()
        if worst(verdicts.values()).status is Status.MEMORIZED
    }
