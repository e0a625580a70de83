"""The server without a model."""

import json
import os
import subprocess
import sys

import pytest

from codeeraser_lsp.findings import LARGEST_TEXT
from tests.lsp.client import ERROR, WARNING, Client


def span(line, first, last):
    return {"start": {"line": line, "character": first}, "end": {"line": line, "character": last}}


def test_unsaved_text_is_diagnosed_and_the_disk_takes_over_at_close(start, folder, fake):
    file = folder / "app.py"
    file.write_text(f'token = "{fake()}"\n')
    client = start(folder)
    client.sees(file, "unprobed")
    assert client.open(file, "x = 1\n") == []
    (found,) = client.change(file, f'\nkey = "{fake()}"\n')
    assert (found["range"], found["severity"]) == (span(1, 7, 47), WARNING)
    hover = client.hover(file, found["range"]["start"])
    assert "has not been tested" in hover
    assert "No model is chosen. To find out: [Choose the Model](command:" in hover
    assert client.overview()["obstacle"]["steps"][0]["command"] == "codeeraser.chooseModel"
    assert client.hover(file, {"line": 1, "character": 0}) is None
    assert client.change(file, "x = 2\n") == []
    client.close(file)
    assert client.sees(file, "unprobed")[0]["range"] == span(0, 9, 49)


def test_a_long_text_is_marked_near_an_edit_at_once_and_whole_after_a_pause(start, folder, fake):
    file, client = folder / "app.py", start(folder)
    body = "x = 1\n" * 2000 + f'a = "{fake()}"\n'
    client.open(file, body)
    found = client.change(file, f'b = "{fake()}"\n{body}')
    assert [one["range"] for one in found] == [span(0, 5, 45), span(2001, 5, 45)]
    # This comment allows a line that was not edited.
    client.change(file, f'\nb = "{(value := fake())}"\n{body}')
    assert (
        len(client.change(file, f'# pragma: allowlist nextline secret\nb = "{value}"\n{body}')) == 2
    )
    assert client.sees(file, "unprobed")[0]["range"] == span(2002, 5, 45)


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 21), ("utf-16", 18), ("utf-32", 17)])
def test_ranges_hold_after_emoji_crlf_and_form_feeds(start, folder, fake, encoding, column):
    text = f'# 😀\r\n\f\r\n# a\fb\u2028c\r\nuse("😀é", token="{fake()}")\r\n'
    closed = folder / "closed.py"
    closed.write_bytes(text.encode("utf-8-sig"))
    client = start(folder, encoding=encoding)
    assert client.capabilities["positionEncoding"] == encoding
    expected = span(3, column, column + 40)
    assert client.open(folder / "open.py", text)[0]["range"] == expected
    assert client.sees(closed, "unprobed")[0]["range"] == expected


def test_the_workspace_shows_what_scan_lists(start, folder, fake, tmp_path):
    def scan(*arguments):
        command = [sys.executable, "-m", "codeeraser_cli", "scan", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True).stdout

    (folder / "old.py").write_text(f'token = "{fake()}"\n')
    scan("--update-baseline")
    (folder / "codeeraser.toml").write_text('exclude = ["vendor/"]\n')
    (folder / ".gitignore").write_text("ignored.py\n")
    (folder / "vendor").mkdir()
    for name in ("vendor/lib.py", "ignored.py", "new #1.py"):
        (folder / name).write_text(f'# {fake("email")}\ntoken = "{fake()}"\n')
    (folder / "some.py").write_text(f'a = "{fake()}"  # codeeraser:allow\nb = "{fake()}"\n')
    link = tmp_path / "link"
    link.symlink_to(folder)

    client = start(link)
    client.scanned()
    shown = {
        (uri, d["range"]["start"]["line"] + 1, d["range"]["start"]["character"] + 1, d["code"])
        for uri, found in client.diagnostics.items()
        for d in found
    }
    listed = json.loads(scan("--format", "json"))["findings"]
    assert len(listed) == 2
    assert shown == {((link / f["path"]).as_uri(), *f["start"].values(), f["rule"]) for f in listed}
    assert client.open(link / "old.py") == client.open(link / "vendor/lib.py") == []
    assert len(client.open(link / "ignored.py")) == 1


def test_files_that_change_on_disk_are_scanned_again(start, folder, fake):
    old, new = folder / "old.py", folder / "new.py"
    old.write_text(f'token = "{fake()}"\n')
    client = start(folder)
    client.sees(old, "unprobed")
    old.rename(new)
    changes = [{"uri": old.as_uri(), "type": 3}, {"uri": new.as_uri(), "type": 1}]
    client.notify("workspace/didChangeWatchedFiles", changes=changes)
    assert client.sees(old) == []
    assert client.sees(new, "unprobed")


