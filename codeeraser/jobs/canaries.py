"""`probe --canaries`: how much a training run memorized, and how well the probe tells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codeeraser import results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import KEY_VARIABLE
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import Risk, Status, Verdict, worst
from codeeraser.jobs.probe import batches as in_batches
from codeeraser.jobs.run import Run
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.canaries import Canaries
from codeeraser.scan.pool import in_order
from codeeraser.scan.records import Category, Document, Finding, Position, Skipped
from codeeraser.scan.split import Secret, split
from codeeraser.scan.workers import Batch, batches, tracked, weight
from codeeraser.scrub.rewriting import Known, renamed
from codeeraser.scrub.survey import list_source, texts_in_batch


def probe_canaries(run: Run, paths: Sequence[Path]) -> results.CanaryResult:
    """The copies are counted in the data. One that was kept aside is tried in its twin's places.

    The ledger records none of them.
    """
    canaries = Canaries(run.key)
    documents = list(_with_canaries(run, paths or [Path()], canaries))
    if not documents:
        raise CodeEraserError(
            "No canary of your key is in these files. Name the data that `scrub --canaries` "
            f"wrote, with its --field, and set {KEY_VARIABLE} to the key that it ran with."
        )
    planted = split(documents, run.key, run.as_trained)
    aside = split([_with_twins(d, canaries) for d in documents], run.key, run.as_trained)
    verdicts = _verdicts(run, [*planted, *aside])
    levels = {0: [verdicts[secret.fingerprint] for secret in aside]}
    for secret in planted:
        levels.setdefault(len(secret.findings), []).append(verdicts[secret.fingerprint])
    counts = [_level(copies, levels[copies]) for copies in sorted(levels)]
    return results.CanaryResult(
        schema=1,
        model=results.Model.of(run.model_id),
        reference=run.model.reference.name if run.model.reference else None,
        planted=counts[1:],
        kept_aside=counts[0],
        true_alarms=sum(level.memorized for level in counts[1:]) / len(planted),
        false_alarms=counts[0].memorized / len(aside),
    )


@dataclass(frozen=True)
class _Search:
    known: Known

    def __call__(self, batch: Batch) -> list[Document | Skipped]:
        found: list[Document | Skipped] = []
        for _, text, _ in texts_in_batch(batch):
            if isinstance(text, Skipped):
                found.append(text)
            elif (not text.row or text.row.trained) and (own := tuple(self._findings(text))):
                found.append(replace(text, findings=own))
        return found

    def _findings(self, document: Document) -> Iterator[Finding]:
        text, nowhere = document.text.reveal(), Position(1, 1)
        for start, end, rule in sorted(set(self.known.find(text))):
            # A model learns little of a canary from an encoded or a near copy.
            if (value := SecretText(text[start:end])) not in self.known.rules:
                continue
            yield Finding(
                document.path, nowhere, nowhere, (start, end), rule, Category.CREDENTIAL, value
            )


def _with_canaries(run: Run, paths: Sequence[Path], canaries: Canaries) -> Iterator[Document]:
    known = Known({value: canaries.planted(n).rule for value, n in canaries.numbers.items()})
    listed = [list_source(path, run.settings) for path in paths]
    entries = list(dict.fromkeys(entry for own, _ in listed for entry in own))
    done = in_order(_Search(known), batches(entries), weight(entries), run.settings.jobs)
    for _, found in tracked(done, weight(entries), run.progress, "Looking for canaries", weight):
        for item in found:
            if isinstance(item, Document):
                yield item
            elif item.failed:
                path = renamed(item.path, known, Scanner(run.settings.rules))
                raise CodeEraserError(f"The copies cannot be counted. {path}: {item.reason}.")


def _with_twins(document: Document, canaries: Canaries) -> Document:
    text, findings = document.text.reveal(), []
    for finding in document.findings:
        number = canaries.numbers[finding.value]
        own, twin = canaries.planted(number), canaries.kept_aside(number)
        text = text.replace(own.name, twin.name).replace(own.value.reveal(), twin.value.reveal())
        findings.append(replace(finding, value=twin.value))
    return replace(document, text=SecretText(text), findings=tuple(findings))


def _verdicts(run: Run, secrets: Sequence[Secret]) -> dict[str, Verdict]:
    model, _ = run.model, run.model_id
    from codeeraser.audit.verdicts import probe_secrets

    places: dict[str, list[Verdict]] = {}
    for batch in in_batches(secrets):
        for name, own in probe_secrets(model, batch, lambda: run.thresholds, run.progress).items():
            places.setdefault(name, []).extend(own.values())
    return {name: worst(own) for name, own in places.items()}


def _level(copies: int, verdicts: Sequence[Verdict]) -> results.CanaryLevel:
    return results.CanaryLevel(
        copies=copies,
        canaries=len(verdicts),
        memorized=sum(verdict.memorized for verdict in verdicts),
        typed=sum(verdict.risk is Risk.TYPED for verdict in verdicts),
        inconclusive=sum(verdict.status is Status.INCONCLUSIVE for verdict in verdicts),
    )
