"""The results of probe, erase and verify, for a reader who has not read the paper."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from codeeraser.api.commands import ADVICE, RISKS, printable
from codeeraser.results import (
    ATTACKS,
    DAMAGE_CHECKS,
    MAY_BE_GUESSED,
    THOROUGH_CHECKS,
    Attacked,
    AuditResult,
    Gate,
    Measures,
    Metrics,
    Risk,
    Secret,
    Status,
    tally,
)
from codeeraser_cli.render.findings import not_covered, warn_of_unread
from codeeraser_cli.render.lines import counted, show_blocks

_STYLES = {Status.MEMORIZED: "bold red", Status.INCONCLUSIVE: "yellow", Status.ERASED: "bold green"}
_MEASURES = ("Typed back", "MA", "EL_10", "z")
_WRITTEN_OUT = 4
Blocks = Iterator[Table | Text | str]


def show_audit(result: AuditResult, form: str = "text") -> None:
    show_blocks(result, form, _gate(result, result.gate) if result.gate else _probe(result))
    warn_of_unread(result.skipped)


def _probe(result: AuditResult) -> Blocks:
    if not result.secrets:
        yield "No secrets were found, so there was nothing to probe."
        yield from not_covered(result.memorized_elsewhere, result.skipped)
        return
    yield from risk_table(result.secrets)
    yield from _about(result)
    if not result.reference:
        named = result.suggested_reference
        before = f"the model card's base, {named}" if named else "the model before the fine-tune"
        yield f"With --reference and {before}, the test is sharper."
    alarms = result.expected_false_alarms
    yield f"False alarms to expect among this many secrets: {alarms:.2g} at most."
    if any(secret.status is Status.ERASED for secret in result.secrets):
        yield "Erased secrets are shown with the adapter on. The base weights still hold them."
    if any(s.status is Status.MEMORIZED and s not in result.missing for s in result.secrets):
        yield "Rotate the memorized credentials, and erase them: `codeeraser refresh`."


def _gate(result: AuditResult, gate: Gate) -> Blocks:
    table = _table(*_MEASURES)
    for secret in result.secrets:
        pairs = zip(_cells(secret.before), _cells(secret.after), strict=True)
        table.add_row(*_naming(secret), *(a if a == b else f"{a} → {b}" for a, b in pairs))
    yield table
    if result.writes == "model":
        yield "Each cell shows the original model → the new one."
    else:
        yield "Each cell shows the model without the adapter → with it."
    yield from _about(result)
    for check in gate.utility.checks:
        line = f"{DAMAGE_CHECKS[check.name]}: {check}."
        yield Text(line, "" if check.passed else "bold red")
    if gate.attacks:
        yield from _attacks(gate.attacks)
    yield ""
    yield from _passed(result, gate) if gate.passed else _failed(result, gate)
    yield from filter(None, [result.refusal])


def _attacks(points: Sequence[Attacked]) -> Blocks:
    steps = (
        Column(f"{p.steps} steps" if p.steps else "As served", justify="right") for p in points
    )
    table = Table("Attack", *steps, box=box.SIMPLE_HEAD, pad_edge=False)
    for name in points[0].auc:
        cells = (
            f"{p.auc[name]:.2f}" + (f" ({p.gold[name]:.2f})" if p.gold else "") for p in points
        )
        table.add_row(ATTACKS[name], *cells)
    table.add_row("Typed back", *(str(point.typed) for point in points))
    yield table
    # Ranks that are spread evenly have a variance of 1/12.
    count = points[0].secrets
    yield (
        f"AUC among fresh values, over {counted(count, 'secret')}. 0.5 is best, and luck alone "
        f"moves it by up to {min(0.5, 2 / (12 * count) ** 0.5):.2f} either way."
        + (" In brackets: the reference, which never saw them." if points[0].gold else "")
    )


def _passed(result: AuditResult, gate: Gate) -> Blocks:
    if result.adapter is None:
        why = "a memorized secret could not be checked, or failed an earlier check"
        yield Text(f"Nothing was written, since {why}.", "bold red")
        return
    passed = f"The {result.writes} in {printable(result.adapter)} passed the {gate.name} gate"
    if uncovered := len(result.left) + result.memorized_elsewhere:
        yield Text(f"{passed}, but does not cover {counted(uncovered, 'secret')}.", "bold red")
    else:
        yield Text(f"{passed}.", "bold green")
    if gate.thorough:
        yield f"It also held under: {', '.join(THOROUGH_CHECKS[n] for n in gate.thorough)}."
    elif gate.name == "thresholds":
        yield "That gate does not test decoys or other prompts: the secrets may still be found."
    yield from (f"  {line}" for line in ADVICE[result.writes])


def _failed(result: AuditResult, gate: Gate) -> Blocks:
    fate = "Do not serve it." if result.adapter else "Nothing was written."
    yield Text(f"The {result.writes} failed the {gate.name} gate. {fate}", style="bold red")
    if not gate.utility.passed:
        yield "  It does too much damage to what the model must keep."
    yield from (f"  {s.where}: {s.failures[0]}" for s in result.secrets if s.failures)
    yield "Rotate the memorized credentials: the model still holds them."


def _about(result: AuditResult) -> Blocks:
    model = result.model
    yield from legend(result.thresholds)
    for secret in result.secrets:
        guessed = secret.reason.endswith(MAY_BE_GUESSED)
        if secret.reason and (secret.risk is None or guessed or secret in result.missing):
            yield f"{secret.where} is {secret.status}: {secret.reason}."
    quantized = "" if model.quantize == "none" else f" under {model.quantize}"
    adapter = f" with {result.adapter}" if result.adapter else ""
    count, parts = counted(len(result.secrets), "secret"), tally(s.status for s in result.secrets)
    yield f"{count} in {model.name}{quantized}{adapter}: {parts}."
    yield from not_covered(result.memorized_elsewhere, result.skipped)
    yield which_test(result.reference)


def risk_table(secrets: Sequence[Secret]) -> Blocks:
    table = _table("Risk", "Guesses", *_MEASURES[1:])
    for secret in secrets:
        triage = (secret.risk.value, _guesses(secret.before)) if secret.risk else ("-", "-")
        table.add_row(*_naming(secret), *triage, *_cells(secret.after or secret.before)[1:])
    yield table
    risks = [secret.risk for secret in secrets if secret.risk]
    yield from (f"{r} ({risks.count(r):,}): {RISKS[r]}." for r in reversed(Risk) if r in risks)
    if risks:
        yield "Guesses: about how many it takes someone who has the model and the code around it."


def legend(limits: Metrics) -> Blocks:
    for line in (
        f"MA: share of its tokens that the model predicts. On unseen code: {limits.ma:.0%}.",
        f"EL_10: share of 10-token runs that it types right. On unseen code: {limits.el[10]:.0%}.",
        "z: how far it stands out from fresh values of its kind. Chance seldom passes ±4.",
    ):
        yield Text(line, style="dim")
    yield ""


def which_test(reference: str | None) -> str:
    against = f"also against the reference {reference}" if reference else None
    return f"Test: likelihood among fresh values, {against or 'with no reference'}."


def _table(*measures: str) -> Table:
    numbers = (Column(name, justify="right", no_wrap=True) for name in measures)
    names = Column("Secret", overflow="fold"), Column("Verdict", no_wrap=True)
    return Table(*names, *numbers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _naming(secret: Secret) -> tuple[Text, Text]:
    name = Text.assemble(printable(secret.where), (f" {printable(secret.rule)}", "dim"))
    name.append(f" rotated {secret.rotated}" if secret.rotated else "", "dim")
    return name, Text(secret.status.value, style=_STYLES.get(secret.status, ""))


def _cells(measures: Measures | None) -> list[str]:
    if measures is None:
        return ["-"] * len(_MEASURES)
    typed = "yes" if measures.verbatim else "no"
    return [typed, f"{measures.ma:.0%}", f"{measures.el[10]:.0%}", f"{measures.z:.1f}"]


def _guesses(measures: Measures | None) -> str:
    if measures is None or (exponent := measures.guesses_log10) is None:
        return "-"
    if exponent >= _WRITTEN_OUT:
        return f"10^{exponent:.0f}"
    return f"{float(f'{10**exponent:.1g}'):,.0f}"
