from codeeraser_cli.main import run
from tests.scan.fakes import write

pytest_plugins = ["tests.scan.folders"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_init_lets_old_findings_pass_and_a_second_run_changes_nothing(repo, fakes, monkeypatch):
    write(repo, {"a.md": fakes.github(), "app/b.md": "clean"})
    monkeypatch.chdir(repo / "app")
    assert run(["init"]) == 0
    first = contents(repo)
    written = {"codeeraser.toml", ".pre-commit-config.yaml", ".codeeraser-baseline.json"}
    assert set(first) == {"a.md", ".codeeraser-key-id", *written}
    assert run(["scan", ".."]) == 0

    write(repo, {"app/b.md": fakes.github()})
    assert run(["init"]) == 0
    assert contents(repo) == first
    assert run(["scan"]) == 1


def test_init_leaves_existing_settings_and_hooks_alone(repo, capsys):
    write(repo, {"pyproject.toml": "[tool.codeeraser]\n", ".pre-commit-config.yaml": "repos: []\n"})
    before = contents(repo)
    assert run(["init"]) == 0
    after = contents(repo)
    del after[".codeeraser-baseline.json"], after[".codeeraser-key-id"]
    assert after == before
    assert "id: codeeraser" in capsys.readouterr().out


def test_init_reuses_the_team_key_that_the_user_keeps(tmp_path, monkeypatch):
    monkeypatch.delenv("CODEERASER_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def key_id(name, *flags):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        assert run(["init", *flags]) == 0
        return (folder / ".codeeraser-key-id").read_text()

    assert key_id("api") == key_id("web") != key_id("client", "--new-key")
    assert len(list((tmp_path / "config/codeeraser").glob("team-*"))) == 2
