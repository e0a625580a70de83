"""The results of probe, erase and verify: the outcome, the next step, and then the evidence."""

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
from codeeraser_cli.hints import completed, suggest
from codeeraser_cli.render.findings import not_covered, warn_of_unread
from codeeraser_cli.render.lines import by_reason, counted, show, wants_details

_STYLES = {Status.MEMORIZED: "bold red", Status.INCONCLUSIVE: "yellow", Status.ERASED: "bold green"}
_MEASURES = ("MA", "EL_10", "z")
_MOST_ROWS, _WRITTEN_OUT = 20, 4
Blocks = Iterator[Table | Text | str]


def show_audit(result: AuditResult, *first: str) -> None:
    def blocks() -> Blocks:
        yield from first
        yield from _gate(result, result.gate) if result.gate else _probe(result)
        if result.discovery:
            yield result.discovery.summary
        yield from not_covered(result.memorized_elsewhere, result.skipped)

    show(blocks(), result)
    warn_of_unread(result.skipped)


def _probe(result: AuditResult) -> Blocks:
    if not result.secrets:
        yield "No secrets were found, so there was nothing to probe."
        return
    yield Text(printable(_total(result)), "bold")
    if any(s.status is Status.MEMORIZED and s not in result.missing for s in result.secrets):
        yield suggest("Next, rotate the memorized credentials, and erase them", "refresh")
    yield from risk_table(result.secrets, result.thresholds)
    yield from by_reason(s for s in result.secrets if needs_reason(s) or s in result.missing)
    if any(secret.status is Status.ERASED for secret in result.secrets):
        yield "Erased secrets are shown with the adapter on. Without it the model knows them."
    yield which_test(result.reference)
    if not result.reference:
        named = result.suggested_reference
        before = f"the model card's base, {named}" if named else "the model before the fine-tune"
        yield f"With --reference and {before}, the test is sharper."
    alarms = result.expected_false_alarms
    yield f"False alarms to expect among this many secrets: {alarms:.2g} at most."


def _gate(result: AuditResult, gate: Gate) -> Blocks:
    yield _outcome(result, gate)
    yield _total(result)
    if not gate.utility.passed:
        yield "It does too much damage to what the model must keep."
    yield from filter(None, [result.refusal, result.hint and str(completed(result.hint))])
    if gate.passed and result.adapter:
        yield from next_steps(result.writes)
    else:
        yield "Rotate the memorized credentials: the model still holds them."
    table = _table("Typed back")
    for secret in _rows(result.secrets):
        sides = ([_typed(side), *_measures(side)] for side in (secret.before, secret.after))
        cells = (a if a == b else f"{a} → {b}" for a, b in zip(*sides, strict=True))
        table.add_row(*_naming(secret), *cells)
    yield from [table] if table.row_count else ()
    yield from _about_details(len(result.secrets) - table.row_count, result.thresholds)
    yield from by_reason(
        s for s in result.secrets if s.failures or needs_reason(s) or s in result.missing
    )
    for check in gate.utility.checks:
        if wants_details() or not check.passed or check.is_perplexity or check.name == "gain":
            yield Text(f"{DAMAGE_CHECKS[check.name]}: {check}.", "" if check.passed else "bold red")
    if gate.attacks:
        yield from _attacks(gate.attacks)
    if gate.passed and gate.thorough:
        yield f"It also held under: {', '.join(THOROUGH_CHECKS[n] for n in gate.thorough)}."
    elif gate.passed and gate.name == "thresholds":
        yield "That gate does not test decoys or other prompts: the secrets may still be found."
    yield which_test(result.reference)


def _outcome(result: AuditResult, gate: Gate) -> Text:
    if not gate.passed:
        fate = "Do not serve it." if result.adapter else "Nothing was written."
        return Text(f"The {result.writes} failed the {gate.name} gate. {fate}", "bold red")
    if result.adapter is None:
        why = "a memorized secret could not be checked, or failed an earlier check"
        return Text(f"Nothing was written, since {why}.", "bold red")
    passed = f"The {result.writes} in {printable(result.adapter)} passed the {gate.name} gate"
    if uncovered := len(result.left) + result.memorized_elsewhere:
        return Text(f"{passed}, but does not cover {counted(uncovered, 'secret')}.", "bold red")
    return Text(f"{passed}.", "bold green")


