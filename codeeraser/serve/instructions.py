"""What travels with an export: its record, and the shell lines that serve it and test that."""

import re
import shlex
from pathlib import Path
from typing import Any

from codeeraser import __version__, results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.printable import printable
from codeeraser.core.records import now, write_record
from codeeraser.core.storage import write_atomically

RECORD_FILE, SERVING_FILE = "codeeraser-export.json", "SERVING.txt"
# By the form of the export. That of a merged model is the one that a user converts it to.
GGUF_FILES = {"gguf": "adapter.gguf", "ollama": "model.gguf", "merged": "model-Q4_K_M.gguf"}
# What the servers cut an adapter's path at, however it is quoted.
_SEPARATORS = {"peft": ",=@", "gguf": ","}


def write_export_record(folder: Path, base: ModelId, lines: str, **facts: Any) -> None:
    own = {"format": 1, "codeeraser": __version__, "created": now(), "base": results.Model.of(base)}
    write_record(folder / RECORD_FILE, own | facts)
    write_atomically(folder / SERVING_FILE, lines)


def script(form: str, base: ModelId, out: Path, **facts: Any) -> str:
    """`facts` are an adapter's `rank`, `layers` and chat `template`, and a GGUF `base_file`."""
    import jinja2

    def quoted(value: Any) -> str:
        words = value if isinstance(value, list) else [value]
        return shlex.join(printable(str(word)) for word in words)

    text = Path(__file__).with_name("SERVING.txt.jinja").read_text(encoding="utf-8")
    facts |= {"name": served_name(base), "file": GGUF_FILES.get(form), "out": out.absolute()}
    template: jinja2.Template = jinja2.Template(text, trim_blocks=True, finalize=quoted)
    return template.render(facts, form=form, base=base)


def require_servable(out: Path, form: str) -> None:
    for character in str(out.absolute()):
        if character in _SEPARATORS.get(form, "") or not character.isprintable():
            raise CodeEraserError(
                f"The path {out.absolute()} holds {character!r}, which a server's command line "
                "cannot take. Name another folder with --out."
            )


def served_name(base: ModelId) -> str:
    """It keeps the base's name, by which editors choose their fill-in-the-middle template."""
    stem = Path(base.name).name.removesuffix(".gguf")
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', stem).strip('-.')[:60] or 'model'}-erased"


def mark_of(adapter_sha256: str) -> str:
    """It stands in an export's GGUF file or in its path, both of which servers tell of."""
    return f"erased-{adapter_sha256[:12]}"
