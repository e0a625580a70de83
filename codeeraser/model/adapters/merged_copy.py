"""A base adapter that is more than LoRA on linear layers, merged into a copy of its base.

The copy is then probed and erased as a full fine-tune is, with the base as its reference.
"""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import let_group_read, locked
from codeeraser.model.adapters.merge import explaining_disk, merge_into
from codeeraser.model.loading import files
from codeeraser.model.loading.pretrained import Pretrained
from codeeraser.state import layout
from codeeraser.state.releases import read_release


def merged_copy(
    base: Pretrained, settings: Settings, tokenizer: Any, progress: Progress
) -> Pretrained:
    """It is made once, and kept in the state folder."""
    adapter, model_id = settings.base_adapter, files.identify(settings)
    assert adapter and model_id.merged
    folder = Path(model_id.merged)
    progress.say(
        f"{adapter} is more than LoRA on linear layers, so it is merged into a copy of its base: "
        f"{folder}. An adapter that erases from it is served on that copy, or exported --to merged."
    )
    with locked(settings.state, layout.MERGE_LOCK), explaining_disk(folder):
        if not folder.exists():
            _remove_unused(settings.state)
            merge_into(base, adapter, tokenizer, draft := folder.with_name("draft"))
            if model_id.has_changed():
                raise files.changed_meanwhile(base.name)
            let_group_read(draft)
            draft.rename(folder)
    return Pretrained.of(replace(settings, model=str(folder), base_adapter=None))


def _remove_unused(state: Path) -> None:
    """Each is as large as the model. Those that a release is served on stay."""
    used = set()
    for number in layout.release_numbers(state):
        with suppress(CodeEraserError):
            used.add(Path(read_release(state, number).erasure.model_id.merged or "").name)
    for copy in layout.own_folder(state, layout.MERGED_FOLDER).glob("*"):
        if copy.name not in used:
            shutil.rmtree(copy)
