"""Wherever a reply is cut, into events or into bytes, the client's text is the whole reply's."""

import json
from itertools import pairwise
from random import Random

import pytest

from tests.cli.running import leaks
from tests.guard.filter import Filter
from tests.guard.wire import APIS, TOOL_CALL
from tests.scan.fakes import Fakes, armour
from tests.scan.places import PLACES, QUIET

pytestmark = pytest.mark.slow

ORDINARY = (
    "naïve = 'é€😀'",
    "密码是",
    "\r\n",
    "\n",
    " ",
    "\t",
    "f(x)",
    "\\",
    '"',
    "data: [DONE]\n\n",
)


def sample(seed):
    """Known secrets, a text that holds them among others, and the values that must not pass."""
    f, rng = Fakes(seed), Random(seed)
    known = [f.password(), f"{f.chars(5)} ü€{f.chars(5)}!😀{f.chars(4)}", f.dashed_words()]
    token, password = f.github(), f.password()
    secret = [
        *(f" {value} " for value in known),
        f" {known[0][:14]} ",
        f" {token} ",
        f'\npassword = "{password}"\n',
        "\n".join(["", armour("BEGIN"), *f.key_lines()[-3:], armour("END"), ""]),
        rng.choice(PLACES + QUIET)[1].replace("§", f.password()).replace("¤", f.hex(40)),
    ]
    parts = rng.sample(secret, 2) + rng.choices(ORDINARY, k=4)
    rng.shuffle(parts)
    return known, "".join(parts), [*known, token, password]


def cut(text, places):
    return [text[start:end] for start, end in pairwise([0, *sorted(places), len(text)])]


def at_random(text, rng):
    return cut(text, rng.choices(range(len(text) + 1), k=rng.randint(1, len(text) // 2 + 1)))


def assert_every_cut_agrees(guard, text, rng):
    """A cut between bytes only bears on the framing, so the start of the text will do for it."""
    api, expected, start = guard.api, guard.whole(text), text[:32]
    data = b"".join(api.events(cut(start, [len(start) // 3]), rng.choice([b"\n", b"\r\n"])))
    seen = {guard.streamed(cut(data, [at])) for at in range(len(data) + 1)}
    assert seen == {guard.whole(start)}
    for at in range(len(text) + 1):
        assert guard.streamed(api.events(cut(text, [at]))) == expected, at
    singly = b"".join(api.events([*text, ""]))
    assert guard.streamed(cut(singly, range(len(singly)))) == expected
    return expected


@pytest.mark.parametrize(("seed", "name"), [*enumerate(APIS)])
def test_a_cut_at_every_byte_and_between_any_two_characters(seed, name):
    known, text, values = sample(seed)
    guard = Filter(*known, api=APIS[name])
    seen = assert_every_cut_agrees(guard, f"é😀 {known[1]} {text}", Random(seed))
    assert seen.startswith("é😀 REDACTED ")
    assert not leaks(values, [seen])


@pytest.mark.parametrize("escaped", [True, False])
def test_a_cut_anywhere_in_a_tool_calls_arguments(escaped):
    known, _, _ = sample(0)
    text = json.dumps({"path": "é😀", "text": f'a\n"{known[1]}"\\'}, ensure_ascii=escaped)
    seen = assert_every_cut_agrees(Filter(*known, api=TOOL_CALL), text, Random(0))
    assert json.loads(seen) == {"path": "é😀", "text": 'a\n"REDACTED"\\'}


def test_many_cuts_at_once_in_many_texts():
    for seed in range(300):
        rng = Random(seed)
        known, text, values = sample(seed)
        guard = Filter(*known, api=rng.choice([*APIS.values(), TOOL_CALL]))
        if guard.api is TOOL_CALL:
            text = json.dumps({"text": text}, ensure_ascii=rng.random() < 0.5)
        # The prompt and the reply may each end anywhere, within a secret too.
        whole = seed % 2
        prompt, text, _ = ("", text, "") if whole else cut(text, rng.sample(range(len(text)), 2))
        data = b"".join(guard.api.events(at_random(text, rng)))
        seen = guard.streamed(at_random(data, rng), prompt)
        assert seen == guard.whole(text, prompt), seed
        assert not (whole and leaks(values, [seen])), seed
