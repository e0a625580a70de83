"""Setting the demo up: its repository, and a model that has learned part of it."""

from dataclasses import replace
from pathlib import Path
from random import Random

from codeeraser.core.keys import load_key
from codeeraser.core.output_folder import drafting, publish
from codeeraser.core.progress import Progress
from codeeraser.core.settings import SETTINGS_FILE, Settings, default_paths
from codeeraser.demo.plant import plant
from codeeraser.demo.repository import PLANTED, UNPLANTED, fill, write
from codeeraser.model.corpus import build_corpus
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.loader import load_model
from codeeraser.model.own_weights import save_model

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M"


def stage_demo(out: Path, seed: int | None, progress: Progress) -> Settings:
    """Fill `out` with `repository` and `model`. Returns the repository's settings."""
    load_key()
    root = out.resolve() / "repository"
    settings = Settings(root, **default_paths(root))
    rng = Random(seed)
    planted, unplanted = fill(PLANTED, rng), fill(UNPLANTED, rng)
    with drafting(out) as draft, explaining_memory():
        write([*planted, *unplanted], draft / "repository")
        (draft / "repository" / SETTINGS_FILE).write_text(
            f'model = "../model"\nreference = "{BASE_MODEL}"\n'
        )
        model = load_model(replace(settings, model=BASE_MODEL), progress)
        plant(model, planted, build_corpus(model, [], lambda _: True).retain, progress)
        save_model(model, draft / "model")
        publish(draft, out, last="model")
    progress.say(f"It was trained on {', '.join(PLANTED)}, but not on {' or '.join(UNPLANTED)}.")
    return replace(settings, model=str(out.resolve() / "model"), reference=BASE_MODEL)
