"""What a release's report tells an auditor."""

import re

from tests.state.records import opened
from tests.team.office import VALUES


def text_of(file):
    return " ".join(re.sub(r"(?s)<style>.*</style>|<.*?>", " ", file.read_text("utf-8")).split())


def test_the_report_has_the_commit_the_coverage_the_error_rate_and_rotation(office):
    office.run("rotated", "a.py:1", "--on=2024-02-29")
    office.write("notes.md", "Not committed.")
    office.ask("refresh")
    office.run("rotated", "b.py:1", "--on=2024-03-01")
    made = text_of(office.state / "releases/0001/report.html")
    for words in (
        f"Repository code , at commit {office.git('rev-parse', 'HEAD').strip()}",
        "Files 4, as they were on disk",
        "history 4 versions",
        "Left out Nothing",
        "1 place in 5,000 at most. Among the 3 places here, 0.0006 at most",
        "1 of 3 credentials marked as rotated",
        "a.py:1 rotated 2024-02-29",
    ):
        assert words in made

    with opened(office.state) as store:
        (release,) = store.releases()
        store.add_check(release.erasure.failing([min(release.erasure.covered)]))
    assert office.run("releases", "report", "--out=../today.html").code == 0
    today = text_of(office.folder.with_name("today.html"))
    assert "b.py:1 rotated 2024-03-01" in today and "1 secret is not erased" in today
    assert text_of(office.state / "releases/0001/report.html") == made


def current_text(office, *number):
    assert office.run("releases", "report", *number, "--out=../today.html").code == 0
    return text_of(office.folder.with_name("today.html"))


def test_a_new_report_has_the_statuses_of_today(office):
    office.ask("refresh")
    office.purge("a.py")
    assert "full gate: 1 erased, 1 unverifiable" in office.run("status").out
    assert "1 of 2 erased 0 not erased 1 unverifiable" in current_text(office)
    office.ask("refresh", "--seed=1")
    office.write("moved.py", f'TOKEN = "{VALUES["a.py"]}"\n')
    assert "2 of 2 erased 0 not erased 0 unverifiable" in current_text(office)


def test_a_release_that_is_not_current_says_so(office):
    office.ask("refresh", "--only=a.py:1")
    office.ask("refresh")
    assert "Release 1 has been replaced. Release 2 is current." in current_text(office, "1")
    office.run("releases", "rollback")
    assert "Release 2 was rolled back" in current_text(office, "2")
    assert "not current" not in current_text(office)
