"""HumanEval: pass@k, and the likelihood of the reference solutions."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.evaluate.execution import runs_to_its_end
from codeeraser.evaluate.generation import Request, complete, split_at
from codeeraser.evaluate.uncertainty import Estimate, bootstrap, wilson
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model

KS = (1, 5, 10)
MOST_TOKENS = 256
TEMPERATURE = 0.2
STOPS = ("\nclass", "\ndef", "\n#", "\nif", "\nprint", "\nassert", "\n@", "\n```")


@dataclass(frozen=True)
class Problem:
    name: str
    prompt: str = field(repr=False)
    solution: str = field(repr=False)
    # Code that raises unless the function before it is right.
    test: str = field(repr=False)


@dataclass(frozen=True)
class ProblemResult:
    """Numbers only, so `ProblemResult(**asdict(result))` can be stored."""

    name: str
    # Both are 0 if no code was run.
    samples: int
    passed: int
    # Of the whole reference solution, in nats.
    reference_nll: float
    reference_tokens: int


@dataclass(frozen=True)
class Summary:
    problems: int
    # By k, for each k that the samples allow.
    pass_at: dict[int, Estimate]
    # Nats per token.
    reference_nll: Estimate


@dataclass(frozen=True)
class Change:
    """After minus before, with intervals paired by problem."""

    pass_at: dict[int, Estimate]
    reference_nll: Estimate
    retention: float | None


def load_problems() -> list[Problem]:
    require("HumanEval", "evaluate", "human_eval")
    from human_eval.data import read_problems

    return [
        Problem(
            name, p["prompt"], p["canonical_solution"], f"{p['test']}\ncheck({p['entry_point']})"
        )
        for name, p in read_problems().items()
    ]


def run_humaneval(
    model: Model,
    problems: Sequence[Problem],
    *,
    samples: int = 1,
    run_code: bool = False,
    progress: Progress,
    most_tokens: int = MOST_TOKENS,
) -> list[ProblemResult]:
    """One sample is greedy. Without `run_code` nothing is generated, and only the references
    are scored. A problem's result does not depend on the others that are given with it.
    """
    posed, results = [_pose(model, problem, most_tokens) for problem in problems], []
    requests, answers = [request for request, _ in posed], [list[SecretText]() for _ in posed]
    if run_code:
        how: dict[str, Any] = {"samples": samples, "temperature": TEMPERATURE * (samples > 1)}
        answers = complete(model, requests, progress, "Answering HumanEval", stops=STOPS, **how)
    for index in progress.track("Scoring HumanEval", range(len(problems))):
        problem, (request, prompt), tried = problems[index], posed[index], answers[index]
        passed = sum(
            count * runs_to_its_end(SecretText(f"{prompt}{text.reveal()}\n{problem.test}"))
            for text, count in Counter(tried).items()
        )
        nll = read(model, [request.row])[0].nll.values()
        results.append(ProblemResult(problem.name, len(tried), passed, sum(nll), len(nll)))
    return results


def _pose(model: Model, problem: Problem, most_tokens: int) -> tuple[Request, str]:
    ids, start, cut = split_at(model, problem.prompt + problem.solution, len(problem.prompt))
    if len(ids) > model.max_tokens:
        raise CodeEraserError(
            f"{problem.name} takes {len(ids)} tokens, and the model reads only "
            f"{model.max_tokens}. Leave --humaneval out, or take fewer problems with --limit."
        )
    return Request(ids, start, min(most_tokens, model.max_tokens - start)), problem.prompt[:cut]


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The chance that k samples, drawn without replacement, hold one that passes."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def retention(before: Mapping[int, float], after: Mapping[int, float]) -> float | None:
    """The paper's Ret.: the mean over k of pass@k after / before. None if a divisor is 0."""
    if not before or not all(before.values()):
        return None
    return fmean(after[k] / before[k] for k in before)


def summarize(results: Sequence[ProblemResult]) -> Summary:
    ks = [k for k in KS if all(result.samples >= k for result in results)]
    pass_at = {k: wilson(_pass_rate(results, k), len(results)) for k in ks}
    return Summary(len(results), pass_at, bootstrap(results, _nll_per_token))


def compare(before: Sequence[ProblemResult], after: Sequence[ProblemResult]) -> Change:
    later = {result.name: result for result in after}
    pairs = [(result, later[result.name]) for result in before]
    ks = [k for k in KS if all(result.samples >= k for result in (*before, *after))]

    def change(measure: Callable[[Sequence[ProblemResult]], float]) -> Estimate:
        return bootstrap(
            pairs, lambda some: measure([b for _, b in some]) - measure([a for a, _ in some])
        )

    rates = [{k: _pass_rate([pair[side] for pair in pairs], k) for k in ks} for side in (0, 1)]
    changes = {k: change(partial(_pass_rate, k=k)) for k in ks}
    return Change(changes, change(_nll_per_token), retention(*rates))


def _pass_rate(results: Sequence[ProblemResult], k: int) -> float:
    return fmean(pass_at_k(result.samples, result.passed, k) for result in results)


def _nll_per_token(results: Sequence[ProblemResult]) -> float:
    return sum(r.reference_nll for r in results) / sum(r.reference_tokens for r in results)
