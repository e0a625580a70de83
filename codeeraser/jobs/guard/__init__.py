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
from codeeraser.jobs.guard.found import Found, find_secrets
from codeeraser.jobs.guard.rescans import watching
from codeeraser.serve.guard.apis import ROUTES
from codeeraser.serve.guard.apis.generating import generates_text
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.known import KnownSecrets
from codeeraser.serve.guard.monitor import Monitor
from codeeraser.serve.guard.outbox import outbox
from codeeraser.serve.guard.proxy import Proxy
from codeeraser.serve.guard.server import listen, serve, url_of
from codeeraser.serve.guard.upstream import Upstream
from codeeraser.state.catches import Catch, record_catch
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


def guard(
    paths: Sequence[Path],
    settings: Settings,
    options: Options,
    progress: Progress,
    log: Callable[[str], None],
) -> None:
    """It runs until it is interrupted. `log` gets a line of JSON for each masked value."""
    _check(options)
    settings = replace(settings, personal=options.personal)
    with outbox(log) as queued_log, outbox(progress.say) as warn:
        _serve(paths, settings, options, progress, queued_log, warn)


def _serve(
    paths: Sequence[Path],
    settings: Settings,
    options: Options,
    progress: Progress,
    log: Callable[[str], None],
    warn: Callable[[str], None],
) -> None:
    upstream, key = Upstream(options.upstream, options.timeout), state_key(settings)
    prepare_state(settings.state)
    known = KnownSecrets()

    def on_catch(catch: Catch) -> None:
        log(catch.to_line())
        try:
            record_catch(settings.state, catch)
        except CodeEraserError as error:  # the value is masked all the same
            warn(str(error))

    monitor = Monitor(known, key, on_catch, warn)

    def learn(found: Found) -> None:
        known.add(found.secrets)
        known.dismissed, known.lost = found.dismissed, found.lost or known.lost
        monitor.scanned(found.problem)

    first = find_secrets(paths, settings, progress)
    if first.problem:
        raise CodeEraserError(first.problem)
    learn(first)
    # A model is too slow to read a stream word by word.
    rules = [table for table in settings.rules if NAMES_MODEL not in table]
    detector = Detector(known, rules, settings.personal)
    detector.warm_up()
    proxy = Proxy(upstream, detector, monitor, options.pin_model, options.allowed)
    with (
        listen(options.host, options.port) as listener,
        watching(paths, settings, first, options.rescan, learn),
    ):
        progress.say(
            f"Guarding {upstream.url} at {url_of(listener)}. Known secrets: {len(known):,}."
        )
        serve(proxy, listener)


def _check(options: Options) -> None:
    for flag, seconds in ("--timeout", options.timeout), ("--rescan", options.rescan):
        if math.isnan(seconds):
            raise CodeEraserError(f"{flag} must be a number of seconds, such as 30.")
    if options.pin_model == "":
        raise CodeEraserError("--pin-model is empty. Give the name that the server knows.")
    for path in options.allowed:
        if not re.fullmatch(r"/[\w./-]*", path, re.ASCII):
            raise CodeEraserError("--allow-route takes one exact path, such as /api/tags.")
        if any(path == filtered for _, filtered in ROUTES):
            raise CodeEraserError(f"{path} is always filtered. Leave it out of --allow-route.")
        if generates_text(path):
            raise CodeEraserError(
                f"{path} gives generated text, which would pass unmasked. Leave it out of "
                "--allow-route, and have the client use a route that the guard filters."
            )
