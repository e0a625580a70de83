import json
import shutil
from pathlib import Path

import pytest

from codeeraser.errors import CodeEraserError
from codeeraser.release.manifest import MANIFEST_FILE, require_same_base
from codeeraser.subject import Subject

FIXTURE = Path(__file__).parents[1] / "fixtures" / "manifest-1.json"


def test_format_1_names_its_base_by_its_weights(tmp_path):
    shutil.copy(FIXTURE, tmp_path / MANIFEST_FILE)
    weights = json.loads(FIXTURE.read_text())["base"]["sha256"]
    require_same_base(tmp_path, Subject("moved/elsewhere", None, weights, "nf4"))
    with pytest.raises(CodeEraserError, match=r"another base model \(team/coder"):
        require_same_base(tmp_path, Subject("team/coder", None, "retrained", "none"))
