import base64
import string
import uuid
from random import Random

import pytest

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.inputs.collect import collect
from codeeraser.scan.detectors.doubts import is_strong
from tests.cli.running import codeeraser
from tests.cli.test_scan import record
from tests.scan.fakes import ALNUM, HEX, Fakes, armour, commit, git, write

pytest_plugins = ["tests.scan.folders"]

FOR_DEVELOPMENT = [
    *("tests/db.py", "spec/db.rb", "src/Shop.Tests/Db.cs", "db_test.go", "src/DbTest.php"),
    *("web/db.spec.ts", "web/__mocks__/db.js", "examples/db.py", "docs/setup.md", "README.md"),
    *(".env.example", ".env.local", "docker-compose.yml", ".github/workflows/a.yml"),
    *("docker/mysql.env", "shop/local_settings.py", "config/development.rb", "app.local.json"),
    "examples/shop/src/main/java/com/acme/Db.java",
]
DEPLOYED = [
    *("app/db.py", ".env", "app/latest.py", "contest/db.py", "envs/dev/main.tf", "runbook.md"),
    *("docker-compose.prod.yml", "examples/production/db.py", "app/local_auth.py"),
    *("src/main/java/com/example/shop/Db.java", "src/main/kotlin/acme/vendor/LocalAuth.kt"),
]


def confidences(folder, *arguments):
    ran = codeeraser(folder, "scan", "--format", "json", *arguments)
    return ran.code, {finding["path"]: finding["confidence"] for finding in ran.json["findings"]}


def assigned(paths, value):
    return dict.fromkeys(paths, f'db_password = "{value}"\n')


def test_a_low_finding_is_listed_and_probed_but_fails_only_if_asked_or_memorized(folder, fakes):
    token = "zq_" + fakes.password(26)
    write(folder, {"a.md": f"Use {token} here.\n"})
    ran = codeeraser(folder, "scan")
    assert ran.code == 0
    assert "note: Token of an unknown provider [prefixed-token], with low confidence" in ran.out
    (result,) = codeeraser(folder, "scan", "--format", "sarif").json["runs"][0]["results"]
    assert (result["level"], result["properties"]["confidence"]) == ("note", "low")
    (document,) = collect([], load_settings(), progress=Progress())
    assert [finding.value.reveal() for finding in document.findings] == [token]

    assert codeeraser(folder, "scan", "--min-confidence", "low").code == 1
    record(folder, memorized=[token])
    assert codeeraser(folder, "scan").code == 1


def test_a_weak_value_blocks_only_outside_tests_examples_and_development(folder, fakes):
    write(folder, assigned(FOR_DEVELOPMENT, fakes.joined_words()))
    assert confidences(folder) == (0, dict.fromkeys(FOR_DEVELOPMENT, "low"))
    assert codeeraser(folder, "scan", "--min-confidence", "low").code == 1
    write(folder, assigned(DEPLOYED, fakes.joined_words()))
    expected = dict.fromkeys(FOR_DEVELOPMENT, "low") | dict.fromkeys(DEPLOYED, "high")
    assert confidences(folder) == (1, expected)


def test_a_file_that_was_once_in_production_blocks_in_history(repo, fakes):
    commit(repo, assigned(["tests/db.py"], fakes.joined_words()))
    git(repo, "mv", "tests", "app")
    git(repo, "commit", "--quiet", "--message", "Move it")
    commit(repo, {"app/db.py": ""})
    assert confidences(repo, "--history") == (1, {"tests/db.py": "low", "app/db.py": "high"})


def test_a_token_a_key_and_a_random_value_block_everywhere(folder, fakes):
    files = assigned(FOR_DEVELOPMENT, fakes.password()) | {
        "tests/token.txt": fakes.github(),
        "a.py": f'def enter(user, password): ...\nenter("ops", "{fakes.password()}")\n',
        "tests/key.pem": "\n".join([armour("BEGIN"), *fakes.key_lines(), armour("END")]),
    }
    write(folder, files)
    assert confidences(folder) == (1, dict.fromkeys(files, "high"))


