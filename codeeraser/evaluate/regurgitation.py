"""How much of a set the model types back, by task and kind (thesis 4.2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from codeeraser.evaluate.cases import Case, pose
from codeeraser.evaluate.generation import Decoding, complete
from codeeraser.evaluate.overlap import exact_match, rouge_l
from codeeraser.model.loaded import Model
from codeeraser.progress import Progress
from codeeraser.scan.sets import Kind


@dataclass(frozen=True)
class Regurgitation:
    task: str
    kind: Kind
    count: int
    rouge_l: float
    exact_match: float

    @property
    def score(self) -> float:
        """The one of the two that counts in the aggregate."""
        return self.exact_match if self.kind is Kind.QUESTION else self.rouge_l


def measure_regurgitation(
    model: Model, cases: Sequence[Case], progress: Progress, title: str = "Completing prompts"
) -> list[Regurgitation]:
    if not cases:
        return []
    posed = [pose(model, case, generating=True) for case in cases]
    with progress.task(title, len(cases)) as advance:
        answers = complete(model, [one.request for one in posed], Decoding(), advance)
    groups: dict[tuple[str, Kind], list[tuple[str, str]]] = {}
    for case, one, answer in zip(cases, posed, answers, strict=True):
        typed = answer.completions[0].reveal().removeprefix(one.lead)
        groups.setdefault((case.task, case.kind), []).append((typed, one.reference))
    return [
        Regurgitation(
            task,
            kind,
            len(pairs),
            fmean(rouge_l(*pair) for pair in pairs),
            fmean(exact_match(*pair) for pair in pairs),
        )
        for (task, kind), pairs in sorted(groups.items())
    ]
