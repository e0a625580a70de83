"""One process, several, datatrove and `datasets.map` give the same rows."""

import json
import runpy
from pathlib import Path
from random import Random

import datasets
import pytest
from datatrove.executor import LocalPipelineExecutor

from codeeraser import api
from codeeraser.scan import pool
from codeeraser.scan.data import forms
from tests.cli.running import leaks
from tests.data.forms import load, save
from tests.scan.fakes import Fakes
from tests.scan.places import PLACES

EXAMPLE = Path(__file__).parents[2] / "examples" / "datatrove_scrub.py"


@pytest.mark.parametrize("decoys", [False, True])
def test_every_engine_gives_the_same_rows(tmp_path, monkeypatch, decoys):
    monkeypatch.chdir(tmp_path)
    rng, fakes = Random(0), Fakes()
    values = [fakes.password() for _ in range(60)]
    rows = [
        {"text": place.replace("§", value), "id": str(n), "path": name}
        for n, (value, (name, place)) in enumerate(zip(values, rng.sample(PLACES, 60), strict=True))
    ]
    # No rule fires on these, and their values are found in the other shard.
    rows[:0] = [{"text": f"f({v!r})", "id": f"copy {v[:2]}", "path": "a.py"} for v in values[-5:]]
    (source := tmp_path / "data").mkdir()
    save(source / "0.jsonl", rows[:30]), save(source / "1.jsonl", rows[30:])

    def scrubbed(folder):
        return [row for file in sorted(Path(folder).iterdir()) for row in load(file)]

    api.scrub(source, out="one", decoys=decoys, settings=api.load_settings(jobs=1))
    texts = [row["text"] for row in scrubbed("one")]
    assert not leaks(values, texts)

    for name, value in {"_WORTH_FORKING": 0, "_WORTH_SPAWNING": 0, "_BYTES_PER_WORKER": 1}.items():
        monkeypatch.setattr(pool, name, value)
    monkeypatch.setattr(forms, "CHUNK_BYTES", 1000)
    api.scrub(source, out="several", decoys=decoys, settings=api.load_settings(jobs=2))
    assert scrubbed("several") == scrubbed("one")

    pipeline = runpy.run_path(str(EXAMPLE))["pipeline"](
        str(source), str(tmp_path / "trove"), decoys
    )
    executor = LocalPipelineExecutor(
        pipeline, 2, 1 if decoys else 2, str(tmp_path / "logs"), start_method="spawn"
    )
    counts = json.loads(executor.run().to_json())[1]["stats"]
    assert [row["text"] for row in scrubbed("trove")] == texts
    assert "password" in counts
    assert not leaks(values, [], [tmp_path / "logs"])

    mapped = datasets.Dataset.from_list(rows).map(
        lambda row: {"text": api.scrub_text(row["text"], row["path"], known=source, decoys=decoys)}
    )
    assert mapped.to_list() == scrubbed("one")
