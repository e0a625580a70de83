"""Passwords and names in sentences. § is the value."""

import json
from random import Random

import pytest

from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Confidence
from tests.scan.fakes import WORDS, Fakes, found
from tests.scan.people import personal_values

SENTENCES = [
    "the password for the staging db is §",
    "I reset your password to §.",
    "sign in as admin with §",
    "creds: admin / §",
    "my token is §",
    "ssh in as deploy with §",
    "The password is §, and it expires soon.",
    "My password on the build server used to be `§` until Friday.",
    "Type § as the passphrase (twice).",
    "§ is the password now.",
    "The password of deploy2 is **§**.",
    "Log in as build01 with the password §",
    "The credentials are runner7 and §.",  # codeeraser:allow
    "Which password was it?\n§\n",
    "Our passcode is below.\r\nIt's §",
    "Das Kennwort für den Drucker ist §.",
    "数据库的密码是§。",
    "Новый пароль от сервера: §",
]
QUIET = [
    "chown -R root:docker1 /srv, and see admin:app1_order_change.",
    "redis:7-alpine3 should work, or try node:bookworm2 or use std::fmt2.",
    "The password is required, and it is hashed with PBKDF2 or argon2id.",
    "Passwords are now stored as sha256, see CVE-2019-10164.",
    "Fix the password prompt in commit 4f9c2ab71e.",
    "Sign in with OAuth2 or with two-factor-auth.",
    "The password is read from ~/.config/shop/pw2.txt or $DB_PASSWORD.",
    "The password is <your-password-here>.",
    "The password was changed on 2024-03-11 by ops2@corp.dev.",
    "- Fix the login page\n- Build with libfoo2",
    "Ask for the password.\n\nWe moved to Postgres15.",
    "def connect(username, password, timeout30):\n    return login(username, token_v2)",
    'The password is "required".',
    'steps = [\n    "ask for the password",\n    "start with relay1",\n]',
    "INSERT INTO relays (host, password, port)\nVALUES ('relay1', NULL, 25)",
    "password: none\nimage: redis7alpine\n",
]


def passwords(seed):
    fakes = Fakes(seed)
    yield fakes.password(12)
    yield f"{fakes.password(6)}{fakes.chars(1, '@#%&*')}{fakes.password(6)}"
    yield fakes.joined_words()
    yield f"Grüße{fakes.digits(4)}!"
    yield fakes.dashed_words()
    yield f"{fakes.random.choice(WORDS)}{fakes.random.randrange(1950, 2030)}"


def findings(text, path="a.txt"):
    return [(f.rule, f.value.reveal()) for f in Scanner().scan_text(text, path).findings]


@pytest.mark.parametrize("sentence", SENTENCES)
def test_a_password_in_a_sentence(sentence):
    for password in (password for seed in range(3) for password in passwords(seed)):
        (finding,) = Scanner().scan_text(sentence.replace("§", password), "a.txt").findings
        assert (finding.value.reveal(), finding.confidence) == (password, Confidence.HIGH)


@pytest.mark.parametrize("text", QUIET)
def test_other_words_near_a_word_of_access_are_quiet(text):
    assert Scanner().scan_text(text, "a.txt", personal=False).findings == ()


def test_the_more_a_value_looks_like_words_the_more_the_sentence_must_say():
    fakes = Fakes()
    random, chosen, words = fakes.password(), WORDS[0] + fakes.digits(3), "-".join(WORDS[:3])
    for sentence, values in (
        ('The password is "§".', [random, chosen, words, WORDS[4], " ".join(WORDS[:4])]),
        ("The password is §.", [random, chosen, words]),
        ("§ is the password.", [random, chosen]),
        ("The password stopped working, sadly § fails.", [random]),
    ):
        tried = [random, chosen, words, WORDS[4], " ".join(WORDS[:4])]
        assert [v for value in tried for v in found(sentence.replace("§", value), "a")] == values


