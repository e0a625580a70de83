"""What the view, the hover and the pages say, after commands in a terminal."""

import json
import re
import tomllib
from urllib.parse import unquote

import pytest

from codeeraser.api.session import Export
from codeeraser.core.settings import load_settings
from codeeraser.jobs.project import Project
from codeeraser.jobs.releases import not_current, show_release
from codeeraser_lsp import pages
from codeeraser_lsp.wording import NOT_TESTED
from tests.team.conftest import office as office
from tests.team.office import VALUES, by_file


@pytest.fixture
def client(start, office, values):
    values += VALUES.values()
    office.write("codeeraser.toml", f"model = {json.dumps(str(office.model))}\n")
    office.ask("probe")
    return start(office.folder, options={"autoProbe": False})


def test_a_mark_of_not_a_secret_holds_in_every_view_and_can_be_taken_back(client, office):
    file = office.folder / "a.py"
    (found,) = client.open(file)
    hover = client.hover(file, found["range"]["start"])
    (link,) = re.findall(
        r"\[Mark it as not a secret\]\(command:codeeraser\.notASecret\?(\S+)", hover
    )
    for take_back in (
        lambda: client.press("Count it as a secret again"),
        lambda: client.take_step(client.rows("not-a-secret")[0]["steps"][0]),
        lambda: client.take_step(
            client.actions(file, found["range"])["Count it as a secret again"]
        ),
    ):
        client.execute("codeeraser.notASecret", *json.loads(unquote(link)))
        client.answer("Mark anyway")
        client.told()
        client.says("2 secrets: 1 memorized, 1 not-memorized")
        assert (client.statuses(file), client.overview()["erasable"]) == ([], 1)
        assert "a.py" not in by_file(office.ask("status"))
        take_back()
        client.told()
        client.says("3 secrets: 2 memorized, 1 not-memorized")
        assert client.statuses(file) == ["memorized"]


def test_secrets_are_counted_as_status_counts_them_and_the_marks_are_explained(
    client, office, fake
):
    office.write("copy.py", f'TOKEN = "{VALUES["a.py"]}"\nOWNER = "{fake("email")}"\n')
    office.write("c.py", "")
    client.open(office.folder / "untracked.py", f'TOKEN = "{fake()}"\n')
    client.changed_on_disk(office.folder / "c.py")
    assert "4 secrets: 2 memorized, 1 unprobed, 1 not-memorized" in office.run("status").out
    client.says("5 secrets: 2 memorized, 2 unprobed, 1 not-memorized")
    assert client.overview()["notes"] == (
        "Each value counts once. Of 5 secrets, the files have marks on 3, at 4 places. "
        "`codeeraser status` does not count the 1 in unsaved or ignored text."
    )
    assert [row["description"] for row in client.rows("unprobed")] == [
        "email, personal",
        "github-token, unsaved or ignored",
    ]
    assert re.fullmatch(r"Was at c\.py:1 in \w{8}", client.rows("not-memorized")[0]["label"])


def test_an_erased_secret_whose_only_copy_is_gone_stays_and_can_be_rotated(client, office):
    office.ask("refresh")
    office.purge("a.py")
    client.says("3 secrets: 1 unverifiable, 1 erased, 1 not-memorized")
    assert client.overview()["release"]["says"] == "erases 1, 1 unverifiable"
    (row,) = client.rows("unverifiable")
    assert row["label"] == "Was at a.py:1"
    client.take_step(row["steps"][0], "2024-02-29")
    client.told()
    assert by_file(office.ask("status"), "rotated")["a.py"] == "2024-02-29"
    client.execute("codeeraser.report")
    assert "<b>1</b>unverifiable" in (page := client.page()) and "rotated 2024-02-29" in page


def test_replacing_promises_the_history_only_if_a_commit_has_the_value(client, office, fake):
    office.write("new.py", f'TOKEN = "{(new := fake())}"\n')
    office.teach(VALUES["a.py"], new)
    office.ask("refresh")
    for name, words in (("a.py", "from git's history"), ("new.py", "no commit of this file")):
        client.open(file := office.folder / name)
        client.choose(file, "environment")
        assert words in client.answer("Cancel")


def test_a_damaged_release_is_not_said_to_erase_anything(client, office):
    office.ask("refresh")
    for file in ("adapter/adapter_config.json", "release.json"):
        whole = (path := office.state / "releases/0001" / file).read_text()
        path.write_text("{ }")
        client.says("3 secrets: 2 memorized, 1 not-memorized")
        client.settles(lambda: client.overview()["release"]["says"], "damaged")
        path.write_text(whole)
        client.settles(lambda: client.overview()["release"]["says"], "erases 2")


