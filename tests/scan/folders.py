"""Fixtures for tests that scan a folder or a repository."""

import pytest

from tests.scan.fakes import Fakes, git


@pytest.fixture
def fakes():
    return Fakes()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def repo(folder):
    git(folder, "init", "--quiet", "--initial-branch", "main")
    return folder
