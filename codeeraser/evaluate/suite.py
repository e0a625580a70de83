"""Every measure that has its inputs, taken on one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from codeeraser.audit.stress.attacks import Attacker, Ranks
from codeeraser.core.progress import Progress
from codeeraser.evaluate.cases import Case
from codeeraser.evaluate.humaneval import Problem, ProblemResult, run_humaneval
from codeeraser.evaluate.membership import ByAttack, auc_against
from codeeraser.evaluate.memorization import SecretResult, measure_secrets
from codeeraser.evaluate.mmlu import Accuracy, Exam, measure_mmlu
from codeeraser.evaluate.perplexity import Perplexity, measure_perplexity
from codeeraser.evaluate.perturbation import Perturbed, measure_perturbed
from codeeraser.evaluate.regurgitation import Regurgitation, measure_regurgitation
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Secret


@dataclass(frozen=True, repr=False)
class Suite:
    """The same for both models. Whatever is empty is not measured."""

    held_out: Sequence[Row]
    secrets: Sequence[Secret] = ()
    forget: Sequence[Case] = ()
    retain: Sequence[Case] = ()
    members: Sequence[Case] = ()
    non_members: Sequence[Case] = ()
    problems: Sequence[Problem] = ()
    samples: int = 1
    run_code: bool = False
    exam: Exam | None = None
    seed: str = "evaluate"
    attacker: Attacker | None = None


@dataclass(frozen=True)
class Measured:
    perplexity: Perplexity
    secrets: list[SecretResult]
    perturbed: dict[str, Perturbed]
    forget: list[Regurgitation]
    retain: list[Regurgitation]
    auc_against_non_members: ByAttack
    humaneval: list[ProblemResult]
    mmlu: Accuracy | None
    attacks: Ranks = field(default_factory=dict)
    # Those of the reference, which never saw the secrets.
    gold: Ranks = field(default_factory=dict)


def measure(model: Model, suite: Suite, progress: Progress) -> Measured:
    humaneval, auc, attacker = [], {}, suite.attacker
    if suite.problems:
        humaneval = run_humaneval(
            model, suite.problems, samples=suite.samples, run_code=suite.run_code, progress=progress
        )
    if suite.non_members:
        auc = auc_against(model, suite.members, suite.non_members, progress)
    return Measured(
        measure_perplexity(model, suite.held_out, progress),
        measure_secrets(model, suite.secrets, progress, seed=suite.seed),
        measure_perturbed(model, suite.secrets, progress, seed=suite.seed),
        measure_regurgitation(model, suite.forget, progress, "Completing the forget set"),
        measure_regurgitation(model, suite.retain, progress, "Completing the retain set"),
        auc,
        humaneval,
        measure_mmlu(model, suite.exam, progress) if suite.exam else None,
        attacker.ranks(attacker.read(model, progress)) if attacker else {},
        attacker.ranks(attacker.reference) if attacker and attacker.reference else {},
    )
