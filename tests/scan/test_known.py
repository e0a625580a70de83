"""The one matcher of known values, and that its callers agree."""

import base64
import string
from random import Random

import pytest

from codeeraser import api
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.known.fingerprints import Fingerprints
from codeeraser.scan.known.matcher import Extent, Matcher
from codeeraser.scan.known.weak import is_weak
from codeeraser.scan.requested.values import read_request
from tests.scan.fakes import ALNUM, Fakes, write
from tests.scan.spelling import SPELLINGS, in_base64

NOISE = ["\n", " é😀 ", " 100% ", " a &amp; b ", " \\n ", ' \\" ', " aGVsbG8gd29ybGQ= ", " x "]


def found(values, text):
    return [text[c.start : c.end] for c in Matcher(map(SecretText, values)).find(text)]


def covered(value, text):
    """From the start of the first copy to the end of the last."""
    copies = Matcher([SecretText(value)]).find(text)
    return copies and (min(c.start for c in copies), max(c.end for c in copies))


def with_symbols(f):
    return f"{f.password(6)}{f.chars(3, string.punctuation + ' ')}{f.password(6)}"


@pytest.mark.parametrize("stored", [name for name in SPELLINGS if name != "web form"])
def test_a_value_stored_in_any_spelling_is_found_in_every_other(stored):
    f = Fakes()
    for written in [*SPELLINGS] * 20:
        value, before, after = with_symbols(f), *("".join(f.random.sample(NOISE, 3)) for _ in "ab")
        copy = SPELLINGS[written](value)
        span = covered(SPELLINGS[stored](value), before + copy + after)
        assert span == (len(before), len(before + copy)), written


def test_spellings_may_lie_inside_one_another():
    f, names = Fakes(), [name for name in SPELLINGS if name != "web form"]
    for _ in range(1000):
        copy = value = with_symbols(f)
        for name in (layers := f.random.choices(names, k=3)):
            copy = SPELLINGS[name](copy)
        assert covered(value, f"a\n({copy}) b") == (3, 3 + len(copy)), layers


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_value_outside_ascii_has_its_spellings_too(name):
    value = f"ü€{Fakes().password(8)}😀"
    assert found([value], f"see {SPELLINGS[name](value)} now")
    assert found([SPELLINGS[name](value)], f"see {value} now") == [value]


def test_base64_that_holds_more_than_the_value_is_taken_whole():
    value = Fakes().password()
    for user in "bo", "bob", "bert", "# " * 25:
        blob = base64.encodebytes(f"{user}:{value}".encode()).decode().strip()
        assert found([value], f'"Basic {blob}"') == [blob]
    assert found([in_base64(f"bob:{value}")], f"bob has {value}.") == [value]


@pytest.mark.parametrize("length", [8, 9, 12, 16, 40])
def test_one_wrong_missing_or_added_character_does_not_hide_a_random_value(length):
    f = Fakes()
    for _ in range(20):
        value = f.password(length)
        for at in range(length):
            head, other = value[:at], f.chars(1, ALNUM.replace(value[at], ""))
            for copy in (head + other + value[at + 1 :], head + value[at + 1 :]):
                assert found([value], f'x = "{copy}"')[:1] == [copy]
            assert (
                found([value], f"\\n{head}{other}{value[at:]}\\n")[0] in head + other + value[at:]
            )


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("81.2.69.142", "81.2.69.143 181.2.69.142"),
        ("ann.lee84@harborcedar.io", "ann.lee85@harborcedar.io"),
        ("elasticsearch1", "import elasticsearch"),
        ("production_db_1", "production_db_2"),
        ("admin123", "admin12 admin124"),
    ],
)
def test_another_address_or_name_is_no_near_copy(value, text):
    assert found([value], text) == []


@pytest.mark.parametrize(
    "word", ["postgres", "elasticsearch", "sqlserver", "keycloak-admin", "482913"]
)
def test_a_weak_value_counts_only_where_it_stands_as_a_credential(word):
    ordinary = [
        *("from § import client", 'sql.Open("§", dsn)', "depends_on:\n  - §\n", "image: §:16"),
        *("§://app@db/§", 'connect(password=pw, dbname="§")', "mkdir -p §", "key: §"),
        *('login("§", password)', "password = §.secret()", "Set the password of § first."),
    ]
    credentials = [
        *("DB_PASSWORD=§", '{\\"pwd\\": \\"§\\"}', "db://app:§@host", "mysql -uroot -p§"),
        *('getenv("DB_PASSWORD", "§")', 'auth=("elastic", "§")', "curl -u elastic:§ host"),
        *("<password>§</password>", "run --password § now", "CREATE USER a PASSWORD '§';"),
        *("The password for the staging db is §.", "What is the password?\n§", 'token: str = "§"'),
    ]
    texts = {template: template.replace("§", word) for template in ordinary + credentials}
    assert [template for template, text in texts.items() if found([word], text)] == credentials
    assert all(Copies([SecretText(word)]).find(text) for text in texts.values())


def test_values_that_are_added_one_by_one_are_all_found():
    f, matcher = Fakes(), Matcher()
    values = [SecretText(f.password()) for _ in range(50)]
    text = " ".join(value.reveal() for value in values)
    for count, value in enumerate(values, 1):
        matcher.add([value])
        copies = [(copy.value, copy.extent) for copy in matcher.find(text)]
        assert copies == [(own, Extent.WHOLE) for own in values[:count]]


