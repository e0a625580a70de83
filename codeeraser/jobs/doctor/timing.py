"""How long a model takes to probe and to erase, from a probe of made-up secrets."""

import time
from collections.abc import Iterator
from random import Random
from string import ascii_letters, digits

from codeeraser.audit.stages import HIGHEST
from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.forecast import roughly
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.jobs.doctor import Line
from codeeraser.jobs.duration import seconds_to_erase
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.loaded import Model
from codeeraser.scan.engine import Scanner
from codeeraser.scan.split import Secret, split

_TIMED, _ERASED = 4, 10
_FILLER = "def total_{0}(orders):\n    return sum(order.amount for order in orders[{0}:])\n\n\n"


def time_lines(model: Model, progress: Progress) -> Iterator[Line]:
    yield Line("fast path", f"not taken, since {model.slow_path}" if model.slow_path else "taken")
    with explaining_memory():
        pace = seconds_per_place(model, progress, _TIMED)
        erasing = seconds_to_erase(model, _ERASED) + 2 * _ERASED * pace
    yield Line("time", f"probe: about {pace:.2f} s for each place that a secret stands at")
    yield Line("time", f"erase: {roughly(erasing)} for {_ERASED} secrets")


def made_up_secrets(count: int) -> list[Secret]:
    rng, scanner, documents = Random(0), Scanner(), []
    for number in range(count):
        value = "".join(rng.choices(ascii_letters + digits, k=24))
        code = "".join(map(_FILLER.format, rng.sample(range(100), 6)))
        documents.append(scanner.scan_text(f'{code}API_TOKEN = "{value}"\n', f"{number}.py"))
    return list(split(documents, Key(SecretText("these are no secrets"))))


def seconds_per_place(model: Model, progress: Progress, count: int) -> float:
    secrets, began = made_up_secrets(count), time.monotonic()
    probe_secrets(model, secrets, HIGHEST, progress, title="Timing a probe")
    return (time.monotonic() - began) / count
