"""How much of a set the model types back, by task and kind (thesis 4.2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from codeeraser.core.progress import Progress
from codeeraser.evaluate.cases import Case, pose
from codeeraser.evaluate.generation import complete
from codeeraser.evaluate.overlap import exact_match, rouge_l
from codeeraser.model.loaded import Model
from codeeraser.scan.data.sets import Kind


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
    posed = [pose(model, case) for case in cases]
    answers = complete(model, [one.request for one in posed], progress, title) if cases else []
    groups: dict[tuple[str, Kind], dict[str | int, list[tuple[str, str]]]] = {}
    for index, (case, one, answer) in enumerate(zip(cases, posed, answers, strict=True)):
        typed = answer[0].reveal().removeprefix(one.lead)
        group = groups.setdefault((case.task, case.kind), {})
        group.setdefault(case.fingerprint or index, []).append((typed, one.reference))
    return [
        Regurgitation(
            task,
            kind,
            len(group),
            fmean(max(rouge_l(*pair) for pair in pairs) for pairs in group.values()),
            fmean(any(exact_match(*pair) for pair in pairs) for pairs in group.values()),
        )
        for (task, kind), group in sorted(groups.items())
    ]
