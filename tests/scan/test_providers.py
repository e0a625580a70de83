import re
import string

import pytest

from codeeraser.scan.engine import Scanner
from codeeraser.scan.rules import format_rules
from codeeraser.scan.rules.notation import Field, checksum_of, parts_of
from tests.scan.fakes import Fakes, found
from tests.scan.test_rules import AROUND

FORMS = [(rule.id, rule.form) for rule in format_rules() if rule.form]


def fake(form, seed):
    fakes, token = Fakes(f"{form} {seed}"), ""
    for part in parts_of(form):
        if isinstance(part, Field):
            # Hex is written in one case.
            ranges = part.alphabet.replace("a-fA-F", "a-f")
            alphabet = re.findall(f"[{ranges}]", string.printable)
            length = fakes.random.randint(part.least, part.most or part.least + 8)
            token += fakes.chars(length - 1, alphabet)
            token += fakes.chars(1, [c for c in alphabet if c.isalnum()])
        else:
            token += fakes.random.choice(part)
    checksum = checksum_of(token, form)
    return token[: -len(checksum)] + checksum if checksum else token


def test_there_are_at_least_200_providers():
    assert len({rule for rule, _ in FORMS}) >= 200


@pytest.mark.parametrize(("rule", "form"), FORMS, ids=[rule for rule, _ in FORMS])
def test_a_fake_of_each_format_is_found_whole(rule, form):
    scanner = Scanner()
    for seed, (path, template) in enumerate(AROUND):
        token = fake(form, seed)
        findings = scanner.scan_text(template.replace("§", token), path).findings
        assert [(f.rule, f.value.reveal()) for f in findings] == [(rule, token)]


def test_a_right_checksum_tells_a_token_inside_a_word():
    token = fake("npm_<alnum:36> #github", 0)
    assert found(f"prefix{token}", "a.txt") == [token]
    assert found(f"prefix{token[:-6]}000000", "a.txt") != [token[:-6] + "000000"]
