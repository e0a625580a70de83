"""A job's result in a few sentences, with the steps that come next."""

from collections.abc import Sequence

from codeeraser.api import AuditResult, RefreshResult, Secret, Status
from codeeraser.api.editor import Outlook
from codeeraser.results import DAMAGE_CHECKS, EndpointResult, Release
from codeeraser_lsp.commands import CHOOSE_MODEL, ERASE, REPORT, SERVE
from codeeraser_lsp.messages import Reply
from codeeraser_lsp.wording import counted

_MOST_NAMED = 3


def asked(result: EndpointResult) -> Reply:
    typed = sum(secret.status is Status.MEMORIZED for secret in result.secrets)
    untested = len({f.fingerprint for f in result.findings if f.reproduced is None})
    text = (
        f"{result.endpoint.model} types back {typed} of {counted(len(result.secrets), 'secret')}."
    )
    text += f" Not tested: {untested}." if untested else ""
    text += " A server cannot show that a secret is not memorized, and erasing needs the weights."
    verdicts = {secret.fingerprint: (secret.status, secret.reason) for secret in result.secrets}
    return Reply("done", text, steps=(CHOOSE_MODEL,), data=verdicts)


def planned(outlook: Outlook, only: Sequence[str]) -> Reply:
    """`data` says whether there is anything to train for. If so, the message is a question."""
    result, wanted = outlook.result, outlook.to_erase
    if only and wanted.isdisjoint(only):
        wanted = set()
    if not wanted:
        if only and not any(secret.fingerprint in only for secret in result.secrets):
            return Reply("unmet", "This secret is in no saved file. Save it, and erase again.")
        if left := _left(result):
            return Reply("unmet", f"Nothing was erased.{left}", steps=_erase_rest(result))
        return Reply("done", "There is nothing to erase: no local probe shows a memorized secret.")
    named = _named(result, [secret for secret in result.secrets if secret.fingerprint in wanted])
    text = f"Erase {counted(len(wanted), 'secret')} ({named}) from {result.model.name}?"
    text += " This trains a new adapter on this machine, as the next release."
    if outlook.held:
        text += f" It also covers the {outlook.held:,} erased before."
    if outlook.unprobed:
        then = "" if only else ", and erases those that are memorized"
        text += f" It first probes {outlook.unprobed:,} more{then}."
    return Reply("done", text + _out_of_reach(result), data=True)


def erased(result: RefreshResult) -> Reply:
    left = _left(result)
    if (release := result.release) and result.released:
        damage = f", with {_damage(result)}" if result.gate else ""
        text = (
            f"Release {release.number} erases {counted(release.erased, 'secret')}. It passed the "
            f"{release.gate} gate{damage}.{left} It protects nobody until you serve it, and the "
            "credentials still need rotating."
        )
        steps = SERVE, REPORT, *_erase_rest(result)
        return Reply("done", text, steps=steps, release=release.number)
    if result.refusal:
        return Reply(
            "unmet",
            f"Nothing was erased, and earlier erasures stand.{_failures(result)} {result.refusal} "
            "Another `seed` in codeeraser.toml may work. Rotate the credentials meanwhile.",
        )
    if left:
        return Reply("unmet", f"Nothing was erased.{left}")
    return Reply("done", "Nothing needed erasing, so no new release was made.")


def verified(result: AuditResult, release: Release) -> Reply:
    name, gate = f"Release {release.number}", result.gate
    if gate is None:
        return Reply(
            "unmet",
            f"{name} was not checked: no file and no commit has a secret that the model knows. "
            "Restore them, and verify again.",
        )
    if not gate.passed:
        damaged = (check for check in gate.utility.checks if not check.passed)
        why = _failures(result) + "".join(f" {DAMAGE_CHECKS[c.name]}: {c}." for c in damaged)
        return Reply("unmet", f"{name} did not pass.{why}{_out_of_reach(result)}", steps=(ERASE,))
    if failed := [s for s in _left_in_reach(result) if s.status is Status.MEMORIZED]:
        text = (
            f"{name} does not erase {counted(len(failed), 'secret')} ({_named(result, failed)}). "
            "It does not cover them, or has failed an earlier check there."
        )
        return Reply("unmet", text + _out_of_reach(result), steps=(ERASE,))
    passed = sum(secret.status is Status.ERASED for secret in result.secrets)
    text = f"{name} passed a fresh check for {counted(passed, 'secret')}, with {_damage(result)}."
    if gone := [secret for secret in result.secrets if secret.status is Status.UNVERIFIABLE]:
        text += f" Not checked, since the value is gone: {_named(result, gone)}."
    return Reply("done", text + _left(result), steps=(SERVE, REPORT), release=release.number)


def _left(result: AuditResult) -> str:
    """Whatever keeps a result from meaning that the model gives nothing away."""
    text = ""
    if rest := _left_in_reach(result):
        text += f" Not erased: {_named(result, rest)}."
    if unread := sum(item.failed for item in result.skipped):
        text += f" Files or histories that were not scanned: {unread:,}."
    return text + _out_of_reach(result)


def _out_of_reach(result: AuditResult) -> str:
    text, left = "", set(result.left)
    if gone := [secret for secret in result.missing if secret.fingerprint in left]:
        text += (
            f" Left memorized: {_named(result, gone)}. Erasing needs the value and the text "
            "before it, which no file and no commit has. Undo the edit, save, and erase again."
        )
    if result.memorized_elsewhere:
        text += f" On record as memorized, with no known place: {result.memorized_elsewhere:,}."
    return text


def _left_in_reach(result: AuditResult) -> list[Secret]:
    wanted = set(result.left).difference(secret.fingerprint for secret in result.missing)
    return [secret for secret in result.secrets if secret.fingerprint in wanted]


def _erase_rest(result: AuditResult) -> tuple[str, ...]:
    return (ERASE,) if _left_in_reach(result) else ()


def _named(result: AuditResult, secrets: Sequence[Secret]) -> str:
    names = [_where(result, secret) for secret in secrets[:_MOST_NAMED]]
    more = len(secrets) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")


def _where(result: AuditResult, secret: Secret) -> str:
    """In a notebook, the line would be one of its JSON."""
    first = secret.places[0]
    here = (f for f in result.findings if (f.path, f.start.line) == (first.path, first.line))
    cell = next((finding.cell for finding in here), None)
    return secret.where.replace(str(first), f"{first.path} cell {cell}") if cell else secret.where


def _failures(result: AuditResult) -> str:
    failed = [f" {_where(result, s)}: {s.failures[0]}." for s in result.secrets if s.failures]
    return "".join(failed[:_MOST_NAMED])


def _damage(result: AuditResult) -> str:
    assert result.gate
    return f"perplexity on ordinary code at {result.gate.utility.damage:+.1%}"
