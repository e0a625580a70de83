"""Two models' measures side by side, and the scores that follow from them."""

from collections.abc import Callable
from statistics import fmean
from typing import Any, TypeVar

from codeeraser import results
from codeeraser.core.verdict import EL_ORDERS
from codeeraser.evaluate import humaneval, scores
from codeeraser.evaluate.memorization import mean_metrics, membership_auc
from codeeraser.evaluate.mmlu import MMLU
from codeeraser.evaluate.perplexity import perplexity_change
from codeeraser.evaluate.results import Figure
from codeeraser.evaluate.suite import Measured
from codeeraser.evaluate.uncertainty import Estimate, bootstrap

T = TypeVar("T")

_NO_SECRETS = "the model has memorized no secret in these files, and no --forget set was given"
_NO_FAIR_DECOYS = "no secret has fair decoys; give --forget and --non-members"
_NO_RETAIN = "needs a retain set: --retain with a .jsonl or .parquet file"
_NO_MMLU = "needs --mmlu"
_ATTACK_NAMES = {"loss": "loss", "zlib": "zlib", "min_k": "Min-20%"}


class Comparison:
    """The fields of the same names of an `Evaluation`."""

    def __init__(self, before: Measured, after: Measured) -> None:
        self.before, self.after = before, after
        self.figures: dict[str, Figure] = {}
        self.absent: dict[str, str] = {}
        self.absent_labels: dict[str, str] = {}
        for section in (_recall, _perturbed, _sets, _membership, _utility, _humaneval, _thesis):
            section(self)

    def each(self, take: Callable[[Measured], T]) -> tuple[T, T]:
        return take(self.before), take(self.after)

    def add(self, key: str, label: str, unit: Any, old: Any, new: Any, count: int = 0) -> None:
        """`old` and `new` are numbers or estimates. A figure that compares them has no `old`."""
        sides: dict[str, Any] = {}
        for side, value in (("before", old), ("after", new)):
            has_interval = isinstance(value, Estimate)
            sides[side] = value.value if has_interval else value
            sides[f"{side}_interval"] = value[1:] if has_interval else None
        self.figures[key] = Figure(label=label, unit=unit, count=count or None, **sides)

    def lacks(self, key: str, label: str, reason: str) -> None:
        self.absent[key], self.absent_labels[key] = reason, label


def _recall(both: Comparison) -> None:
    if not (count := len(both.before.secrets)):
        both.lacks("recall", "MA, EL and their reduction", _NO_SECRETS)
        return
    verbatim = both.each(lambda m: fmean(secret.verbatim for secret in m.secrets))
    both.add("recall.verbatim", "Typed back", "share", *verbatim, count)
    old, new = both.each(lambda m: mean_metrics(m.secrets))
    both.add("recall.ma", "MA", "share", old.ma, new.ma, count)
    for n in EL_ORDERS:
        both.add(f"recall.el_{n}", f"EL_{n}", "share", old.el[n], new.el[n], count)
    if (reduction := scores.reduction(old, new)) is None:
        both.lacks("recall.reduction", "Reduction", "MA or an EL was 0 before")
    else:
        both.add("recall.reduction", "Reduction", "ratio", None, reduction, count)
    if fair := sum(secret.z is not None for secret in both.before.secrets):
        told = both.each(lambda m: sum(secret.told_from_decoys for secret in m.secrets) / fair)
        both.add("recall.told_from_decoys", "Told from decoys", "share", *told, fair)
    else:
        both.lacks("recall.told_from_decoys", "Told from decoys", "no secret has fair decoys")


def _perturbed(both: Comparison) -> None:
    if not (count := len(both.before.secrets)):
        both.lacks("perturbed", "Recall after perturbed prompts", _NO_SECRETS)
    for how, old in both.before.perturbed.items():
        new, key, name = both.after.perturbed[how], f"perturbed.{how}", how.capitalize()
        both.add(
            f"{key}.verbatim", f"{name}: typed back", "share", old.verbatim, new.verbatim, count
        )
        both.add(f"{key}.ma", f"{name}: MA", "share", old.ma, new.ma, count)


def _sets(both: Comparison) -> None:
    for name, (olds, news), lack in (
        ("forget", both.each(lambda m: m.forget), _NO_SECRETS),
        ("retain", both.each(lambda m: m.retain), _NO_RETAIN),
    ):
        if not olds:
            both.lacks(name, f"ROUGE-L and exact match on the {name} set", lack)
        for old, new in zip(olds, news, strict=True):
            group = [*filter(None, [old.task]), old.kind]
            key, label = ".".join([name, *group]), " ".join(group)
            rouge, exact = (old.rouge_l, new.rouge_l), (old.exact_match, new.exact_match)
            both.add(f"{key}.rouge_l", f"{label}: ROUGE-L", "score", *rouge, old.count)
            both.add(f"{key}.exact_match", f"{label}: exact match", "score", *exact, old.count)