def test_a_file_that_is_overwritten_with_its_size_and_time_kept_is_scanned_again(
    start, folder, fake
):
    file, text = folder / "app.py", f'token = "{fake()}"\n'
    file.write_text(" " * len(text))
    before = file.stat()
    client = start(folder)
    client.scanned()
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    client.notify("workspace/didChangeWatchedFiles", changes=[{"uri": file.as_uri(), "type": 2}])
    assert client.sees(file, "unprobed")


def test_each_folder_has_its_own_settings_and_can_come_and_go(start, tmp_path, fake):
    first, second = tmp_path / "first", tmp_path / "second"
    for root in (first, second):
        root.mkdir()
        (root / "a.py").write_text(f'token = "{fake()}"\n')
        (root / "b.py").write_text(f'token = "{fake()}"\n')
    (second / "codeeraser.toml").write_text('exclude = ["a.py"]\n')
    client = start(first)
    client.sees(first / "a.py", "unprobed")
    added, removed = ([{"uri": f.as_uri(), "name": f.name}] for f in (second, first))
    client.notify("workspace/didChangeWorkspaceFolders", event={"added": added, "removed": removed})
    client.sees(second / "b.py", "unprobed")
    assert client.statuses(second / "a.py") == client.statuses(first / "a.py") == []


def test_bad_settings_give_one_message_and_mended_ones_take_effect(start, folder, fake):
    file, settings = folder / "app.py", folder / "codeeraser.toml"
    settings.write_text('exclud = ["app.py"]\n')
    client = start(folder)
    assert "Did you mean 'exclude'?" in client.told()
    assert len(client.open(file, f'token = "{fake()}"\n')) == 1
    assert len(client.change(file, f'a = "{fake()}"\nb = "{fake()}"\n')) == 2
    (folder / "draft").write_text('exclude = ["app.py"]\n')
    (folder / "draft").replace(settings)
    client.sees(file)
    client.until(lambda: client.status["faults"] == [])
    assert len(client.sent("window/showMessage")) == 1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (".codeeraser/ledger.json", '{"format": 1, "key', "is damaged. Restore it"),
        (".codeeraser-baseline.json", "<<<<<<< HEAD", "is damaged at line 1"),
        ("codeeraser.toml", '[[rules]]\nid = "mine"\npattern = "("', "not a regular expression"),
    ],
)
def test_a_damaged_file_gives_one_message(start, folder, fake, name, content, words):
    (folder / ".codeeraser").mkdir()
    (folder / name).write_text(content)
    client = start(folder)
    assert words in client.told()
    client.open(folder / "app.py", "")
    client.save(folder / "app.py", f'token = "{fake()}"\n')
    client.scanned()
    assert client.statuses(folder / "app.py") == ["unprobed"]
    assert [m["type"] for m in client.sent("window/showMessage")] == [ERROR]


def test_a_huge_file_says_that_it_was_not_scanned(start, folder, fake):
    text = "x = 1\n" * (LARGEST_TEXT // 6) + f'token = "{fake()}"\n'
    (folder / "huge.py").write_text(text)
    (folder / "huge.bin").write_bytes(bytes(range(256)) * (LARGEST_TEXT // 128))
    client = start(folder)
    client.scanned()
    assert list(client.diagnostics) == [(folder / "huge.py").as_uri()]
    (found,) = client.open(folder / "huge.py")
    assert "Run `codeeraser scan`" in found["message"]
    assert len(client.open(folder / "small.py", f'token = "{fake()}"\n')) == 1


def test_a_bad_option_is_named_and_withholds_trust(start, folder):
    client = start(folder, options={"trustd": False})
    assert "unknown field `trustd`" in client.told()
    client.execute("codeeraser.probe")
    assert "untrusted" in client.told()


def test_an_exception_does_not_bring_its_text_to_the_editor(folder, fake):
    client = Client(folder)
    value = fake()
    document = {"uri": "file:///a.py", "version": value, "text": value}
    client.notify("textDocument/didOpen", textDocument=document)
    document = {"uri": f"file:///{value}", "version": 2}
    client.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": ""}])
    try:
        assert "withheld" in client.told()
        assert len(client.open(folder / "app.py", f'token = "{value}"\n')) == 1
    finally:
        written = "".join(client.stop())
    assert value not in written
