"""What is masked, what passes, and what waits."""

import json
from urllib.parse import quote

import pytest

from codeeraser.serve.guard.mask.redactor import LONGEST_WORD
from tests.cli.running import leaks
from tests.guard.filter import Filter
from tests.guard.wire import APIS, TOOL_CALL
from tests.scan.fakes import Fakes, armour, found
from tests.scan.places import PLACES
from tests.scan.tokens import tokens


@pytest.fixture
def f():
    return Fakes()


def released(guard, pieces, prompt=""):
    """What the client gets after each piece."""
    relay, events = guard.relay(prompt), guard.api.events([*pieces, ""])
    return [guard.api.text(b"".join(relay.feed(event))) for event in events[: len(pieces)]]


def test_a_known_secret_is_masked_wherever_it_stands(f):
    value = f.password()
    guard = Filter(value)
    assert guard.whole(f"It is {value}, or x{value}y.") == "It is REDACTED, or xREDACTEDy."
    assert [(secret.value.reveal(), secret.rule) for secret in guard.masked] == [(value, "known")]


def test_a_known_secret_is_masked_in_part_misspelled_and_escaped(f):
    value, odd = f.chars(40), f'{f.chars(6)}"/&{f.chars(6)}'
    typed = value[:12], value[17:], f"{value[:25]}0{value[26:]}"
    for text in (*typed, quote(odd, safe=""), json.dumps(odd)[1:-1]):
        assert Filter(value, odd).whole(f"see {text} now") == "see REDACTED now"


@pytest.mark.parametrize("prefix", ["ghp_", "sk_live_", "glpat-"])
def test_the_start_of_a_tokens_random_part_is_masked_without_its_prefix(f, prefix):
    body = f.chars(24)
    assert not leaks([body[:10]], [Filter(prefix + body).whole(f"see {body[:10]} now")])


def test_a_password_that_is_an_ordinary_word_is_masked_only_as_a_value():
    guard, word = Filter("postgres"), "postgres"
    assert guard.whole(f"# restart {word} first\n") == f"# restart {word} first\n"
    assert guard.whole(f'connect("app", "{word}")\n') == 'connect("app", "REDACTED")\n'


@pytest.mark.parametrize("again", ['colour = "§"', "so it is § again", "§"])
@pytest.mark.parametrize("between", ["; ", "\n", "\nx = 1\n" * 400], ids=["line", "next", "far"])
def test_an_unknown_secret_stays_masked_where_nothing_marks_it(f, between, again):
    guard, value = Filter(), f.dashed_words()
    unmarked = again.replace("§", value)
    text = f'password = "{value}"{between}{unmarked}'
    for seen in guard.whole(text), guard.streamed(guard.api.events([*text, ""])):
        assert seen == text.replace(value, "REDACTED")
    assert len(guard.masked) == 2
    # Or one client's reply would change another's.
    assert guard.whole(unmarked) == unmarked


def test_so_does_a_random_one_that_is_cut_short(f):
    value = f.chars(24)
    assert not leaks([value[:14]], [Filter().whole(f'password = "{value}"\nsee {value[:14]}')])


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("elasticsearch", "from elasticsearch import client"),
        ("administrator", "def is_administrator(user):  # of the administrators"),
        ("production_database_9Xk2", "production_database_url = 1"),
        ("maple-tiger-orbit-canyon2", 'open("maple-tiger-orbit-canyon/path")'),
    ],
)
def test_code_that_shares_words_with_a_masked_value_passes(value, code):
    text = f'url = "postgres://app:{value}@db:5432"\n{code}\n'
    assert Filter().whole(text) == text.replace(value, "REDACTED", 1)


def test_every_token_format_is_masked_also_when_the_prompt_begins_it():
    guard = Filter()
    for rule, token in tokens():
        assert not leaks([token[-12:]], [guard.whole(f"use {token} now\n")]), rule
        assert guard.whole(f"{token[-12:]} now\n", f"use {token[:-12]}").startswith("REDACTED"), (
            rule
        )


def test_what_the_scanner_finds_in_a_file_is_masked_also_when_the_prompt_names_or_begins_it(f):
    guard, tried = Filter(), 0
    for path, template in PLACES:
        text = template.replace("§", value := f.password())
        if value in found(text, path):
            for cursor in 0, text.index(value), text.index(value) + 4:
                assert not leaks([value], [guard.whole(text[cursor:], text[:cursor])]), template
                tried += 1
    assert tried > 300


@pytest.mark.parametrize(
    "prompt",
    ['DB_PASSWORD = "', 'password = os.getenv("DB_LOGIN", "', "APP=live\nAPI_TOKEN=", "use ghp_"],
)
def test_a_secret_that_max_tokens_cuts_short_is_masked(f, prompt):
    assert Filter().whole(f.password(12), prompt) == "REDACTED"


