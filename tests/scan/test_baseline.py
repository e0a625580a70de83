import json
import subprocess
import sys
from pathlib import Path

import pytest

from codeeraser import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.allowing.allowlist import Allowlist
from codeeraser.scan.allowing.baseline import Baseline, Item, Mark, read_baseline
from codeeraser.scan.engine import Scanner
from tests.cli.running import codeeraser
from tests.scan.fakes import armour, commit, git, write
from tests.scan.tokens import tokens

pytest_plugins = ["tests.scan.folders"]

FIXTURE = Path(__file__).with_name("fixtures") / "baseline-format-1.json"
RULES = [{"id": "word", "pattern": r"\bword-\w+"}]


def allowed(allowlist, text, path, rules=()):
    document = allowlist.apply(Scanner(rules).scan_text(text, path))
    return [(finding.value.reveal(), finding.allowed) for finding in document.findings]


def test_format_1_stays_readable_and_is_written_back_unchanged(folder):
    write(folder, {"app/a.txt": ""})
    allowlist, text = Allowlist(folder, FIXTURE), "word-old word-harmless word-new"
    assert allowed(allowlist, text, "app/a.txt", RULES) == [("word-old", True), ("word-new", False)]
    assert [quiet for _, quiet in allowed(allowlist, text, "b.txt", RULES)] == [False] * 3
    read_baseline(FIXTURE).write(folder / "copy.json")
    assert (folder / "copy.json").read_text() == FIXTURE.read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [("<<<<<<< HEAD", "damaged"), ("[]", "damaged"), ('{"format": 2}', "newer codeeraser")],
)
def test_an_unusable_baseline_is_an_error(folder, content, message):
    write(folder, {"baseline.json": content})
    with pytest.raises(CodeEraserError, match=message):
        read_baseline(folder / "baseline.json")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("a = '§'  # pragma: allowlist secret\nb = '§'", [True, False]),
        ("# pragma: allowlist nextline secret\r\na = '§'\r\nb = '§'", [True, False]),
        ("a = '§'\nb = '§'  # gitleaks:allow", [False, True]),
        ("a = '§'  # codeeraser:allow", [True]),
        ("a = '§'  # pragma: allowlist nextline secret", [False]),
    ],
)
def test_allow_comments(fakes, template, expected):
    document = Scanner().scan_text(template.replace("§", fakes.github()), "a.py")
    assert [finding.allowed for finding in document.findings] == expected


def test_a_baseline_written_by_detect_secrets_is_honoured(folder, fakes):
    by_rule, password, harmless = dict(reversed(tokens())), fakes.password(), fakes.password()
    rules = "github-token", "stripe-key", "jwt", "discord-token", "slack-token", "openai-key"
    lines = [f'x = "{by_rule[rule]}"' for rule in rules]
    lines += [f'password = "{password}"', f'secret = "{harmless}"']
    lines += [f'c = "AccountKey={fakes.base64(64)}"', armour("BEGIN"), *fakes.key_lines()]
    text = "\n".join([*lines, armour("END"), ""])
    write(folder, {"app/a.py": text})
    command = [sys.executable, "-m", "detect_secrets", "scan", "--no-verify", "--all-files"]
    baseline = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for result in baseline["results"]["app/a.py"]:
        result |= {"is_secret": False} if result["line_number"] == 8 else {}
    write(folder, {".secrets.baseline": json.dumps(baseline)})

    new = fakes.github()
    results = allowed(Allowlist(folder, folder / "none"), f'{text}y = "{new}"\n', "app/a.py")

    assert [quiet for _, quiet in results] == [True] * 9 + [False]
    assert harmless not in dict(results)
    assert Scanner().scan_text(json.dumps(baseline, indent=2), ".secrets.baseline").findings == ()


def test_an_entry_for_a_tokens_beginning_holds_but_not_one_for_a_passwords(folder, fakes):
    token, password, more = fakes.github(), fakes.password(24), fakes.password()
    write(folder, {"a.py": f'note = "{token}"\npassword = "{password}"\n'})
    codeeraser(folder, "scan", "--update-baseline")
    write(folder, {"a.py": f'note = "{token}.{more}"\npassword = "{password}.{more}"\n'})
    findings = codeeraser(folder, "scan", "--format", "json").json["findings"]
    assert [finding["rule"] for finding in findings] == ["password"]


def test_a_renamed_file_keeps_its_allowances_and_a_copy_gets_none(repo, fakes):
    token = fakes.github()
    commit(repo, {"a.md": token})
    codeeraser(repo, "scan", "--update-baseline")
    commit(repo, {})
    write(repo, {"docs/b.md": token})
    assert codeeraser(repo, "scan").code == 1

    (repo / "a.md").unlink()
    git(repo, "add", "--all")
    assert [codeeraser(repo, "scan", *how).code for how in ([], ["--staged"])] == [0, 0]
    assert "1 added, 1 removed" in codeeraser(repo, "scan", "--update-baseline").out
    assert codeeraser(repo, "scan", "--history").code == 0
    write(repo, {"docs/b.md": f"{token}\n{fakes.github()}"})
    assert codeeraser(repo, "scan", "--format", "json").statuses == {("docs/b.md", 2): "unprobed"}


def test_after_a_rename_no_value_is_hidden_and_none_returns_from_history(folder):
    baseline = Baseline()
    for mark in Mark:
        name = baseline.hash("gone.txt", SecretText(f"word-{mark.name}"))
        baseline.items[name] = Item("gone.txt", "word", name, mark)
    baseline.write(folder / "baseline.json")
    text = " ".join(f"word-{mark.name}" for mark in Mark)
    assert allowed(Allowlist(folder, folder / "baseline.json"), text, "b.txt", RULES) == [
        ("word-ALLOWED", True),
        ("word-ALLOWED_IN_HISTORY", False),
        ("word-NOT_A_SECRET", True),
    ]


@pytest.mark.parametrize(
    "line",
    [b"=======", b'{"path": "a"},', b"7,", b'"\xff",', b'{"path":1,"rule":1,"hash":1,"mark":1},'],
)
def test_a_bad_line_is_named_by_its_number(folder, line):
    lines = FIXTURE.read_bytes().splitlines()
    write(folder, {"baseline.json": b"\n".join([*lines[:6], line, *lines[6:]])})
    with pytest.raises(CodeEraserError, match="damaged at line 7,"):
        read_baseline(folder / "baseline.json")
