"""A job's result in a few sentences, with the steps that come next."""

from collections.abc import Sequence

from codeeraser.api import AuditResult, RefreshResult, Secret, Status
from codeeraser.api.editor import Outlook, Verdict
from codeeraser.results import DAMAGE_CHECKS, EndpointResult, Release
from codeeraser_lsp.commands import Command
from codeeraser_lsp.messages import Reply
from codeeraser_lsp.wording import NOT_TESTED, counted

_MOST_NAMED = 3


def asked(result: EndpointResult) -> Reply:
    typed = sum(secret.status is Status.MEMORIZED for secret in result.secrets)
    untested = len({f.fingerprint for f in result.findings if f.reproduced is None})
    total = counted(len(result.secrets), "secret")
    text = f"{result.endpoint.model} types back {typed} of {total}."
    text += f" Not tested: {untested}." if untested else ""
    text += " A server cannot show that a secret is not memorized, and erasing needs the weights."
    verdicts = {s.fingerprint: Verdict(s.status, s.reason) for s in result.secrets}
    return Reply("done", text, data=verdicts)


def planned(outlook: Outlook) -> Reply:
    """`data` says whether there is anything to train for. If so, the message is a question."""
    result, wanted, only = outlook.result, outlook.to_erase, outlook.only
    if not wanted or (only and wanted.isdisjoint(only)):
        if only and not any(secret.fingerprint in only for secret in result.secrets):
            return Reply("unmet", "This secret is in no saved file. Save it, and erase again.")
        return _nothing_erased(result)
    named = _named(result, [secret for secret in result.secrets if secret.fingerprint in wanted])
    text = f"Erase {counted(len(wanted), 'secret')} ({named}) from {result.model.title}?"
    text += " This trains a new adapter on this machine, as the next release."
    if outlook.held:
        text += f" It also covers the {outlook.held:,} erased before."
    if outlook.unprobed:
        then = "" if only else ", and erases those that are memorized"
        text += f" It first probes {outlook.unprobed:,} more{then}."
    return Reply("done", text + _out_of_reach(result), data=True)


def erased(result: RefreshResult) -> Reply:
    if (release := result.release) and result.released:
        text = f"Release {release.number} erases {counted(release.erased, 'secret')}."
        text += f" It passed the {release.gate} gate{_damage(result)}."
        then = " It protects nobody until you serve it, and the credentials still need rotating."
        return _with_what_is_left(result, text, release, then)
    if not result.refusal:
        return _nothing_erased(result)
    text = f"Nothing was erased, and earlier erasures stand.{_failures(result)} {result.refusal}"
    then = "Another `seed` in codeeraser.toml may work. Rotate the credentials meanwhile."
    return Reply("unmet", f"{text} {then}")


def verified(result: AuditResult, release: Release) -> Reply:
    name, gate = f"Release {release.number}", result.gate
    if gate is None:
        why = "no file and no commit has a secret that the model knows"
        return Reply("unmet", f"{name} was not checked: {why}. Restore them, and verify again.")
    if not gate.passed:
        damaged = (check for check in gate.utility.checks if not check.passed)
        why = _failures(result) + "".join(f" {DAMAGE_CHECKS[c.name]}: {c}." for c in damaged)
        text = f"{name} did not pass.{why}{_out_of_reach(result)}"
        return Reply("unmet", text, steps=(Command.ERASE,))
    if any(secret.status is Status.MEMORIZED for secret in _left_in_reach(result)):
        why = "it does not cover them, or has failed an earlier check there"
        return _with_what_is_left(result, f"{name} leaves memorized secrets: {why}.")
    passed = sum(secret.status is Status.ERASED for secret in result.secrets)
    text = f"{name} passed a fresh check for {counted(passed, 'secret')}{_damage(result)}."
    if gone := [secret for secret in result.secrets if secret.status is Status.UNVERIFIABLE]:
        text += f" Not checked, since the value is gone: {_named(result, gone)}."
    return _with_what_is_left(result, text, release)


def _nothing_erased(result: AuditResult) -> Reply:
    if (reply := _with_what_is_left(result, "")).message:
        return reply._replace(message=f"Nothing was erased.{reply.message}")
    nothing = "There is nothing to erase: no local probe shows a memorized secret"
    return Reply("done", f"{nothing if result.secrets else NOT_TESTED}.")


def _with_what_is_left(
    result: AuditResult, text: str, release: Release | None = None, then: str = ""
) -> Reply:
    """Whatever keeps it from meaning that the model gives nothing away. `release` has passed."""
    steps = [Command.SERVE, Command.REPORT] if release else []
    if rest := _left_in_reach(result):
        text += f" Not erased: {_named(result, rest)}."
        steps.append(Command.ERASE)
    if unread := sum(item.failed for item in result.skipped):
        text += f" Files or histories that were not scanned: {unread:,}."
    reply = Reply("unmet", text + _out_of_reach(result) + then, steps=tuple(steps))
    return reply._replace(kind="done", release=release.number) if release else reply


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
    damage = result.gate and result.gate.utility.damage
    return "" if damage is None else f", with perplexity on ordinary code at {damage:+.1%}"
