"""Secrets that were erased from earlier weights, and that new weights have learned again."""

from codeeraser.jobs.erase_options import Erased
from codeeraser.jobs.run import Run
from codeeraser.results import Relearned

# Of a usual fine-tune on code.
_EPOCHS, _BYTES_PER_TOKEN = 3, 3.5


def relearned(run: Run, done: Erased) -> Relearned | None:
    """Only on the night that finds them."""
    plan, earlier, known = done.plan, set[str](), set[str]()
    for release in run.store.releases() if done.probed else ():
        if release.erasure.model_id.weights != plan.model_id.weights:
            earlier |= release.erasure.covered
        elif release.number not in done.released:
            known |= release.erasure.covered
    if not (back := plan.memorized & earlier - known):
        return None
    from codeeraser.jobs.duration import tokens_to_erase

    size = run.found.coverage.size if plan.reference and run.found.coverage else None
    to_retrain = size and round(_EPOCHS * size / _BYTES_PER_TOKEN)
    return Relearned(len(back), round(tokens_to_erase(len(plan.covered | back))), to_retrain)