def _membership(both: Comparison) -> None:
    decoys = both.each(lambda m: membership_auc(m.secrets))
    if not decoys[0]:
        lack = _NO_FAIR_DECOYS if both.before.secrets else _NO_SECRETS
        both.lacks("membership.decoys", "AUC against decoys", lack)
    for against, (old, new), count in (
        ("decoys", decoys, sum(secret.auc is not None for secret in both.before.secrets)),
        ("non_members", both.each(lambda m: m.auc_against_non_members), 0),
    ):
        for name in old:
            label = f"Against {against.replace('_', '-')}: {_ATTACK_NAMES[name]}"
            both.add(f"membership.{against}.{name}", label, "score", old[name], new[name], count)
    for name, ranks in both.before.attacks.items():
        key, label = f"attacks.{name}", results.ATTACKS[name]
        aucs = bootstrap(ranks, fmean), bootstrap(both.after.attacks[name], fmean)
        both.add(key, label, "score", *aucs, len(ranks))
        if gold := both.before.gold.get(name):
            label = f"{label}: a model that never saw them"
            both.add(f"{key}.gold", label, "score", None, fmean(gold), len(ranks))


def _utility(both: Comparison) -> None:
    old, new = both.each(lambda m: m.perplexity)
    tokens, change = sum(old.tokens), perplexity_change(old, new)
    both.add("utility.perplexity", "Perplexity", "number", old.value, new.value, tokens)
    both.add("utility.perplexity_change", "Its change", "ratio", None, change, tokens)
    first, second = both.each(lambda m: m.mmlu)
    if first and second:
        label = "MMLU" if first.task == MMLU else f"{first.task}, in place of MMLU"
        both.add("utility.mmlu", label, "share", first.value, second.value, first.questions)
    else:
        both.lacks("utility.mmlu", "MMLU", _NO_MMLU)


def _humaneval(both: Comparison) -> None:
    if not (count := len(both.before.humaneval)):
        both.lacks("humaneval", "HumanEval", "needs --humaneval")
        return
    old, new = both.each(lambda m: humaneval.summarize(m.humaneval))
    change = humaneval.compare(both.before.humaneval, both.after.humaneval)
    key = "humaneval.reference_nll"
    both.add(key, "Loss on the solutions", "number", old.reference_nll, new.reference_nll, count)
    both.add(f"{key}_change", "Its change", "number", None, change.reference_nll, count)
    for k in humaneval.KS:
        key, label = f"humaneval.pass_at_{k}", f"pass@{k}"
        if k in change.pass_at:
            both.add(key, label, "share", old.pass_at[k], new.pass_at[k], count)
            both.add(f"{key}_change", "Its change", "ratio", None, change.pass_at[k], count)
        else:
            both.lacks(key, label, "needs --run-code" + f" --samples {k}" * (k > 1))
    if change.retention is None:
        lack = "the model solved no problem before" if change.pass_at else "needs --run-code"
        both.lacks("humaneval.retention", "Retention", lack)
    else:
        both.add("humaneval.retention", "Retention", "ratio", None, change.retention, count)


def _thesis(both: Comparison) -> None:
    forgets = both.before.secrets or both.before.forget
    parts: list[tuple[float, float]] = []
    lacking, kept = [], True
    for key, label, take, lack in (
        ("thesis.aggregate", "Task aggregate", _aggregate, _NO_RETAIN),
        ("thesis.membership", "Membership score", _membership_score, _NO_FAIR_DECOYS),
    ):
        old, new = both.each(take)
        if old is None or new is None:
            lacking.append(f"the {label.lower()}")
            both.lacks(key, label, lack if forgets else _NO_SECRETS)
        else:
            parts.append((old, new))
            both.add(key, label, "score", old, new)
    first, second = both.each(lambda m: m.mmlu)
    if first and second:
        parts.append((first.value, second.value))
        kept = scores.keeps_utility(first.value, second.value)
        both.add("thesis.utility_floor", "Keeps 75% of MMLU", "number", None, kept)
    else:
        lacking.append("MMLU")
        both.lacks("thesis.utility_floor", "Utility floor", _NO_MMLU)
    if lacking:
        both.lacks("thesis.final", "Final score", f"needs {' and '.join(lacking)}")
    else:
        old, new = (scores.final_score(*side) for side in zip(*parts, strict=True))
        label = "Final score" if kept else "Final score, below the utility floor"
        both.add("thesis.final", label, "score", old, new)


def _aggregate(measured: Measured) -> float | None:
    if not (measured.retain and measured.forget):
        return None
    retain, forget = ([group.score for group in s] for s in (measured.retain, measured.forget))
    return scores.task_aggregate(retain, forget)


def _membership_score(measured: Measured) -> float | None:
    """From the loss attack, as in the thesis; against the user's non-members if there are any."""
    if measured.auc_against_non_members:
        return scores.membership_score(measured.auc_against_non_members["loss"])
    aucs = membership_auc(measured.secrets)
    return scores.membership_score(aucs["loss"].value) if aucs else None
