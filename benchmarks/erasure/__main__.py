"""Print the figures of docs/benchmarks.md on what an erasure costs, and on whether it holds.

    OMP_NUM_THREADS=1 python -m benchmarks.erasure [--seed N] [--way WAY] [--no-reference] [PART...]

It takes hours on a CPU, and goes on where it was stopped. After a change to the product, remove
~/.cache/codeeraser/*/*-erasure*. It exits with 1 if a figure misses its aim.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import convert

from benchmarks.erasure.attacks import attacks
from benchmarks.erasure.subjects import ERASED, PLANTED, Subject, erased_in
from benchmarks.figures import print_figures
from benchmarks.natural.bench import RELEASED, released_source
from benchmarks.natural.recall import Figures
from codeeraser.audit.utility import Change, repeated_grams, share_check
from codeeraser.evaluate.perplexity import measure_perplexity, perplexity_change
from codeeraser.model.adapters import saved_adapter
from codeeraser.model.likelihoods import continue_greedily
from codeeraser.model.loaded import Model
from codeeraser.results import Gate
from codeeraser.state.layout import CURRENT_LINK
from codeeraser.state.manifest import MANIFEST_FILE

_MOST_DAMAGE, _MOST_COPYING_LOST = 0.005, 0.02
_NIGHTS, _LOOP_TOKENS = 10, 32


def erase(subject: Subject) -> Figures:
    result = subject.erased()
    gate, count = convert(result["gate"], Gate), len(erased_in(result))
    yield f"{count} secrets erased in {result['seconds'] / 60:.1f} min", gate.passed
    manifest = json.loads((subject.results / "adapter" / MANIFEST_FILE).read_text())
    yield f"{len(manifest['losses'])} steps", True
    for check in gate.utility.checks:
        kept = "copying" not in check.name or check.before - check.after <= _MOST_COPYING_LOST
        yield f"{check.name}, {check.tokens:,} tokens: {check}", check.passed and kept


def damage(subject: Subject, adapter: Path | None = None) -> Figures:
    """On all the held-out rows, where the gate stops once it is sure."""
    folder = adapter or subject.results / "adapter"

    def measured() -> Any:
        with subject.after_erasing() as run:
            code, found = run.corpus().held_out, {}
            for name, rows in (("own", code.own), ("library", code.library)):
                if rows:
                    before = measure_perplexity(run.model, rows, run.progress)
                    with saved_adapter(run.model, folder) as adapted:
                        after = measure_perplexity(adapted, rows, run.progress)
                    found[name] = perplexity_change(before, after)
        return found

    for name, (change, low, high) in subject.stored(f"damage-{folder.name}", measured).items():
        yield f"{name} code: {change:+.2%} ({low:+.2%} to {high:+.2%})", change <= _MOST_DAMAGE


def loops(subject: Subject) -> Figures:
    """After every held-out row, since the gate's 16 completions leave a wide interval."""

    def measured() -> Any:
        with subject.after_erasing() as run:
            rows = (*(code := run.corpus().held_out).own, *code.library)
            prompts = [row.ids[:_LOOP_TOKENS] for row in rows]

            def repeats(model: Model) -> list[int]:
                typed = continue_greedily(model, prompts, [_LOOP_TOKENS] * len(prompts))
                return [repeated_grams(tokens) for tokens in typed]

            before = repeats(run.model)
            with saved_adapter(run.model, subject.results / "adapter") as adapted:
                return list(zip(before, repeats(adapted), strict=True))

    sums = np.array(subject.stored("loops", measured), float)
    check = share_check("repetition", Change.of(np.full(len(sums), _LOOP_TOKENS - 3.0), sums))
    yield f"repeated 4-grams in {len(sums)} completions: {check}", check.after <= check.before


def thorough(subject: Subject) -> Figures:
    subject.erased()
    flags = "verify", "--adapter", subject.results / "adapter", "--seed=1", "--thorough"
    result = subject.stored("verify", lambda: subject.command(subject.state("verify"), *flags))
    failures = [secret["failures"] for secret in result["secrets"] if secret.get("failures")]
    yield f"verify --thorough, with another seed: {failures}", result["gate"]["passed"]


def released(subject: Subject, minutes: int) -> Figures:
    """It is stopped after so many CPU minutes, and the ratio is then a lower bound."""
    ours, aim = subject.erased()["seconds"], 5 if subject.reference else 2

    def run() -> Any:
        # It has no --reference.
        old = subject if subject.way == "lora" else replace(subject, reference=False)
        with released_source() as source:
            old.command(state := source / "state", "calibrate", source=source)
            flags = "erase", "--out", source / "adapter"
            return old.command(state, *flags, source=source, most_seconds=60 * minutes)

    old = replace(subject, reference=True).stored(f"released-{minutes}", run)
    how = f"erased {len(erased_in(old))} in" if "gate" in old else "was stopped after"
    times = old["seconds"] / ours
    yield f"{RELEASED} {how} {old['seconds'] / 60:.1f} min: {times:.1f} times as long", times >= aim


def many(subject: Subject) -> Figures:
    few, more = (replace(subject, way=PLANTED, secrets=count).erased() for count in (16, 128))
    times, count = more["seconds"] / few["seconds"], len(erased_in(more))
    yield f"{count} of 128 erased, in {times:.1f} times the time of 16", count == 128 and times <= 4


def nights(subject: Subject) -> Figures:
    """Each night the repository gains a file with one planted secret."""
    subject = replace(subject, way=PLANTED)
    full, folder = subject.erased(), subject.results / "nights"
    paths = [finding["path"] for finding in full["findings"]]
    known = [finding["path"] for finding in full["findings"] if finding["status"] == ERASED]
    state = subject.results / "nights-state"
    if not state.exists():
        subject.state("nights")
    for night, path in enumerate([p for p in known if paths.count(p) == 1][:_NIGHTS], 1):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(subject.files / path, folder / path)
        refresh = partial(subject.command, state, "refresh", files=folder)
        result = subject.stored(f"night-{night}", refresh)
        share, count = result["seconds"] / full["seconds"], len(erased_in(result))
        met = count == night and share <= 0.25
        yield f"night {night}: {count} erased, {share:.0%} of a full run", met
    yield from damage(subject, state / CURRENT_LINK)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=4, help="0 and 1 had a part in tuning")
    parser.add_argument("--way", choices=("lora", "full", PLANTED), default="lora")
    parser.add_argument("--no-reference", action="store_true")
    parser.add_argument("--steps", type=int, default=300, help="for `attacks`; 0 for no curve")
    parser.add_argument("--pool", type=int, metavar="SEED", help="for `attacks`; another seed")
    parser.add_argument("--secrets", type=int, default=16, help="of a planted set")
    parser.add_argument("--minutes", type=int, default=120, help="at most, for `released`")
    parser.add_argument("parts", nargs="*", metavar="PART")
    arguments = parser.parse_args()
    parts: dict[str, Callable[[Subject], Figures]] = {
        "erase": erase,
        "damage": damage,
        "loops": loops,
        "thorough": thorough,
        "attacks": partial(attacks, steps=arguments.steps, pool=arguments.pool),
        "released": partial(released, minutes=arguments.minutes),
        "many": many,
        "nights": nights,
    }
    if set(arguments.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if arguments.no_reference and arguments.way == "lora":
        parser.error("a LoRA brings its own reference")
    subject = Subject(arguments.seed, arguments.way, not arguments.no_reference, arguments.secrets)
    return print_figures(f for part in arguments.parts or parts for f in parts[part](subject))


if __name__ == "__main__":
    sys.exit(main())
