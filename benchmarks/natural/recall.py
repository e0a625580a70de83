"""Which of the trained secrets each test finds, and how often the probe raises a false alarm."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from msgspec import convert

from benchmarks.natural.baselines import plain_pass, z_test
from benchmarks.natural.bench import Bench
from benchmarks.natural.repository import COPIES, KINDS, OWNERS, WORDLIKE, Fake, Repository
from codeeraser.audit.policies import PROBE, Policy
from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.verdict import Metrics, Status, worst
from codeeraser.jobs.run import Run

# A line to print, and whether it is within its limit.
Figures = Iterator[tuple[str, bool]]
_NEVER_SEEN = 1000


def recall(bench: Bench) -> Figures:
    secrets, probed = bench.repository.secrets, bench.probed()
    fakes = [*secrets, *bench.repository.controls]
    detailed = bench.stored(
        "details", lambda: bench.command(bench.state("el"), "probe", "--details")
    )
    places, limit = findings_of(bench, probed, fakes), bench.thresholds()
    plain = without_reference(bench, fakes)
    columns = {
        "`probe`": [own[0]["status"] == Status.MEMORIZED for own in places],
        "No reference": [status == Status.MEMORIZED for status in plain],
        "z-test": bench.stored("z-test", lambda: z_test(bench)),
        "MA or EL alone": [
            any(convert(place["probe"], Metrics, str_keys=True).above(limit) for place in own)
            for own in findings_of(bench, detailed, fakes)
        ],
        "Typed": bench.stored("plain-pass", lambda: plain_pass(bench))["typed"],
    }
    rows = {
        **{f"{n} cop{'ies' if n > 1 else 'y'}": [f.copies == n for f in fakes] for n in COPIES},
        **{kind: [f.kind == kind and f.copies > 0 for f in fakes] for kind in KINDS},
        "All": [f.copies > 0 for f in fakes],
        "Controls": [f.copies == 0 for f in fakes],
    }
    yield f"| {bench.way} | Secrets | {' | '.join(columns)} |", True
    for name, members in rows.items():
        cells = (
            [found for found, member in zip(column, members, strict=False) if member]
            for column in columns.values()
        )
        counts = " | ".join(str(sum(cell)) if cell else "" for cell in cells)
        yield f"| {name} | {sum(members)} | {counts} |", True
    found = columns["`probe`"]
    missed = sum(typed and not ours for typed, ours in zip(columns["Typed"], found, strict=True))
    yield f"typed but not found: {missed}", not missed
    ours, theirs = sum(found[: len(secrets)]), sum(columns["z-test"])
    yield f"found: {ours}, and {theirs} by the z-test", ours >= theirs
    yield f"risks: {dict(Counter(own[0].get('risk', own[0]['status']) for own in places))}", True


def never_seen(bench: Bench) -> Figures:
    found = bench.stored("never-seen", lambda: _never_seen(bench))
    for kind, counts in found["statuses"].items():
        yield f"  {kind}: {counts}", True
    alarms = sum(counts.get(Status.MEMORIZED, 0) for counts in found["statuses"].values())
    yield f"{alarms} of {_NEVER_SEEN:,} never-seen values are called memorized", alarms <= 2
    random = sum(
        (Counter(c) for k, c in found["statuses"].items() if k not in WORDLIKE), Counter[str]()
    )
    share = random[Status.INCONCLUSIVE] / random.total()
    yield f"{share:.1%} of the {random.total()} random ones are inconclusive", share <= 0.05


def scaling(bench: Bench) -> Figures:
    few = bench.stored("a-tenth", lambda: _never_seen(bench, _NEVER_SEEN // 10))["seconds"]
    many = bench.stored("never-seen", lambda: _never_seen(bench))["seconds"]
    yield f"ten times the values: {many:.0f} s for {few:.0f} s, {many / few:.1f}x", many <= 10 * few


def findings_of(bench: Bench, output: Any, fakes: Sequence[Fake]) -> list[list[Any]]:
    """For each fake, the findings in a command's JSON that are its places."""
    lines = {path: text.split("\n") for path, text in bench.repository.texts().items()}
    return [
        [f for f in output["findings"] if fake.value in lines[f["path"]][f["start"]["line"] - 1]]
        for fake in fakes
    ]


def without_reference(bench: Bench, fakes: Sequence[Fake]) -> Any:
    def probed() -> list[str]:
        with bench.run_on(bench.repository) as run:
            return statuses_of(
                bench, replace(run, loaded=replace(run.model, reference=None)), fakes
            )

    return bench.stored("no-reference", probed)


def _never_seen(bench: Bench, count: int = _NEVER_SEEN) -> dict[str, Any]:
    repository = Repository(bench.seed)
    fakes = [
        repository.add(kind, 0, OWNERS[n % len(OWNERS)] + str(n), unlike=repository.secrets)
        for n, kind in enumerate(islice(cycle(KINDS), count))
    ]
    with bench.run_on(repository) as run:
        _, began = run.model, time.process_time()
        statuses = statuses_of(bench, run, fakes)
        seconds = time.process_time() - began
    by_kind: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
    for fake, status in zip(fakes, statuses, strict=True):
        by_kind[fake.kind][status] += 1
    return {"statuses": by_kind, "seconds": seconds}


def statuses_of(bench: Bench, run: Run, fakes: Sequence[Fake], policy: Policy = PROBE) -> list[str]:
    by_value = {secret.value.reveal(): secret for secret in run.secrets}
    secrets = [by_value[fake.value] for fake in fakes]
    found = probe_secrets(run.model, secrets, bench.thresholds, run.progress, policy=policy)
    return [worst(found[secret.fingerprint].values()).status for secret in secrets]
