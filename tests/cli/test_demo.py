"""The whole job on a real pretrained model, SmolLM2-135M."""

import re
import subprocess

import pytest

from tests.cli.running import PROGRAM, codeeraser, leaks
from tests.loading import secrets_in

pytestmark = pytest.mark.slow


def test_the_demo_plants_finds_and_erases(tmp_path):
    command = [*PROGRAM, "demo", "--seed", "0"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert len(re.findall(r" erased +yes → no ", ran.stdout)) == 3
    assert "Perplexity on" in ran.stdout

    made = tmp_path / "codeeraser-demo"
    repository = made / "repository"
    statuses = codeeraser(repository, "scan", "--format", "json").statuses
    memorized = {path for (path, _), status in statuses.items() if status == "memorized"}
    assert memorized == {"app/db.py", "web/billing.js", "deploy/mail.yaml"}
    assert len(statuses) == 5

    found = secrets_in({path: (repository / path).read_text() for path, _ in statuses})
    values = [secret.value.reveal() for secret in found]
    assert not leaks(
        values, [ran.stdout, ran.stderr], [made / "adapter", repository / ".codeeraser"]
    )