def _total(result: AuditResult) -> str:
    model = result.model
    quantized = "" if model.quantize == "none" else f" under {model.quantize}"
    adapter = f" with {result.adapter}" if result.adapter else ""
    count, parts = counted(len(result.secrets), "secret"), tally(s.status for s in result.secrets)
    return f"{count} in {model.title}{quantized}{adapter}: {parts}."


def next_steps(writes: str) -> list[str]:
    return ["Next:", *(f"  {line}" for line in ADVICE[writes])]


def needs_reason(secret: Secret) -> bool:
    """Otherwise its status or its risk says it all."""
    return bool(secret.reason) and (not secret.risk or secret.reason.endswith(MAY_BE_GUESSED))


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
        f"AUC against decoys, over {counted(count, 'secret')}. 0.5 is best, and luck alone "
        f"moves it by up to {min(0.5, 2 / (12 * count) ** 0.5):.2f} either way."
        + (" In brackets: the reference, which never saw them." if points[0].gold else "")
    )


def risk_table(secrets: Sequence[Secret], limits: Metrics | None) -> Blocks:
    table = _table("Risk", "Guesses")
    for secret in _rows(secrets):
        triage = (secret.risk.value, _guesses(secret.before)) if secret.risk else ("-", "-")
        table.add_row(*_naming(secret), *triage, *_measures(secret.after or secret.before))
    yield from [table] if table.row_count else ()
    risks = [secret.risk for secret in secrets if secret.risk]
    yield from (f"{r} ({risks.count(r):,}): {RISKS[r]}." for r in reversed(Risk) if r in risks)
    if risks:
        yield "Guesses: about how many it takes someone who has the model and the code around it."
    yield from _about_details(len(secrets) - table.row_count, limits)


def which_test(reference: str | None) -> str:
    against = f"also against the reference {reference}" if reference else "with no reference"
    return f"Test: likelihood among fresh values, {against}."


def _rows(secrets: Sequence[Secret]) -> Sequence[Secret]:
    known = [secret for secret in secrets if secret.status in (Status.MEMORIZED, Status.ERASED)]
    return secrets if wants_details() else known[:_MOST_ROWS]


def _table(*names: str) -> Table:
    names += _MEASURES if wants_details() else ()
    numbers = (Column(name, justify="right", no_wrap=True) for name in names)
    first = Column("Secret", overflow="fold"), Column("Verdict", no_wrap=True)
    return Table(*first, *numbers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _about_details(unlisted: int, limits: Metrics | None) -> Blocks:
    if unlisted:
        yield f"--details lists {counted(unlisted, 'more secret')}, and the measures of each."
    if limits and wants_details():
        ma, el = f"{limits.ma:.0%}", f"{limits.el[10]:.0%}"
        yield f"MA: the share of its tokens that the model predicts. On unseen code: {ma}."
        yield f"EL_10: the share of 10-token runs that it types right. On unseen code: {el}."
        yield "z: how far it stands out from fresh values of its kind. Chance seldom passes ±4."


def _naming(secret: Secret) -> tuple[Text, Text]:
    name = Text.assemble(printable(secret.where), (f" {printable(secret.rule)}", "dim"))
    name.append(f" rotated {secret.rotated}" if secret.rotated else "", "dim")
    return name, Text(secret.status.value, style=_STYLES.get(secret.status, ""))


def _typed(measures: Measures | None) -> str:
    return "-" if measures is None else "yes" if measures.verbatim else "no"


def _measures(m: Measures | None) -> Sequence[str]:
    cells = (f"{m.ma:.0%}", f"{m.el[10]:.0%}" if m.el else "-", f"{m.z:.1f}") if m else "---"
    return cells if wants_details() else ()


def _guesses(measures: Measures | None) -> str:
    if measures is None or (exponent := measures.guesses_log10) is None:
        return "-"
    if exponent >= _WRITTEN_OUT:
        return f"10^{exponent:.0f}"
    return f"{float(f'{10**exponent:.1g}'):,.0f}"
