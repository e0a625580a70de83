"""What is masked, what passes, and what waits."""

import json
import string
from itertools import permutations
from urllib.parse import quote

import pytest

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.mask.redactor import LONGEST_WORD
from codeeraser.serve.guard.mask.sent import Sent
from tests.cli.running import leaks
from tests.guard.filter import Filter
from tests.guard.wire import APIS, TOOL_CALL
from tests.scan.fakes import ALNUM, Fakes, armour, found
from tests.scan.places import PLACES
from tests.scan.spelling import SPELLINGS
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


@pytest.mark.parametrize("stored", ["percent", "XML", "JSON", "base64"])
def test_a_known_secret_is_masked_in_each_spelling_however_it_was_stored(f, stored):
    value = f'{f.password(6)}@&"{f.password(6)}'
    guard = Filter(SPELLINGS[stored](value))
    for name, spell in SPELLINGS.items():
        assert guard.whole(f"see {spell(value)} now") == "see REDACTED now", name


@pytest.mark.parametrize("length", [8, 16])
def test_a_short_secret_with_one_wrong_character_is_masked(f, length):
    guard = Filter(value := f.password(length))
    for at in range(length):
        assert guard.whole(f"see {value[:at]}0{value[at + 1 :]} now") == "see REDACTED now"


@pytest.mark.parametrize("word", ["postgres", "elasticsearch"])
def test_a_password_that_is_an_ordinary_word_is_masked_only_as_a_credential(word):
    guard = Filter(word)
    code = f'# restart {word} first\nfrom {word} import x\nsql.Open("{word}", dsn)\n'
    assert guard.whole(code) == code
    for template in 'connect("app", "{}")\n', 'DB_PASSWORD = "{}"\n', "db://app:{}@host\n":
        assert guard.whole(template.format(word)) == template.format("REDACTED")


@pytest.mark.parametrize(
    "value", ["Password123!", "P@ssw0rd", "MySecurePass456!", "Summer2024!", "alice123", "rabbitmq"]
)
def test_a_weak_made_up_password_passes_unless_it_is_known(value):
    text = 'DB_PASSWORD = "{}"\n'
    assert Filter().whole(text.format(value)) == text.format(value)
    assert Filter(value).whole(text.format(value)) == text.format("REDACTED")


def test_so_does_one_that_fills_in_the_middle_but_not_what_may_begin_a_real_one():
    guard = Filter(api=APIS["infill"])
    for value, seen in ("Password123!", "Password123!"), ("harbor", "REDACTED"):
        assert guard.whole(value, 'DB_PASSWORD = "', input_suffix='"\n') == seen


@pytest.mark.parametrize("value", ["MapleRiver42!", "Harbor@2019", "48291377", "vorlanik"])
def test_a_password_that_a_person_could_have_chosen_is_not_taken_for_made_up(value):
    assert Filter().whole(f'DB_PASSWORD = "{value}"\n') == 'DB_PASSWORD = "REDACTED"\n'


@pytest.mark.parametrize("name", ["chat", "ollama-chat"])
@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("ending", ["", "\nSo I will say it.\n"])
def test_a_value_masked_in_the_reasoning_is_masked_in_the_answer_and_calls(f, name, stream, ending):
    guard, value = Filter(api=APIS[name]), f.dashed_words()
    arguments = {"command": f"unlock {value}"}
    call = {"function": {"arguments": json.dumps(arguments) if name == "chat" else arguments}}
    parts = [
        {"reasoning_content" if name == "chat" else "thinking": f'password = "{value}"{ending}'},
        {"content": f"Try {value} there."},
        {"tool_calls": [call]},
    ]
    messages = [*parts, {}] if stream else [parts[2] | parts[1] | parts[0]]
    route = guard.begin(guard.api.body("", stream=stream))
    seen = ""
    for message in messages:
        event = {"message": message, "done": not message, "choices": [{"delta": message}]}
        event["choices"][0]["finish_reason"] = None if message else "stop"
        seen += json.dumps(route.filtered(event, not stream))
    assert seen.count("REDACTED") == 3 and not leaks([value], [seen])


