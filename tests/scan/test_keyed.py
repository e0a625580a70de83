from base64 import b64encode

import pytest

from tests.scan.fakes import ALNUM, Fakes, found
from tests.scan.places import PLACES, QUIET


@pytest.mark.parametrize(("path", "template"), PLACES)
def test_each_kind_of_value_is_found_exactly_in_each_place(path, template):
    fakes = Fakes(template)
    for secret in (fakes.password(), fakes.hex(32), fakes.dashed_words(), fakes.joined_words()):
        assert found(template.replace("§", secret), path) == [secret]


@pytest.mark.parametrize(("path", "template"), QUIET)
def test_what_is_not_a_secret_stays_quiet(path, template):
    fakes = Fakes(template)
    assert found(template.replace("§", fakes.chars(43)).replace("¤", fakes.hex(40)), path) == []


@pytest.mark.parametrize(
    "words",
    [
        ("sword", "fish"),
        ("hunter", "2"),
        ("Summer", "2031!"),
        ("P@ss", "w0rd#77"),
        ("$uper", "S3cret"),
        ("correct-horse", "-battery-staple"),
        ("velvet otter ", "plays chess"),
        ("größe", "Tür42!"),
        ("СекретныйПароль", "831"),
        ("Exchange-Meridian", "-7Qx4471z"),
        ("Change-Meadow", "-4471z"),
        ("4815", "1623"),
    ],
)
@pytest.mark.parametrize(
    ("path", "template"), [("a.py", "password = '§'"), ("a.yml", "db_pass: §")]
)
def test_passwords_that_people_choose(words, path, template):
    secret = "".join(words)
    assert found(template.replace("§", secret), path) == [secret]


@pytest.mark.parametrize(
    ("path", "template", "symbols"),
    [
        ("a.py", 'password = "§"', "!#$%&()*+,-./:;<=>?@[]^_{|}~"),
        ("a.sh", "export DB_PASSWORD='§'", "!#$%&()*+,-./:;<=>?@[]^_{|}~"),
        (".env", "DB_PASSWORD=§", "!@#$%^&*-_+"),
        ("a.yaml", "api_key: §", "-_+/"),
        ("a.js", 'const url = "amqp://app:§@queue/jobs"', "!$%^&*-_+"),
    ],
)
def test_generated_passwords_are_almost_never_taken_for_something_else(path, template, symbols):
    fakes = Fakes(template)
    secrets = [fakes.chars(fakes.random.randrange(16, 33), ALNUM + symbols) for _ in range(1000)]
    missed = [s for s in secrets if found(template.replace("§", s), path) != [s]]
    assert len(missed) <= 10, missed


@pytest.mark.parametrize("symbol", "!$&;(")
def test_an_escaped_symbol_does_not_end_a_shell_word(symbol):
    fakes = Fakes(symbol)
    secret = f"{fakes.password()}\\{symbol}{fakes.chars(5)}"
    assert found(f"export DB_PASSWORD={secret} # live\n", "a.sh") == [secret]


def test_a_random_string_needs_no_name_unless_it_is_one_of_a_table():
    fakes = Fakes()
    secret, digest = fakes.chars(44), fakes.hex(32)
    assert found(f'SIGNER = "{secret}"\nTREE = "{digest}"\n', "a.py") == [secret]
    assert found(f'weather = WeatherClient("{digest}")\n', "a.py") == [digest]
    assert found("".join(f'row("{fakes.chars(44)}")\n' for _ in range(20)), "a.py") == []


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("a.yaml", "api_keys:\n  - §\n  - '§'\nport: 80"),
        (".env", "FORGE_PAT=§"),
        ("a.http", "Cookie: theme=dark; sessionid=§"),
        ("a.txt", "Driver={ODBC};Uid=app;Pwd={§};"),
        ("a.sql", "CREATE USER app IDENTIFIED BY §;"),
    ],
)
def test_places_that_take_only_a_random_value(path, template):
    secret = Fakes(template).password(24)
    assert found(template.replace("§", secret), path) == [secret] * template.count("§")


@pytest.mark.parametrize(("path", "template"), [("a.yml", "pwd: '§'"), ("a.sql", "PASSWORD '§';")])
def test_a_doubled_quote_does_not_end_a_value(path, template):
    secret = "''".join(map(Fakes().password, (8, 8)))
    assert found(template.replace("§", secret), path) == [secret]


def test_a_token_in_a_coloured_log():
    token = Fakes().github()
    assert found(f"\x1b[1;32m{token}\x1b[0m", "a.log") == [token]


@pytest.mark.parametrize(
    ("content", "is_secret"),
    [
        ("postgres://app:§@db/shop", True),
        ('{"auths": {"registry": {"auth": "§"}}}', True),
        ("postgres://db.internal:5432/shop", False),
    ],
)
def test_a_kubernetes_secret_is_judged_by_what_it_encodes(content, is_secret):
    value = b64encode(content.replace("§", Fakes().password()).encode()).decode()
    assert found(f"data:\n  config: {value}\nkind: Secret\n", "a.yaml") == [value] * is_secret


def test_a_file_too_large_to_parse_is_still_scanned():
    secret = Fakes().password()
    text = "x = 1\n" * 100_000 + f'password = other_name2\npassword = "{secret}"\n'
    assert found(text, "a.py") == [secret]


@pytest.mark.parametrize("junk", ["(" * 20_000, '"a" ' * 20_000, "/* `${", "def class }{"], ids=len)
@pytest.mark.parametrize("path", ["a.py", "a.js", "a.kt", "a.rb"])
def test_code_that_defeats_the_parser_hides_nothing(junk, path):
    secret = Fakes().password()
    assert found(f'{junk};password = "{secret}"', path) == [secret]
