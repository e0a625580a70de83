"""The walk-throughs, on the tiny model. tests/cli/test_trl.py follows the one for a LoRA."""

import pytest

from tests.cli.running import leaks
from tests.nightly.company import repository
from tests.nightly.site import DB, new_site
from tests.walkthroughs import follow

pytestmark = pytest.mark.slow


def test_a_public_model_and_your_repository(tiny, tmp_path):
    site = new_site(tiny, tmp_path / "repository", DB)
    ran = follow("first-model.md", site.folder, {"HuggingFaceTB/SmolLM2-135M": tiny.model})
    assert site.scan()[DB] == "erased"
    assert "vllm serve" in ran[-1].out
    assert not leaks(tiny.values, [one.out + one.err for one in ran], [tmp_path / "served"])


def test_a_companys_nightly_job(tiny, tmp_path, monkeypatch):
    monkeypatch.delenv("CODEERASER_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name, file in {"api": tiny.planted[0], "web": tiny.unplanted[0]}.items():
        repository(tmp_path / "all" / name, {file.path: file.text.reveal()})
    *_, second_night, status = follow(
        "every-night.md", tmp_path / "all", {"team/coder": tiny.model}
    )
    assert (tmp_path / "all/.codeeraser/releases/0001/report.html").exists()
    assert "Nothing new to erase" in second_night.out
    assert "Rotate the credential at api/app/db.py:4" in status.out