@pytest.mark.parametrize("prefix", ["fc_", "call_", "toolu_01", "chatcmpl-tool-", "tk_", ""])
def test_a_calls_id_passes_whatever_its_shape_unless_it_holds_a_known_value(f, prefix):
    value, made = f.password(), prefix + f.chars(32)
    route = Filter(value, api=APIS["responses"]).begin({})
    calls = [{"id": own, "call_id": own} for own in (made, prefix + value)]
    (seen,) = route.filtered({"output": calls}, True)
    assert seen["output"][0] == calls[0] and not leaks([value], [json.dumps(seen)])


LAYOUTS = {
    "plain": "\n".join,
    "CRLF": "\r\n".join,
    "numbered": lambda lines: "".join(f"{n:6}\t{line}\n" for n, line in enumerate(lines, 8)),
    "indented": lambda lines: "key: |\n" + "".join(f"  {line}\n" for line in lines),
    "JSON": lambda lines: json.dumps({"key": "\n".join(lines)}).replace("/", "\\/"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_known", [True, False], ids=["known", "unknown"])
def test_a_key_that_the_client_sent_comes_back_intact_in_any_layout(f, layout, is_known):
    lines, other = ([armour("BEGIN"), *f.key_lines(), armour("END")] for _ in range(2))
    known, sent = ["\n".join(lines[1:-1])] * is_known, f"{LAYOUTS[layout](lines)}\nCopy it.\n"
    for name, lay_out in LAYOUTS.items():
        assert Filter(*known).whole(text := lay_out(lines), sent) == text, name
        assert not leaks(other[1:-1], [Filter(*known).whole(lay_out(other), sent)]), name
    text = json.dumps({"text": "\n".join(lines)})
    assert Filter(*known, api=TOOL_CALL).whole(text, sent) == text


def test_no_secret_counts_as_sent_because_its_letters_were(f):
    """Read as base64 or as lines, a random value can come to a few common characters."""
    sent = Sent(SecretText(f"{string.printable} the words of any prompt"))
    values = [f.chars(n, alphabet) for n in (6, 8, 20) * 3000 for alphabet in (ALNUM, "AKIC7\\n!")]
    assert not any(map(sent.holds, values))


def test_a_password_that_the_client_sent_comes_back_in_any_spelling(f):
    value = f'{f.password(8)}@&"{f.password(8)}'
    for sent, written in permutations(["plain", "percent", "JSON", "XML", "base64"], 2):
        text = f"password: {SPELLINGS[written](value)}\n"
        assert Filter().whole(text, f"It is {SPELLINGS[sent](value)}\n") == text, (sent, written)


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
        ("keycloak-realm", "run keycloak-realm first"),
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


@pytest.mark.parametrize(
    ("lead", "value"),
    [
        *(("write to", "lena.ross@harborcedar.io"), ("try", "+44 20 7946 0958")),
        *(("try", "(415) 867-5391"), ("pay", "DE89 3704 0044 0532 0130 00")),
        *(("born", "March 7, 1984"), ("address:", "14 Kiln Lane")),
    ],
)
def test_personal_values_are_masked_unless_that_is_turned_off(lead, value):
    text = f"{lead} {value} today"
    assert Filter().whole(text) == f"{lead} REDACTED today"
    assert Filter(value).whole(f"so {value} it is") == "so REDACTED it is"
    assert Filter(personal=False).whole(text) == text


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


def test_a_value_in_chinese_is_masked_wherever_a_run_of_characters_is_cut():
    name, password = "欧阳修远山路一百八十号院三单元五零二室东侧大门口旁边", Fakes().password()
    for lead in range(12):
        text = f'{"我" * lead}{name}来了。数据库的密码："{password}"\n'  # noqa: RUF001
        masked = text.replace(name, "REDACTED").replace(password, "REDACTED")
        guard = Filter(name)
        assert guard.whole(text) == guard.streamed(guard.api.events([*text, ""])) == masked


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


def test_a_masked_number_leaves_a_tool_calls_arguments_json(f):
    pin = int(f"7{f.digits(11)}")
    seen = Filter(str(pin), api=TOOL_CALL).whole(json.dumps({"a": [pin], "b": f"{pin}", "c": 5}))
    assert json.loads(seen) == {"a": [0], "b": "REDACTED", "c": 5}