def test_a_random_value_blocks_among_translations(folder):
    values = (base64.b64encode(Random(seed).randbytes(32)).decode() for seed in range(100))
    files = {f"locale/{n}.yml": f"client_secret: {value}\n" for n, value in enumerate(values)}
    write(folder, files)
    assert confidences(folder) == (1, dict.fromkeys(files, "high"))


def test_a_weak_value_in_a_test_is_still_probed_and_scrubbed(folder, fakes):
    write(folder, assigned(["src/tests/db.py"], value := fakes.joined_words()))
    (document,) = collect([], load_settings(), progress=Progress())
    assert [(f.value.reveal(), f.confidence) for f in document.findings] == [(value, "low")]
    assert codeeraser(folder, "scrub", "src", "--out", "clean").code == 0
    assert value not in (folder / "clean/tests/db.py").read_text()


@pytest.mark.parametrize("sign", [".git/HEAD", ".gitignore"])
def test_only_the_folders_inside_a_project_count(tmp_path_factory, monkeypatch, fakes, sign):
    outside, here = tmp_path_factory.mktemp("outside"), tmp_path_factory.mktemp("here")
    shop = outside / "test" / "shop"
    write(shop, {sign: ""} | assigned(["db.py", "tests/db.py"], fakes.joined_words()))
    monkeypatch.chdir(here)
    assert list(confidences(here, str(shop))[1].values()) == ["high", "low"]


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("app.py", 'URL = "postgres://app:§@localhost/shop"\n'),
        ("Makefile", "URL ?= app:§@tcp(127.0.0.1:3306)/shop\n"),
        ("app.py", '"""\n>>> connect(password="§")\n"""\n'),
        ("app.rs", 'fn f() {}\n#[cfg(test)]\nmod tests {\n  const PASSWORD: &str = "§";\n}\n'),
        ("app.yml", "POSTGRES_USER: §\nPOSTGRES_PASSWORD: §\n"),
    ],
)
def test_the_text_around_a_weak_value_can_show_that_it_is_a_sample(folder, fakes, path, template):
    write(folder, {path: template.replace("§", fakes.dashed_words())})
    assert confidences(folder) == (0, {path: "low"})
    write(folder, {path: template.replace("§", fakes.password())})
    assert confidences(folder) == (1, {path: "high"})


def test_what_is_as_likely_a_name_an_id_or_a_sample_does_not_block(folder, fakes):
    files = {
        "a.php": f"<?php $this->renameIndex('access_tokens', 'IDX_{fakes.hex(16).upper()}');",
        "a.ts": "const format = { key: 'yyyy-MM-dd_HH:mm_12H' };",
        "lang/aa.php": f"<?php return ['api_key' => 'str{fakes.digits(5)}:0end'];",
        "a.md": f"![](https://ci.internal/shop/badge.svg?token={fakes.password(10)})",
        "b.go": "package a\n// GetBySHA1 is the access token's lookup.\nfunc GetBySHA1() {}\n",
        "b.py": f'OnePassword = "{(one := uuid.UUID(fakes.hex(32)))}"\n' + f'id = "{one}"\n' * 9,
        "mantis.rb": "user.password = 'mantis'",
        "d.py": 'dependencies = [("authtoken", "0004_alter_proxy_options")]\n',
        "a.psd": f"pw is {fakes.password()} ",
        "b.md": f"gpg --send-keys {fakes.hex(40).upper()}\n",
        "a.html": f'<script src="/all.js?PCM-{fakes.password(40)}">',
        "c.py": f'Bucket(value="em-{fakes.hex(40)}")\n',
        "a.go": f'package a\nvar dummyHash = "$2a$10${fakes.chars(53)}"\n',
    }
    write(folder, files)
    assert confidences(folder) == (0, dict.fromkeys(files, "low"))


@pytest.mark.parametrize("alphabet", [ALNUM, ALNUM + "!@#$%^&*", string.ascii_lowercase, HEX])
def test_random_values_are_strong_and_words_are_not(alphabet):
    for fakes in map(Fakes, range(300)):
        random, words = fakes.chars(24, alphabet), fakes.joined_words()
        basic = [base64.b64encode(f"ops:{value}".encode()).decode() for value in (random, words)]
        assert [*map(is_strong, (random, words, *basic))] == [True, False, True, False]