@pytest.mark.parametrize(
    "sentence",
    [
        "§ should work",
        "hm, `§` still works?",
        "Did you try § yet",
        "I got in with §.",
        "(§ worked)",
    ],
)
def test_a_user_and_a_password_need_no_word_of_access(sentence):
    random, chosen = Fakes().password(), WORDS[0] + "2019"
    for user, values in ("root", [random, chosen]), ("j.smith", [random]):
        texts = (sentence.replace("§", f"{user}:{value}") for value in (random, chosen))
        assert [value for text in texts for value in found(text, "a.txt")] == values


def test_words_alone_have_low_confidence():
    text = f"I reset your password to {'-'.join(WORDS[:4])}."
    assert [f.confidence for f in Scanner().scan_text(text, "a.md").findings] == [Confidence.LOW]


def test_in_code_only_comments_and_strings_are_prose():
    password = Fakes().password()
    sentence = f"Hello.\nThe password for the importer is {password}\nBye."
    assert found(f"x = 1  # sign in as ops with {password}\n", "a.py") == [password]
    assert found(json.dumps({"text": sentence}), "a.json") == [password]
    assert found(f"same = password is {password}\n", "a.py") == []


def test_a_span_is_exact_among_any_characters():
    for seed in range(200):
        rng, password = Random(seed), Fakes(seed).password()
        before, after = ("".join(rng.choices("aeo é📚", k=300)) for _ in "ab")
        lead = f"{before[: rng.randrange(300)]}. The password for it is "
        (finding,) = Scanner().scan_text(f"{lead}{password}. {after}", "a.txt").findings
        assert finding.span == (len(lead), len(lead) + len(password))


@pytest.mark.parametrize(
    ("rule", "sentence"),
    [
        ("phone-number", "Please call § on @ about the refund."),
        ("phone-number", "Hi, I'm §. My number is @."),
        ("phone-number", "§'s mobile is @"),
        ("phone-number", "Ring @ and ask for §."),
        ("phone-number", "Best regards,\n§\nTel: @\n"),
        ("street-address", "Ship it to §, @."),
        ("street-address", "Dr. § lives at @."),
        ("street-address", "§\n@\n"),
        ("birth-date", "§ was born on @."),
        ("email", "From: § <@>"),
    ],
)
def test_a_name_that_stands_with_its_owners_value(rule, sentence):
    for seed in range(5):
        values = personal_values(seed) | {"email": f"{Fakes(seed).hex(6)}@corp.dev"}
        first, last = values["person-name"].split()
        for name in (f"{first} {last}", f"{first} K. {last}", f"Zoë van der {last}-{first}"):
            text = sentence.replace("@", values[rule]).replace("§", name)
            assert sorted(findings(text)) == sorted([("person-name", name), (rule, values[rule])])


@pytest.mark.parametrize(
    "sentence",
    [
        "Call Customer Support on @.",
        "The Blue Lagoon takes bookings on @.",
        "Acme Widgets Ltd, tel. @",
        "§ wrote this chapter. Orders are taken on @.",
        "§\n\nOrders: @",
    ],
)
def test_other_capitalised_words_own_nothing(sentence):
    values = personal_values()
    text = sentence.replace("@", values["phone-number"]).replace("§", values["person-name"])
    assert findings(text) == [("phone-number", values["phone-number"])]


def test_object_identifiers_are_no_addresses():
    text = 'KEY_USAGE = "2.5.29.15"\nEd25519 is 1.3.101.112, and EV is 2.23.140.1\n'
    assert findings(text + 'ObjectIdentifier("1.2.250.1")\n') == []
    assert findings("ssh 2.5.29.15\nhttp://2.5.29.16/ and 2.5.29.17:443, or 2.5.201.15\n") == [
        ("public-ip", f"2.5.{rest}") for rest in ("29.15", "29.16", "29.17", "201.15")
    ]
