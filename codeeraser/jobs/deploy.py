"""`refresh --endpoint`: have the server load the current release, and see what it then serves."""

import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from codeeraser import results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.records import now
from codeeraser.core.storage import locked
from codeeraser.core.verdict import Status
from codeeraser.inputs.collect import Scope
from codeeraser.jobs.endpoint import ask_server
from codeeraser.jobs.run import Run
from codeeraser.serve.deploy_command import run_deploy_command
from codeeraser.serve.endpoint.client import base_url, connect
from codeeraser.serve.endpoint.control import self_description
from codeeraser.serve.endpoint.survey import Options, survey
from codeeraser.serve.instructions import RECORD_FILE, mark_of, served_name
from codeeraser.state.layout import ERASE_LOCK, own_folder
from codeeraser.state.records import Release
from codeeraser.state.tables import SERVERS

_EXPORTS = "deployed"


class Deployment(NamedTuple):
    """None is a setting: a scanned repository must not name a program to run."""

    server: Options
    # Without one, the server is only checked.
    command: str | None
    form: str
    # For the command, and again for the server to come up.
    timeout: float


def asked_for(
    endpoint: str | None, served_model: str | None, command: str | None, form: str, timeout: float
) -> Deployment | None:
    """A mistake in these shows before the night's work."""
    if endpoint is not None:
        server = Options(base_url(endpoint), served_model=served_model)
        return Deployment(server, command, form, timeout)
    if command or served_model:
        raise CodeEraserError("--deploy and --served-model need --endpoint, the server to check.")
    return None


def deploy(run: Run, result: results.RefreshResult, how: Deployment) -> results.RefreshResult:
    """Whatever fails here, the release stands, and the server is checked."""
    state, name = run.settings.state, run.model_id.name
    with locked(state, ERASE_LOCK):
        served, checks = run.store.served(run.model_id), SERVERS.read(state)
        release, fault, is_new = None if served.adapter_doubt else served.release, None, False
        last = checks.get(name)
        last = last if last and last.url == how.server.address else None
        export = last.export if last else None
        if how.command and release:
            out = own_folder(state, _EXPORTS) / f"{_mark(release)}-{release.number}-{how.form}"
            others = (check.export for model, check in checks.items() if model != name)
            _prune(out.parent, {out.name, export, *others})
            if export != out.name:
                try:
                    _hand_over(run, release, out, how)
                    export, is_new = out.name, True
                except CodeEraserError as error:
                    fault = str(error)
        check = _check(run, release, len(result.left), how, how.timeout * is_new)
        # Otherwise the next run deploys again.
        is_in_place = check.outcome != "leaking" and release and check.release == release.number
        check = replace(
            check,
            export=export if is_in_place else None,
            deployed=is_new,
            deploy_fault=fault,
            last_safe=check.at if check.outcome == "safe" else last and last.last_safe,
        )
        SERVERS.update(state, {name: check})
    bad = result.exit_code == 1 or check.outcome == "leaking"
    incomplete = bool(result.exit_code or fault or check.outcome != "safe")
    code = results.exit_code(bad=bad, incomplete=incomplete)
    return replace(result, server=check, exit_code=code)


def _hand_over(run: Run, release: Release, out: Path, how: Deployment) -> None:
    from codeeraser.jobs.export import export

    adapter = Path(release.erasure.folder)
    if not ((out / RECORD_FILE).exists() or export(run, adapter, out, how.form).script):
        raise CodeEraserError(
            f"Release {release.number} did not pass the gate as a whole model, so it was not "
            f"deployed. `export` with --to {how.form} says why."
        )
    variables = {
        "CODEERASER_EXPORT": str(out),
        "CODEERASER_RELEASE": str(release.number),
        "CODEERASER_SERVED_MODEL": how.server.served_model or served_name(run.model_id),
    }
    run.progress.say(f"Deploying release {release.number}.")
    run_deploy_command(str(how.command), variables, how.timeout)


def _prune(exports: Path, kept: set[str | None]) -> None:
    """Each may be a whole model. One more stays, from which a server may still be started."""
    others = (folder for folder in exports.glob("erased-*") if folder.name not in kept)
    for folder in sorted(others, key=lambda folder: folder.stat().st_mtime)[:-1]:
        shutil.rmtree(folder, ignore_errors=True)


def _check(
    run: Run, release: Release | None, left: int, how: Deployment, patience: float
) -> results.ServerCheck:
    """The greedy check sees only what a model types, so silence alone does not show a release."""
    options = how.server
    check = results.ServerCheck(url=options.address, at=now(), outcome="unsure")
    try:
        with connect(options.address, options.timeout) as server:
            listed = {model.id.removesuffix(":latest") for model in server.models(patience)}
            if not options.served_model and (usual := served_name(run.model_id)) in listed:
                options = options._replace(served_model=usual)
            able = survey(server, options, run.settings)
            told = self_description(server, able.served)
            asked = able, run.found, run.secrets, run.store.ledger, run.progress
            found = ask_server(*asked, Scope.EVERYTHING, whole=True)
    except CodeEraserError as error:
        return replace(check, reason=f"could not be checked. {error}")
    # Two releases may have the same adapter.
    known = filter(None, (release, *run.store.releases()))
    runs = next((one.number for one in known if _mark(one) in told), None)
    leaked = tuple(secret.where for secret in found.secrets if secret.status is Status.MEMORIZED)
    check = replace(check, model=able.served.name, other_models=tuple(able.served.others))
    check = replace(check, release=runs, reproduced=leaked)
    if leaked:
        return replace(check, outcome="leaking")
    if release and runs is None:
        reason = (
            f"does not show that it runs release {release.number}. Have it load the export from "
            "a folder of the same name, and give --endpoint the server itself."
        )
    elif release and runs != release.number:
        reason = f"runs release {runs}, and not {release.number}. Check the deploy command."
    elif left:
        reason = "runs a model that may still give away the secrets that are left."
    elif not release and found.exit_code:
        reason = "could not be asked for every secret. `verify` with --endpoint says why."
    else:
        return replace(check, outcome="safe")
    return replace(check, reason=reason)


def _mark(release: Release) -> str:
    return mark_of(release.erasure.model_id.adapter or "")
