"""`codeeraser export`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from codeeraser.api import CodeEraserError, Settings, Status
from codeeraser.api.commands import Manifest, export, releases
from codeeraser_cli import flags
from codeeraser_cli.command import Flag, declare
from codeeraser_cli.hints import given, suggest
from codeeraser_cli.render.audit import next_steps, show_audit
from codeeraser_cli.render.lines import counted, say, warn
from codeeraser_cli.render.progress import terminal_progress

_FORMS = (
    "An adapter for vLLM and SGLang, one for llama.cpp, or a whole model: for any server, or as a "
    "GGUF file for Ollama and llama.cpp."
)
_FOR_THE_GATE = {"paths", "data", "history", "field", "forget", "gate", "retain", "seed", "unseen"}
_SAME_INPUTS = "# Give each check the paths and the --forget file that the erasure had."
_UNCHECKED = (
    "Nothing was written, since a merged model could not be checked: the model shows no memory of "
    "a secret in these files. Check the paths and --model, and add --history."
)
_FAILED = (
    "Rounding may have undone the adapter in the merged weights. If so, serve it as an adapter, or "
    "merge for a finer --quantize. To find out, check the adapter itself"
)
_NO_MANIFEST = (
    "Nothing shows that this adapter has passed a gate: it has no manifest, or has since changed "
    "or failed a check. Check it before you serve it"
)


@declare(
    flags.PATHS,
    Flag("--to", flags.EXPORTS, _FORMS, required=True),
    Flag("--out", flags.NEW_FOLDER, "A new or empty folder.", required=True),
    Flag("--adapter", flags.FOLDER, "By default, the current release."),
    *(*flags.MODEL, flags.HISTORY, flags.FORGET, *flags.DATA, flags.DETAILS, *flags.GATE),
    beside_code=True,
)
def command(settings: Settings, to: str, out: Path, adapter: Path | None, **scanned: Any) -> int:
    """Write an adapter in the form that a server takes, and show how to serve it.

    A whole model is written only if it passes the gate under --quantize, for the secrets in PATH.
    """
    if to in ("peft", "gguf") and _FOR_THE_GATE & given().keys():
        raise click.UsageError("Paths and the gate's flags go only with --to merged or ollama.")
    # A release's own folder stays the same if another becomes current meanwhile.
    adapter = adapter or Path(releases.show_release(settings, None).adapter)
    exported = export(adapter, out, to, settings, terminal_progress(), **scanned)
    verify = "verify", "--adapter", str(adapter)
    if (result := exported.result) is None:
        say(f"Exported {adapter} to {out}.")
        say(*_checks(exported.manifest) if exported.manifest else [suggest(_NO_MANIFEST, *verify)])
        say(*next_steps("adapter"))
    else:
        show_audit(result)
        if result.gate is None:
            raise CodeEraserError(_UNCHECKED)
        if not result.gate.passed:
            warn(suggest(_FAILED, *verify))
    if exported.script:
        say("", *exported.script, _SAME_INPUTS)
    return result.exit_code if result else 0


def _checks(manifest: Manifest) -> Iterator[str]:
    quantize, harmless = manifest.base.quantize, (Status.NOT_MEMORIZED, Status.INCONCLUSIVE)
    under = "on the weights as stored" if quantize == "none" else f"under {quantize}"
    yield (
        f"By its manifest, it passed the {manifest.gate.name} gate for "
        f"{counted(len(manifest.secrets), 'secret')}, {under}. That does not speak for another "
        "quantization: test the server with the lines below."
    )
    if left := sum(secret.status not in harmless for secret in manifest.not_erased):
        secrets = counted(left, "secret")
        yield f"Its manifest lists {secrets} as still memorized, unprobed or unverifiable."