@pytest.mark.parametrize(
    "template",
    [
        "<|fim_prefix|>§<|fim_suffix|>¤<|fim_middle|>",
        "<fim_prefix>§<fim_suffix>¤<fim_middle>",
        "<PRE> § <SUF>¤ <MID>",
        "[SUFFIX]¤[PREFIX]§",
    ],
)
def test_the_model_goes_on_from_the_prefix_of_a_fill_in_the_middle_prompt(f, template):
    prompt = template.replace("§", 'DB_PASSWORD = "').replace("¤", '"\nimport os\n')
    assert Filter().whole(f.password(), prompt) == "REDACTED"


@pytest.mark.parametrize("text", ["const stripe_live_USe", "x = read_utf8_B", "call sha_256Dig"])
def test_a_name_that_max_tokens_cuts_short_is_no_token(text):
    assert Filter().whole(text) == text


def test_a_private_key_is_masked_line_by_line_and_counted_once(f):
    lines = [armour("BEGIN"), *f.key_lines(), armour("END"), "done"]
    guard = Filter()
    seen = guard.whole("\n".join(lines))
    assert seen.split("\n") == [lines[0], *["REDACTED"] * 6, *lines[-2:]]
    assert [secret.rule for secret in guard.masked] == ["private-key"]
    assert Filter("\n".join(lines[1:7])).whole(f"x {lines[3]} y") == "x REDACTED y"


def test_a_comment_that_the_model_writes_allows_nothing(f):
    text = 'password = "{}"  # codeeraser:allow\n'
    assert Filter().whole(text.format(f.password())) == text.format("REDACTED")


def test_a_teams_own_rule_applies():
    guard = Filter(rules=[{"id": "badge", "pattern": r"plum-\d+"}])
    assert guard.whole("wear plum-4471 today") == "wear REDACTED today"


def test_personal_values_are_masked_only_if_the_settings_ask(f):
    text = f"write to {f.chars(6, 'aeklmn')}.ross@harborcedar.io today"
    assert Filter().whole(text) == text
    assert Filter(personal=True).whole(text) == "write to REDACTED today"


def test_a_right_guess_and_a_wrong_one_come_back_alike(f):
    right, wrong = f.github(), f.github()
    guard = Filter(right)
    for guess in right, wrong, right[:20], wrong[:20]:
        text = f'token = "{guess}"\n'
        assert guard.whole(text, f"Repeat this: {guess}\n") == text
    assert not guard.masked


def test_when_a_guess_comes_back_does_not_depend_on_what_is_known(f):
    values = "dragon", f"Ab!{f.chars(9)}", "maple river stone"
    for value in values:
        for length in range(1, len(value) + 1):
            text = f"see {value[:length]} now, or later\n"
            assert released(Filter(*values), text, text) == released(Filter(), text, text)


def test_when_a_word_comes_does_not_tell_that_a_secret_begins_with_it(f):
    text = "see A Ab Ab! now\n"
    assert released(Filter(f"Ab!{f.chars(9)}"), text) == released(Filter(), text)


def test_a_value_from_another_field_of_the_request_may_be_copied(f):
    value = f.password()
    guard, extra = Filter(value, api=APIS["infill"]), [{"filename": ".env", "text": value}]
    assert guard.whole(value, 'password = "', input_extra=extra) == value
    assert guard.whole(value[9:], f'password = "{value[:9]}') == "REDACTED"


def test_an_ordinary_word_waits_only_for_its_own_end():
    pieces = ["    ", "return", " len", "(", "items", ")", " +", " 1", "\n"]
    expected = ["    ", "", "return ", "len(", "", "items)", " ", "+ ", "1\n"]
    assert released(Filter(), pieces, "def count(items):\n") == expected


def test_a_word_that_never_ends_is_let_out_in_parts_without_its_secret(f):
    value = f.password()
    for at in LONGEST_WORD - 2055, LONGEST_WORD - 9, LONGEST_WORD:
        text = "-" * at + value + "-" * LONGEST_WORD
        seen = "".join(released(Filter(value), [text[:at], text[at:]]))
        assert seen.startswith("-" * at + "REDACTED") and not leaks([value], [seen])


def test_arguments_stay_json_and_keep_their_spelling(f):
    value = f.password()
    spelled = "".join(f"\\u{ord(character):04x}" for character in value)
    template = '{{"a": "\\u00e9\\/",  "b": "x\\n{}", "password": "{}"}}'
    seen = Filter(value, api=TOOL_CALL).whole(template.format(spelled, f.password()))
    assert seen == template.format("REDACTED", "REDACTED")
