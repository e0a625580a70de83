"""`guard`: find the secrets, stand in front of the model server, and keep looking for new ones."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import NAMES_MODEL, Settings
from codeeraser.core.storage import prepare_state
from codeeraser.jobs.guard.found import find_secrets
from codeeraser.jobs.guard.rescans import keep_scanning
from codeeraser.serve.guard.apis import GENERATING
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.known import KnownSecrets
from codeeraser.serve.guard.monitor import Monitor
from codeeraser.serve.guard.outbox import outbox
from codeeraser.serve.guard.proxy import Proxy
from codeeraser.serve.guard.server import listen, serve, url_of
from codeeraser.serve.guard.unfiltered import generates_text
from codeeraser.serve.guard.upstream import Upstream
from codeeraser.state.keys import state_key


@dataclass(frozen=True)
class Options:
    """None is a setting: a scanned repository must not choose where prompts go, or what passes."""

    upstream: str
    host: str
    port: int
    pin_model: str | None
    allowed: Sequence[str]
    timeout: float
    rescan: float
    personal: bool = True

    def __post_init__(self) -> None:
        if math.isnan(self.timeout + self.rescan):
            raise CodeEraserError("--timeout and --rescan take a number of seconds, such as 30.")
        if self.pin_model == "":
            raise CodeEraserError("--pin-model is empty. Give the name that the server knows.")
        for path in self.allowed:
            if not re.fullmatch(r"/[\w./-]*", path, re.ASCII):
                raise CodeEraserError("--allow-route takes one exact path, such as /v1/rerank.")
            if generates_text(path):
                why = "is always filtered" if path in GENERATING else "gives generated text"
                raise CodeEraserError(f"{path} {why}. Leave it out of --allow-route.")


def guard(
    paths: Sequence[Path],
    settings: Settings,
    options: Options,
    progress: Progress,
    log: Callable[[str], None],
) -> None:
    """It runs until it is interrupted. `log` gets a line of JSON for each masked value."""
    settings, known = replace(settings, personal=options.personal), KnownSecrets()
    upstream, key = Upstream(options.upstream, options.timeout), state_key(settings)
    prepare_state(settings.state)
    if (first := find_secrets(paths, settings, progress)).problem:
        raise CodeEraserError(first.problem)
    # A model is too slow to read a stream word by word.
    rules = [table for table in settings.rules if NAMES_MODEL not in table]
    (detector := Detector(known, rules, settings.personal)).warm_up()
    with (
        outbox(log) as queued,
        outbox(progress.say) as warn,
        listen(options.host, options.port) as listener,
    ):
        (monitor := Monitor(known, key, settings.state, queued, warn)).scanned(first)
        keep_scanning(paths, settings, first, options.rescan, monitor.scanned)
        warn(f"Guarding {upstream.url} at {url_of(listener)}. Known secrets: {len(known):,}.")
        serve(Proxy(upstream, detector, monitor, options.pin_model, options.allowed), listener)
