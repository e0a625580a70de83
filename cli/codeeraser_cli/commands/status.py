"""`codeeraser status`"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from codeeraser.api import Settings
from codeeraser.api.commands import LEFT_OUT, StatusResult, team_status
from codeeraser.results import Risk, Status, tally
from codeeraser_cli.command import declare
from codeeraser_cli.flags import DATA, DETAILS, FORGET, FORMAT, PATHS, STATE, WHOSE
from codeeraser_cli.hints import completed
from codeeraser_cli.render.lines import counted, first_of, secret_name, show
from codeeraser_cli.render.progress import terminal_progress

_MOST_LISTED = 5
_KNOWN = Status.MEMORIZED, Status.UNVERIFIABLE, Status.ERASED
_OPEN = {
    Status.UNPROBED: "not probed yet",
    Status.UNVERIFIABLE: "whose source is gone, which no gate can check",
    Status.INCONCLUSIVE: "too short or too guessable to tell",
}


@declare(PATHS, WHOSE, FORGET, *DATA, STATE, FORMAT, DETAILS, beside_code=True)
def command(paths: tuple[Path, ...], settings: Settings) -> int:
    """Show where the secrets stand, the current release, and the next step."""
    result = team_status(paths, settings, terminal_progress())
    hint = completed(result.hint)
    show(_text(result, settings.model, str(hint)), replace(result, hint=hint, next_step=str(hint)))
    return result.exit_code


def _text(result: StatusResult, named: str | None, next_step: str) -> Iterator[str]:
    total = counted(len(result.secrets), "secret")
    statuses = tally(secret.status for secret in result.secrets)
    for title, lines in {
        "Secrets": [f"{total}: {statuses}" if statuses else "none found"],
        "Next": [next_step],
        "Model": [_model(result, named)],
        "Discovery": [_discovery(result)],
        "Release": [_release(result)],
        "Server": _server(result),
        "Risk": _risks(result),
        "Rotation": _rotation(result),
        "Most urgent": first_of(list(_urgent(result)), _MOST_LISTED),
        "Not covered": list(_not_covered(result)) or ["only what the scanner does not find"],
    }.items():
        yield from (f"{'' if number else title:<13}{line}" for number, line in enumerate(lines))


def _model(result: StatusResult, named: str | None) -> str:
    if (model := result.model) is None:
        return f"{named}, not probed yet" if named else "none is named"
    quantized = "" if model.quantize == "none" else f" under {model.quantize}"
    source = f"checked on {result.probed[:10]}" if result.probed else "by the shared verdicts"
    return f"{model.title}{quantized} (weights {model.sha256[:12]}), {source}"


def _discovery(result: StatusResult) -> str:
    if run := result.discovery:
        return f"On {run.at[:10]}: {run.summary}"
    return "not run on this model; `probe --discover` looks for what no rule finds"


def _release(result: StatusResult) -> str:
    if release := result.release if result.adapter and not result.damaged else None:
        return f"{release.number}, of {release.created[:10]}, {release.gate} gate: {release.counts}"
    if damaged := result.damaged or result.release:
        return f"{damaged.number}, which is damaged"
    return "none on this machine" if result.shared else "none"


def _server(result: StatusResult) -> Iterator[str]:
    if check := result.server:
        safe = check.last_safe and f"{check.last_safe[:16].replace('T', ' at ')} UTC"
        yield f"last seen to be safe on {safe}" if safe else "never seen to be safe"
        yield f"On {check.at[:10]}: {check.summary}"


def _risks(result: StatusResult) -> Iterator[str]:
    risks = Counter(s.risk for s in result.secrets if s.status is Status.MEMORIZED)
    parts = [f"{risks[r]:,} {r or 'not rated'}" for r in (*reversed(Risk), None) if risks[r]]
    yield from [", ".join(parts)] if parts else ()


def _rotation(result: StatusResult) -> Iterator[str]:
    known = [s for s in result.secrets if s.category == "credential" and s.status in _KNOWN]
    if known:
        rotated = sum(secret.rotated is not None for secret in known)
        yield f"{rotated:,} of the {counted(len(known), 'credential')} that a model has known"


def _urgent(result: StatusResult) -> Iterator[str]:
    for secret in result.secrets:
        is_credential = secret.category == "credential"
        is_live = is_credential and secret.status in _KNOWN and not secret.rotated
        if is_live or secret.status is Status.MEMORIZED:
            life = f"rotated on {secret.rotated}" if secret.rotated else "not rotated"
            facts = secret.status, secret.risk, life if is_credential else None
            yield f"{secret_name(secret)} {', '.join(filter(None, facts))}"


def _not_covered(result: StatusResult) -> Iterator[str]:
    yield from result.notices
    yield from () if result.secrets else ["the model, which was tested for nothing"]
    statuses = Counter(secret.status for secret in result.secrets)
    for count, words in (
        *((statuses[status], words) for status, words in _OPEN.items()),
        (result.unchecked, "not yet checked at a new place"),
        (result.given_up, "given up, which the model may still know"),
        (result.dismissed, "marked as not a secret, which the model may still know"),
    ):
        yield from [f"{counted(count, 'secret')} {words}"] if count else ()
    unread = [item for item in result.skipped if item.failed]
    yield from (f"{item.path}: {item.reason}" for item in unread[:_MOST_LISTED])
    reasons = [item.reason for item in result.skipped if item not in unread[:_MOST_LISTED]]
    if skipped := len(reasons) - reasons.count(LEFT_OUT):
        yield f"{counted(skipped, 'skipped path')}, which `scan --list-skipped` names"
    yield from [LEFT_OUT] if LEFT_OUT in reasons else ()
    if result.release and result.release.gate == "thresholds":
        yield "decoys and other prompts, which the release's gate does not try"
    if result.adapter and not result.is_served:
        yield "whether your server runs the adapter"
