"""What is told of a job's result."""

from types import SimpleNamespace as Record

from codeeraser.core.verdict import Status
from codeeraser_lsp.commands import Command
from codeeraser_lsp.outcomes import verified


def after_a_passed_gate(status):
    place = Record(path="db.py", line=4)
    secret = Record(fingerprint="f", status=status, places=[place], where="db.py:4")
    result = Record(
        gate=Record(passed=True, utility=Record(damage=0.0)),
        secrets=[secret],
        left=["f"] if status is Status.MEMORIZED else [],
        findings=[],
        missing=[],
        skipped=[],
        memorized_elsewhere=0,
    )
    return verified(result, Record(number=2))


def test_a_secret_that_failed_an_earlier_check_is_not_erased_by_passing_the_gate():
    reply = after_a_passed_gate(Status.MEMORIZED)
    assert (
        reply.message.startswith("Release 2 leaves memorized")
        and "erased: db.py:4" in reply.message
    )
    assert (reply.kind, reply.steps) == ("unmet", (Command.ERASE,))
    assert after_a_passed_gate(Status.ERASED).steps == (Command.SERVE, Command.REPORT)
