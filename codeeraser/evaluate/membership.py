"""Membership inference: can a text's likelihood tell that the model was trained on it?"""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from heapq import nlargest
from statistics import fmean

from codeeraser.core.progress import Progress
from codeeraser.evaluate.cases import Case, pose
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model

ATTACKS = ("loss", "zlib", "min_k")
MIN_K = 0.2

# A number for each of the attacks.
ByAttack = dict[str, float]


def surprise(nll: Sequence[float], text: str) -> ByAttack:
    """The mean loss; that over the text's compressed size; the mean loss of the least likely
    fifth of its tokens. A member is expected to score low on each.
    """
    loss = fmean(nll)
    return {
        "loss": loss,
        "zlib": loss / len(zlib.compress(text.encode(errors="replace"))),
        "min_k": fmean(nlargest(max(1, int(MIN_K * len(nll))), nll)),
    }


def auc(members: Sequence[float], others: Sequence[float]) -> float:
    """The area under the ROC curve: how often a member scores below a non-member, ties as half."""
    ranked = sorted(others)
    below = fmean(bisect_left(ranked, one) + bisect_right(ranked, one) for one in members) / 2
    return 1 - below / len(ranked)


def aucs(members: Sequence[ByAttack], others: Sequence[ByAttack]) -> ByAttack:
    return {a: auc([one[a] for one in members], [one[a] for one in others]) for a in ATTACKS}


def auc_against(
    model: Model, members: Sequence[Case], non_members: Sequence[Case], progress: Progress
) -> ByAttack:
    posed = [pose(model, case) for case in (*members, *non_members)]
    with progress.task("Scoring members and non-members"):
        pairs = zip(posed, read(model, [one.request.row for one in posed]), strict=True)
    found = [surprise([*reading.nll.values()], one.reference) for one, reading in pairs]
    return aucs(found[: len(members)], found[len(members) :])
