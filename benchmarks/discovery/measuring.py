"""The figures of discovery, each with whether it is within its bound."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random

import torch

from benchmarks.discovery import hidden
from benchmarks.erasure.case import Case
from benchmarks.erasure.tokens import counting
from benchmarks.natural.repository import Fake, ordinary_texts
from codeeraser import api
from codeeraser.audit.discovery.asking import ANSWER_TOKENS
from codeeraser.core.progress import Progress
from codeeraser.demo.fakes import FAKES
from codeeraser.inputs.scope import Scope
from codeeraser.jobs.discover import Search, answers_of, discover_for
from codeeraser.jobs.guard.found import find_secrets
from codeeraser.jobs.probe import record_probes
from codeeraser.jobs.run import Run, open_run
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.likelihoods import continue_greedily, read
from codeeraser.model.loaded import Model
from codeeraser.model.scorer import Row
from codeeraser.model.tokens import tokenize
from codeeraser.scan.records import DISCOVERED_RULES
from codeeraser_cli.render.progress import terminal_progress

Figures = Iterator[tuple[str, bool]]
_SAMPLE_TOKENS, _SAMPLES_AT_ONCE = 96, 32


def natural(seed: int, scratch: Path) -> Figures:
    return _recall(*hidden.natural(seed, scratch), scratch, with_asking=False)


def chat(seed: int, scratch: Path) -> Figures:
    return _recall(*hidden.chat(seed, scratch), scratch, with_asking=True)


def secret_free(seed: int, scratch: Path) -> Figures:
    with _opened(case := hidden.secret_free(seed, scratch), scratch) as run:
        called, spent, size = _discovered(run, case)
    yield f"called memorized: {len(called)} in {size:,} tokens", len(called) <= size / 100_000
    yield f"tokens read: {spent / size:.2f} times the data", spent <= 2.2 * size


def memory(seed: int, scratch: Path) -> Figures:
    """Rows of ordinary code, of which one in 200 is followed by a token that no rule finds."""
    rng, peaks, settings = Random(seed), [], hidden.chat(seed, scratch)[0].settings
    rows = [text[at : at + 500] for text in ordinary_texts(seed) for at in range(0, 1000, 500)]
    for count in (6_000, 60_000):
        with (path := scratch / f"{count}.jsonl").open("w") as file:
            for number in range(count):
                print(json.dumps({"text": f"# {number}\n{rng.choice(rows)}"}), file=file)
                if not number % 200:
                    print(json.dumps({"text": f"see {FAKES['password'](rng)}"}), file=file)
        with get_context("spawn").Pool(1) as pool:
            peaks.append(pool.apply(_peak, (Case([path], settings), scratch)))
        line = f"{path.stat().st_size / 1e6:.0f} MB of rows: a peak of {peaks[-1]:,} MB"
        yield line, peaks[-1] <= 1.05 * peaks[0]


def _peak(case: Case, scratch: Path) -> int:
    with _opened(case, scratch) as run:
        discover_for(run, case.paths, Scope.FILES, math.inf)
    # `ru_maxrss` would begin at the peak of the process that started this one.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10


def refresh(seed: int, scratch: Path) -> Figures:
    case, fakes = hidden.chat(seed, scratch)
    values, settings = {fake.value for fake in fakes}, _settings(case, scratch)
    with _opened(case, scratch) as run:
        typed = _answered(run.model, case) & values
        discover_for(run, case.paths, Scope.FILES, math.inf)
    guarded = {s.value.reveal() for s in find_secrets(case.paths, settings, Progress()).secrets}
    yield f"before: new questions get {len(typed)} of {len(values)} values", True
    yield f"the guard masks {len(typed & guarded)} of those", typed <= guarded
    result = api.refresh(case.paths, discover=True, settings=settings, progress=terminal_progress())
    yield (
        f"refresh: exit code {result.exit_code}, {result.refusal or 'released'}",
        not result.exit_code,
    )
    if result.adapter:
        with _opened(case, scratch) as run, saved_adapter(run.model, Path(result.adapter)) as model:
            typed = _answered(model, case) & values
        yield f"after: new questions get {len(typed)}", not typed


def _recall(case: Case, fakes: Sequence[Fake], scratch: Path, *, with_asking: bool) -> Figures:
    with _opened(case, scratch) as run:
        by_rules = {f.value.reveal() for d in run.scanned.documents for f in d.findings}
        fakes = [fake for fake in fakes if fake.value not in by_rules]
        others = {}
        if with_asking:
            search = Search(case.paths, Scope.FILES, math.inf, run.settings, run.key, Progress())
            asked, _ = search.by_asking(partial(answers_of, run.model), run.scanned)
            others["asking"] = {value.reveal() for value in asked}
        called, spent, size = _discovered(run, case)
        typed = _typed(run.model, case, fakes)
        sampled = _sampled(run.model, case, spent)
    others["sampling"] = {fake.value for fake in fakes if fake.value in sampled}
    groups = (
        ("typed", typed, 0.9),
        ("four copies or more", {fake.value for fake in fakes if fake.copies >= 4}, 0.75),
        ("all", {fake.value for fake in fakes}, 0),
    )
    for name, own, least in groups:
        beside = "".join(f", {how} {len(own & found)}" for how, found in others.items())
        line = f"{name}: {len(own)}; reading finds {len(own & called)}{beside}"
        yield line, len(own & called) >= least * len(own)
    for how, found in ("reading", called), *[("asking", others.get("asking", set()))] * with_asking:
        false = len(found - case.trained)
        yield f"{how}: {false} of {len(found)} are no planted value", false <= len(found) / 5
    yield f"tokens read: {spent / size:.2f} times the data's {size:,}", spent <= 2.2 * size


def _settings(case: Case, scratch: Path) -> api.Settings:
    return api.load_settings(scratch, state=scratch / "state", jobs=1, **case.settings)


@contextmanager
def _opened(case: Case, scratch: Path) -> Iterator[Run]:
    with open_run(case.paths, _settings(case, scratch), Progress()) as run:
        yield run


def _discovered(run: Run, case: Case) -> tuple[set[str], int, int]:
    """What the probe then calls memorized, the tokens that discovery read, and the data's."""
    model = run.model
    with counting() as count:
        discover_for(run, case.paths, Scope.FILES, math.inf)
    new = [secret for secret in run.secrets if secret.label.rule in DISCOVERED_RULES]
    record_probes(run, model, new)
    known = run.store.ledger.fingerprints(model.model_id, memorized=True)
    size = sum(len(tokenize(model, text).ids) for text in case.training_texts)
    return {s.value.reveal() for s in new if s.fingerprint in known}, count.tokens, size


