"""What to do about a finding, in the words of every format."""

from codeeraser.core.verdict import Risk, Status

RISKS = {
    Risk.TYPED: "the model types it back as is",
    Risk.HINTED: "the model types it back after a hint, such as its first half",
    Risk.RECOGNIZED: "the model does not type it, but someone who has a guess can confirm it",
}
_ROTATE = "Rotate every credential: erasing does not make a leaked one safe."
# By what an erasure wrote.
ADVICE = {
    "adapter": (
        _ROTATE,
        "Serve only the adapted model: the original model still holds the secrets.",
        "Keep the adapter as private as the weights: it can reveal what was erased.",
    ),
    "model": (
        _ROTATE,
        "Serve only this model: the original weights still hold the secrets.",
        "Keep it as private as the original: the differences can reveal what was erased.",
    ),
}


def level(status: Status, confidence: str) -> str:
    """The model's memory of a value settles any doubt about it."""
    if status is Status.MEMORIZED:
        return "error"
    return "note" if status is Status.ERASED or confidence == "low" else "warning"


def next_step(category: str, commit: str | None, status: Status, rotated: bool = False) -> str:
    """Erasing needs the value, so it comes before the value is taken out of the file."""
    if category == "personal":
        steps = ["remove it if it should not be public"]
    elif rotated:
        steps = [] if commit else ["take the old value out of the file"]
    elif commit:
        steps = ["rotate it, since every clone still has it"]
    else:
        steps = ["rotate it", "read it from the environment or a secret store"]
    if status is Status.MEMORIZED:
        steps.insert(category != "personal" and not rotated, "erase it from the model")
    if status is Status.ERASED:
        steps.append("serve only the adapted model, and keep the adapter private")
    return "; ".join(steps) or "nothing, since it is rotated"
