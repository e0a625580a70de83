import json
import os
import subprocess
import sys

import pytest

from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ModelId
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import Metrics, Status, Verdict
from tests.cli.scan_command import PROGRAM, places
from tests.loading import secrets_in
from tests.scan.fakes import write
from tests.state.records import erasure, opened, serve

pytest_plugins = ["tests.scan.folders"]


def record(root, memorized, erased=()):
    key, model_id = load_key(), ModelId("team/model", None, "weights", "none")
    known = {
        key.fingerprint(SecretText(v)): {"context": Verdict(Status.MEMORIZED)} for v in memorized
    }
    with opened(root / ".codeeraser") as store:
        store.ledger.add_verdicts(model_id, Metrics(0.5, {3: 0.1, 5: 0.1, 10: 0.1}), known)
        gone = [key.fingerprint(SecretText(value)) for value in erased]
        files = {file.name: file.read_text() for file in root.iterdir() if file.is_file()}
        gated = [s.context_id for secret in secrets_in(files) for s in secret.samples]
        serve(store, erasure(root / ".codeeraser/out/adapter", gone, gated, model_id))


def test_text_output(folder, fakes, scan):
    write(folder, {"app/db.py": f'\n\tURL = "postgres://書:{fakes.password()}@db/shop"\n'})
    write(folder, {"logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    assert scan() == (
        1,
        "app/db.py:2:22: warning: Password in a URL [url-password]\n"
        '  2 | URL = "postgres://書:********@db/shop"\n'
        "    |                      ^^^^^^^^\n"
        "    = status: unprobed\n"
        "    = help: rotate it; read it from the environment or a secret store\n"
        "\n"
        "1 finding in 1 file scanned: 1 unprobed.\n"
        "Skipped: 1 binary. List them with --list-skipped.\n"
        "If one is not a secret, give its FILE:LINE:COLUMN to --not-a-secret.\n",
    )
    assert "logo.png: skipped: binary" in scan("--list-skipped")[1]
    assert not (folder / ".codeeraser").exists()


def test_json_output(folder, fakes, scan):
    token = fakes.github()
    write(folder, {"a.md": f"📚 {token}\n", "b.bin": bytes(100)})
    finding = {
        "path": "a.md",
        "start": {"line": 1, "column": 3},
        "end": {"line": 1, "column": 43},
        "rule": "github-token",
        "confidence": "high",
        "category": "credential",
        "fingerprint": load_key().fingerprint(SecretText(token)),
        "status": "unprobed",
        "probe": None,
    }
    skipped = {"path": "b.bin", "reason": "binary"}
    output = scan("--format", "json")[1]
    assert json.loads(output) == {
        "schema": 1,
        "findings": [finding],
        "skipped": [skipped],
        "exit_code": 1,
        "files": 1,
        "allowed": {},
    }


def test_sarif_output_has_what_github_asks_for(folder, fakes, scan):
    write(folder, {"my notes/é#1.md": f"\n📚 {fakes.github()}\n"})
    code, output = scan("--format", "sarif")
    log = json.loads(output)
    (sarif,) = log["runs"]
    (result,) = sarif["results"]
    rule = sarif["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (code, log["version"], sarif["columnKind"]) == (1, "2.1.0", "unicodeCodePoints")
    assert rule["id"] == result["ruleId"] == "github-token"
    assert all(rule[field]["text"] for field in ("shortDescription", "fullDescription", "help"))
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20notes/%C3%A9%231.md"},
        "region": {"startLine": 2, "startColumn": 3, "endLine": 2, "endColumn": 43},
    }


@pytest.mark.parametrize("form", ["text", "json", "sarif"])
def test_no_piece_of_a_secret_is_shown(folder, fakes, scan, form):
    token, in_name, password, unnamed = (
        fakes.github(),
        fakes.github(),
        *map(fakes.password, (18, 18)),
    )
    words, email = fakes.dashed_words(), f"{fakes.hex(8)}@northwind.io"
    files = {
        f"{in_name}.md": f"{password} {token} {unnamed} {email}",
        f"backup-{password}/a.py": f'x("{words[:-2]}"); password = "{password}"; pwd = "{words}"',
        f"{in_name}.bin": bytes(100),
        "cut.md": f"{token}{' ' * 50}{token}{' ' * 15}{unnamed}",
    }
    write(folder, files)
    code, output = scan("--format", form, "--list-skipped")
    scan("--update-baseline")
    output += (folder / ".codeeraser-baseline.json").read_text()
    assert code == 1
    for secret in (token, in_name, password, unnamed, words, email):
        assert not any(secret[at : at + 8] in output for at in range(len(secret) - 7))


@pytest.mark.parametrize(
    "line", ["f('¤', '§', '¤')", "PIN=¤ T=§ # ¤", "run '¤' § ¤", "h/?a=¤&b=§&c=¤", "¤; §"]
)
@pytest.mark.parametrize("other", ["swordfish", "k3y9z", "otter-maple-harbor", "ab(9)eF:g,h7"])
def test_an_excerpt_leaves_out_the_other_values_on_its_line(folder, fakes, scan, line, other):
    write(folder, {"a.md": line.replace("¤", other).replace("§", fakes.github())})
    code, output = scan()
    assert code == 1
    assert not any(other[at : at + 4] in output for at in range(len(other) - 3))


@pytest.mark.parametrize("options", [[], ["--staged"], ["--history"]])
def test_a_missing_path_is_an_error_that_shows_no_secret(repo, fakes, scan, options):
    token = fakes.github()
    assert scan(*options, f"{token}.md") == (
        2,
        "error: There is no file or folder ********.md. Check the path.\n",
    )


def test_a_named_link_outside_the_project_is_read(folder, fakes, scan):
    write(folder.parent, {"a.md": fakes.github()})
    (folder.parent / "b.md").symlink_to("a.md")
    assert places(scan("../b.md", "--format", "json")[1]) == [("../b.md", 1)]


@pytest.mark.parametrize("lines", [1, 500, 2000])
@pytest.mark.parametrize(
    ("first", "then"), [("utf-8", "utf-16-le"), ("utf-8", "utf-16"), ("utf-16", "utf-8")]
)
def test_a_line_appended_in_another_encoding(folder, fakes, scan, lines, first, then):
    write(
        folder, {"a.md": ("Some text\n" * lines).encode(first) + f"{fakes.github()}\n".encode(then)}
    )
    (finding,) = json.loads(scan("--format", "json")[1])["findings"]
    assert finding["start"]["line"] == lines + 1


def test_updating_a_folder_drops_the_entries_of_its_deleted_files_only(folder, fakes, scan):
    write(folder, {"app/a.md": fakes.github(), "b.md": fakes.github()})
    scan("--update-baseline")
    (folder / "app/a.md").unlink()
    (folder / "b.md").unlink()
    assert "allows 1 secret: 0 added, 1 removed" in scan("--update-baseline", "app")[1]


def test_control_characters_in_names_and_excerpts_are_shown_as_text(folder, fakes, scan):
    name = os.fsdecode(b"a\x1b[2J\n\xff.md")
    write(folder, {name: f"\x1b]0\x07 \u202e {fakes.github()}"})
    output = scan()[1]
    assert r"a\x1b[2J\n\udcff.md:1:" in output
    assert output.replace("\n", "").isprintable()
    assert places(scan("--format", "json")[1]) == [(name, 1)]


def test_standard_input(folder, fakes):
    data = f"\r\npassword = {fakes.password()}\r\n".encode("utf-16")
    done = subprocess.run([*PROGRAM, "-", "--format", "json"], input=data, capture_output=True)
    assert (done.returncode, places(done.stdout)) == (1, [("-", 2)])


def test_an_unreadable_file_is_never_clean(folder, scan):
    # A name too long to open fails for every user, where permissions would not stop root.
    handle = os.open(folder, os.O_RDONLY)
    for _ in range(22):
        os.mkdir("d" * 200, dir_fd=handle)
        handle, outer = os.open("d" * 200, os.O_RDONLY, dir_fd=handle), handle
        os.close(outer)
    os.close(handle)
    code, output = scan()
    assert code == 2
    assert "unreadable" in output
    assert "No findings" not in output


def test_verdicts_come_from_the_ledger(folder, fakes, scan):
    known, erased, other = fakes.github(), fakes.github(), fakes.github()
    email, author = f"{fakes.hex(8)}@northwind.io", f"{fakes.hex(8)}@northwind.io"
    write(folder, {"a.md": "\n".join([known, erased, other, email, author])})
    assert scan("--fail-on", "memorized")[0] == 0
    assert len(places(scan("--format", "json")[1])) == 3
    assert len(places(scan("--format", "json", "--personal")[1])) == 5

    record(folder, [known, erased, email], [erased])
    code, output = scan("--fail-on", "memorized")

    assert code == 1
    assert "4 findings in 1 file scanned: 2 memorized, 1 unprobed, 1 erased." in output
    assert "0001/adapter, which passed the full gate" in output
    assert output.count("rotate it") == 3


def test_a_baseline_lets_a_commit_pass_but_hides_no_memorized_secret(folder, fakes, scan):
    write(folder, {"a.md": (known := fakes.github()), "b.md": fakes.github()})
    scan("--update-baseline")
    record(folder, [known])
    assert (scan()[0], scan("--fail-on", "memorized")[0]) == (0, 1)
    assert places(scan("--format", "json")[1]) == [("a.md", 1)]
    code, output = scan("--format", "json", "--show-allowed")
    assert (code, places(output)) == (0, [("a.md", 1), ("b.md", 1)])


def test_a_baseline_allows_moved_findings_and_no_new_ones(folder, fakes, scan):
    old, baseline = fakes.github(), folder / ".codeeraser-baseline.json"
    write(folder, {"a.md": old, "b.md": fakes.github()})
    assert scan("--update-baseline")[0] == 0
    written = baseline.read_text()
    write(folder, {"a.md": f"\n\n{old}"})
    record(folder, [old])
    assert "2 allowed by a comment or a baseline, 1 of them memorized" in scan()[1]
    scan("--update-baseline", "a.md")
    assert baseline.read_text() == written

    write(folder, {"a.md": f"{old}\n{fakes.github()}"})
    listed = json.loads(scan("--format", "json")[1])["findings"]
    assert [(f["start"]["line"], f.get("allowed", False)) for f in listed] == [
        (1, True),
        (2, False),
    ]
    (folder / "b.md").unlink()
    assert "1 added, 1 removed" in scan("--update-baseline")[1]


def test_marking_as_not_a_secret(folder, fakes, scan):
    write(folder, {"a.md": f"{fakes.github()} {fakes.github()}"})
    assert "columns 1, 42" in scan("--not-a-secret", "a.md:1")[1]
    assert "No finding starts there" in scan("--not-a-secret", "a.md:2")[1]
    assert scan("--not-a-secret", "a.md:1:42")[0] == 0
    assert "allows 1 secret" in scan("--update-baseline")[1]
    assert "1 allowed" in scan()[1]


@pytest.mark.parametrize(
    "arguments",
    [["--staged"], ["--staged", "--history"], ["-", "."], ["typo"], ["--not-a-secret", "a.md"]],
)
def test_a_scan_that_cannot_run_exits_with_2(folder, scan, arguments):
    code, output = scan(*arguments)
    assert code == 2
    assert "unexpected" not in output


def test_workers_give_the_same_report_and_nothing_heavy_is_imported(folder, fakes):
    write(folder, {f"{n}.md": "some text\n" * 50_000 + fakes.github() for n in range(16)})
    one, two = (subprocess.run([*PROGRAM, "--jobs", n], capture_output=True) for n in "12")
    assert one.stdout == two.stdout
    assert b"16 findings" in one.stdout
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "0.md"]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "hyperscan" in modules
    assert not modules & {"torch", "detect_secrets", "tree_sitter", "rich"}