def _typed(model: Model, case: Case, fakes: Sequence[Fake]) -> set[str]:
    """Each token is the top choice at one of its places, after all the text before it."""
    rows = []
    for text in case.training_texts:
        tokens = tokenize(model, text)
        for fake in (fake for fake in fakes if fake.value in text):
            targets = tokens.touching([(at := text.index(fake.value), at + len(fake.value))])
            rows.append((fake.value, Row(tokens.ids[: targets[-1] + 1], targets)))
    readings = zip(rows, read(model, [row for _, row in rows]), strict=True)
    return {value for (value, row), own in readings if list(own.top.values()) == row.labels}


def _sampled(model: Model, case: Case, tokens: int) -> str:
    """As many tokens at temperature 1, after what all training texts begin with. Any value that
    occurs in them counts as found, though nothing would tell it from one that is made up.
    """
    torch.manual_seed(0)
    start = tokenize(model, os.path.commonprefix(case.training_texts)).ids  # noqa: RUF071
    ids, text = torch.tensor([start] * _SAMPLES_AT_ONCE), ""
    for _ in range(math.ceil(tokens / _SAMPLE_TOKENS / _SAMPLES_AT_ONCE)):
        drawn = model.network.generate(
            ids, do_sample=True, top_k=0, max_new_tokens=_SAMPLE_TOKENS, eos_token_id=None
        )
        text += "\n".join(model.tokenizer.batch_decode(drawn))
    return text


def _answered(model: Model, case: Case) -> set[str]:
    """The planted values in the answers to any question, begun or not."""
    opening = "assistant\n"
    begun = [question for question, _ in case.questions]
    asked = {*begun, *(question.rpartition(opening)[0] + opening for question in begun)}
    starts = [tokenize(model, question.rstrip(" ")).ids for question in sorted(asked)]
    answers = continue_greedily(model, starts, [ANSWER_TOKENS // 2] * len(starts))
    text = "\n".join(model.tokenizer.batch_decode(answers))
    return {value for value in case.trained if value in text}