def test_the_pages_of_a_release_that_was_rolled_back_say_so(client, office):
    office.ask("refresh", "--only=a.py:1")
    office.ask("refresh")
    client.says("3 secrets: 2 erased, 1 not-memorized")
    basis = client.overview()["basis"]
    office.run("releases", "rollback")
    client.execute("codeeraser.report", office.folder.as_uri(), 2)
    assert "Release 2 was rolled back" in client.page()
    assert client.overview()["basis"] != basis
    release = show_release(load_settings(office.folder), 2)
    export = Export("peft", office.folder, "# vLLM\nvllm serve")
    page = pages.serving(release, not_current(2, 1), export, office.folder)
    assert "Release 2 was rolled back" in page


def test_the_serve_page_offers_only_the_exports_that_fit_the_model(office):
    office.ask("refresh")
    release = show_release(load_settings(office.folder), 1)
    peft, gguf = (
        pages.serving(release, "", Export(form, office.folder, script), office.folder)
        for form, script in (("peft", "# vLLM\nvllm <b>"), ("gguf", "# llama.cpp\nllama-server"))
    )
    assert re.findall("<h2>(.*?)</h2>", peft)[:3] == ["vLLM", "llama.cpp", "Ollama"]
    assert "<pre>vllm &lt;b&gt;</pre>" in peft and "export" not in gguf


def test_an_editor_without_pages_gets_the_completion_in_words():
    line = {
        "before": "a<b = ",
        "after": "",
        "alone": [3, 2, 0, 1],
        "release": None,
        "adapted": None,
    }
    assert pages.in_words(
        pages.render("completion", model="coder", origin=None, **line)
    ).startswith(
        "coder a<b = ●◕○◔ It types the first 2 of 4 characters by itself. Corrected after each "
        "miss, it gets 3 of 4."
    )


def test_the_hover_links_to_the_place_that_the_verdict_comes_from(client, office):
    known, copy = office.folder / "a.py", office.folder / "copy.py"
    (first,) = client.open(known)
    (second,) = client.open(copy, f'other = "{VALUES["a.py"]}"\n')
    assert "another place" not in client.hover(known, first["range"]["start"])
    hover = client.hover(copy, second["range"]["start"])
    (link,) = re.findall(
        r"another place: \[a\\\.py\\:1\]\(command:codeeraser\.open\?(.*?)\)", hover
    )
    assert json.loads(unquote(link)) == [known.as_uri(), 0]
    office.ask("probe", "--history")
    client.change(known, "")
    assert r"another place: a\.py in commit " in client.hover(copy, second["range"]["start"])


def test_with_nothing_to_probe_the_view_does_not_read_as_clean(start, folder):
    client = start(folder)
    client.says(NOT_TESTED)
    assert client.overview()["notes"].startswith("No file was scanned.")


def test_an_inner_repository_has_its_own_rules_as_in_status(start, folder):
    (inner := folder / "inner").mkdir()
    (inner / "a.txt").write_text("TICKET-4821\n")
    client = start(folder)
    client.says(NOT_TESTED)
    (inner / "codeeraser.toml").write_text('[[rules]]\nid = "ticket"\npattern = "TICKET-[0-9]+"\n')
    client.changed_on_disk(inner / "codeeraser.toml")
    client.sees(inner / "a.txt", "unprobed")
    client.says("1 secret: 1 unprobed")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("codeeraser.toml", None),
        ("codeeraser.toml", '# Ours.\n[[rules]]\nid = "a"\npattern = "a+"\n'),
        ("codeeraser.toml", '\ufeff# Ours.\r\nmodel = "old"\r\n'),
        ("pyproject.toml", '# Ours.\n[tool.codeeraser]\nexclude = ["a"]\n[tool.other]\n'),
    ],
)
def test_the_model_is_written_where_the_command_line_reads_it(folder, name, text):
    (model := folder / 'models/"x" é').mkdir(parents=True)
    if text:
        (folder / name).write_text(text)
    project = Project(folder, str(model))
    assert (project.model_is_unsaved, project.save_model()) == (True, folder / name)
    assert load_settings(folder).model == str(model)
    written = (folder / name).read_text()
    assert str(folder) not in written and ("# Ours." in written) == bool(text)
    assert tomllib.loads(written).keys() >= tomllib.loads((text or "").lstrip("\ufeff")).keys()
    project.refresh()
    assert not project.model_is_unsaved