def test_the_quick_search_rules_out_no_copy():
    rng, alphabet, count = Random(0), "ab.*\\\0é😀\n (", 0

    def draw(fewest, most):
        return "".join(rng.choices(alphabet, k=rng.randint(fewest, most)))

    for _ in range(40):
        values = [draw(3, 40) for _ in range(4)]
        plain, bulk = (Matcher(map(SecretText, values), bulk=on) for on in (False, True))
        for _ in range(10):
            text = draw(0, 20) + rng.choice([*values, "", ""]) + draw(0, 20)
            assert bulk.every_copy(text) == plain.every_copy(text)
            count += len(plain.every_copy(text))
    assert count > 200


def test_scrub_replaces_copies_in_other_spellings_and_leaves_a_weak_values_namesakes(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    f = Fakes()
    first, second, third = (f"{f.password(6)}{symbol}{f.password(6)}" for symbol in "@&!")
    notes = "Try {}, {} or {}.\n"
    code = 'from elasticsearch import Client\nClient(basic_auth=("elastic", "{}"))\n'
    files = {
        "a.py": f'URL = "postgres://app:{SPELLINGS["percent"](first)}@db/x"\n',
        "a.xml": f"<password>{SPELLINGS['XML'](second)}</password>\n",
        "a.env": f"ELASTIC_PASSWORD=elasticsearch\nDB_PASSWORD={third}\n",
        "notes.md": notes.format(first, second, "Z" + third[1:]),
        "b.py": code.format("elasticsearch"),
    }
    write(tmp_path / "source", files)
    api.scrub("source", out="copy")
    made = {name: (tmp_path / "copy" / name).read_text() for name in files}
    assert made["notes.md"].count("REDACTED_") == 3
    assert made["b.py"] == code.format("REDACTED_PASSWORD")


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_request_to_forget_finds_each_spelling(name):
    value = "Rene O'Dea & Daughters"
    request, copy = read_request(value.encode()), SPELLINGS[name](value)
    (finding,) = Scanner([{"request": request}]).scan_text(f"({copy})", "a.txt").findings
    assert finding.value.reveal() == copy and request.values[0].is_in(finding.value)


@pytest.mark.parametrize("alphabet", [string.ascii_lowercase, "abcdefgh12", ALNUM])
def test_a_random_password_that_reads_as_a_word_is_found_in_a_sentence(alphabet):
    f = Fakes()
    values = [value for _ in range(3000) if is_weak(value := f.chars(8, alphabet))]
    assert values
    for value in values[:50]:
        for copy in value, f"{value[:3]}q{value[4:]}":
            for template in "try § now", 'x = "§"', "§", "It was §.":
                assert found([value], template.replace("§", copy)) == [copy]


def test_a_rare_name_is_left_where_it_stands_as_a_name_and_a_known_program_anywhere():
    names = "from § import a\nimport §\nimage: §\nDB_USER=§\n/srv/§\n§.conf\nnew_§\n§://a\n"
    assert found(["nautobot"], names.replace("§", "nautobot")) == []
    for name in "zabbix", "traefik", "RabbitMQ", "phpmyadmin", "nextcloud", "my_db", "20240115":
        assert found([name], f"try {name} now") == []
    assert found(["48291377"], "try 48291377 now, not 0.48291377") == ["48291377"]


@pytest.mark.parametrize(
    "spellings",
    [
        ["+44 20 7946 0958", "442079460958", "02079460958", "020 7946 0958", "020-7946-0958"],
        ["(415) 867-5391", "4158675391", "14158675391", "415.867.5391", "415 867 5391"],
        ["+33 6 41 52 63 74", "0641526374", "06 41 52 63 74", "0033641526374"],
        ["4158675391", "(415) 867-5391", "415-867-5391"],
        ["536-90-4399", "536904399"],
        ["4539 1488 0343 6467", "4539148803436467", "4539-1488-0343-6467"],
        ["DE89 3704 0044 0532 0130 00", "DE89370400440532013000"],
    ],
)
def test_a_number_is_found_however_its_digits_are_grouped(spellings):
    for copy in spellings:
        assert covered(spellings[0], f"é so {copy} it is") == (5, 5 + len(copy)), copy
    assert not found(spellings[:1], f"7{spellings[1]}7".replace(" ", "") * spellings[1].isdigit())


@pytest.mark.parametrize("value", ["kq7vz2", "vorlanik"])
def test_a_value_is_found_between_chinese_characters(value):
    text, key = f"试试{value}吧", Key(b"one")
    lost = Fingerprints({key.fingerprint(SecretText(value)): "password"}, key)
    assert found([value], text) == [text[c.start : c.end] for c in lost.find(text, 0)] == [value]


def test_an_address_is_no_grouped_number():
    assert found(["181.221.169.142"], "181221169142") == []


@pytest.mark.parametrize("moved", [False, True], ids=["own key", "moved to a new key"])
def test_a_fingerprint_alone_finds_near_copies(moved):
    f, key = Fakes(), Key(b"one")
    values = [f.password(8), f.chars(8, "bkqrtxz"), f.hex(32), f.github(), f.dashed_words()]
    values += [f"{f.password(5)}%!{f.password(5)}"]
    names = [key.fingerprint(SecretText(value)) for value in values]
    if moved:
        names = [Key(b"two").carry(name) for name in names]
        key = Key(b"two").following(key, frozenset(names))
    lost = Fingerprints(dict.fromkeys(names, "password"), key)
    for value in values:
        head, tail = value[: (at := f.random.randrange(5, len(value) - 1))], value[at + 1 :]
        for copy in f"{head}w{tail}", head + tail, f"{head}w{value[at:]}":
            copies = [*lost.find(f'é = "{copy}";', 0)]
            assert (5, 5 + len(copy), SecretText(value)) in [own[:3] for own in copies]
        assert not [*lost.find(f"see {head[:-1]}WW{tail} now", 0)]
