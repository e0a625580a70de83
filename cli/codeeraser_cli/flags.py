"""The flags that several commands take."""

import re
from pathlib import Path

import click

from codeeraser.api import Risk
from codeeraser_cli.command import SWITCH, Flag, setting

ANY_PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
COUNT, NUMBER = click.IntRange(1), click.IntRange(0)
SECONDS = click.FloatRange(0, 86400, min_open=True)
EXPORTS = "peft", "gguf", "merged", "ollama"
_WEIGHT, _POSITIVE = click.FloatRange(0), click.FloatRange(0, min_open=True)
_RISKS = tuple(risk.value for risk in reversed(Risk))
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]+(?:\.[0-9]+)?)([hms])"
_NAMES_MODEL = "dslim/bert-base-NER"


def duration(text: str) -> float:
    seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(_PART, text))
    if not (re.fullmatch(f"(?:{_PART})+", text) and seconds):
        raise click.BadParameter("give a time with its unit, such as 90s, 45m or 2h30m.")
    return seconds


def _names_model(context: click.Context, _flag: click.Parameter, name: str | None) -> str | None:
    return name or (_NAMES_MODEL if context.params["names"] else None)


def _tuning(names: str, kind: object, text: str) -> Flag:
    return Flag(names, kind, text, "tuning", rare=True)


PATHS = click.Argument(["paths"], nargs=-1, metavar="[PATH]...", type=ANY_PATH)
FORMAT = Flag("--format", ("text", "json"), "By default, text.", "output")
DETAILS = setting("--details", SWITCH, "List every secret, with any measures: MA, EL and z.")
STATE = setting("--state", "DIR", "The folder of the ledger and the releases.")
WHOSE = setting("--model", "NAME", "Whose records to use. By default, the latest model's.")
SHARE = Flag("--share", SWITCH, "Write the verdicts file for teammates.")
DISCOVER = Flag("--discover", SWITCH, "First let the model show secrets that no rule finds.")
PARTIAL = Flag("--partial", SWITCH, "If some secrets fail the gate, release the rest.")
SERVED_MODEL = Flag("--served-model", "NAME", "Which of the server's models, if several.", "server")

HISTORY = Flag("--history", SWITCH, "Also take secrets from git's history.")
TRAINED_AT = setting("--trained-at", "REV", "The commit that the model was trained on.")
FINDINGS = setting("--findings", FILE, "Also take another scanner's findings.")
FORGET = setting("--forget", FILE, "Also take text that is in no repository.")
FIELD = setting("--field", "NAME", "Read only these fields of a row, joined.", multiple=True)
DATA = setting("--data", "PATH", "A data set, or a folder of its files.", multiple=True), FIELD
SECRETS = PATHS, *DATA, HISTORY, TRAINED_AT, FINDINGS, FORGET, FORMAT, DETAILS
SCANNING = (
    Flag("--names", SWITCH, "Find people's names with a model. Slow.", "output", is_eager=True),
    setting("--names-model", "NAME", f"In place of {_NAMES_MODEL}.", callback=_names_model),
    Flag("--exclude", "PATTERN", "Skip paths, as in .gitignore.", multiple=True),
    setting("--jobs", NUMBER, "How many processes. 0 is one for each core."),
)
MODEL = (
    setting("--model", "NAME", "A model's or adapter's folder, or a hub name."),
    setting("--revision", "REV", "Its branch, tag or commit on the hub.", rare=True),
    setting("--base-adapter", EXISTING, "Your own LoRA on that model."),
    setting("--reference", "NAME", "The model before your fine-tune, for a sharper test."),
    setting("--quantize", str, "As the model is served."),
    setting("--device", str, "By default, auto.", rare=True),
    setting("--dtype", str, "By default, the faster one.", rare=True),
    setting("--max-memory", float, "GB of weights on a device. The rest is offloaded.", rare=True),
    setting("--fsdp", SWITCH, "Under torchrun, shard the model.", rare=True),
    setting("--unseen", FOLDER, "Code that the model never saw, for the thresholds.", rare=True),
    STATE,
    setting("--trust-remote-code", SWITCH, "Run the model's own code.", rare=True),
    setting("--allow-pickle", SWITCH, "Load weights from .bin files.", rare=True),
)
SELECTION = (
    Flag("--risk", _RISKS, "The least risk to erase. By default, all.", default=_RISKS[-1]),
    Flag("--only", "SECRET", "Erase only these: PATH:LINE, or a fingerprint.", multiple=True),
)
GATE = (
    setting("--gate", str, "`thresholds` skips likelihoods and unseen prompts.", rare=True),
    setting("--retain", EXISTING, "The retain set: a folder of code, or a data set.", rare=True),
    setting("--seed", NUMBER, "For prompts, decoys and training.", rare=True),
)
# Each is named as a field of the recipe or the method. docs/methods.md has their defaults.
TRAINING = (
    setting("--method", str, "By default, matched.", rare=True),
    _tuning("--train", ("lora", "lora-last-k", "last-k", "all"), "By default, lora."),
    _tuning("--layers", COUNT, "The k of last-k. By default, 8."),
    _tuning("--max-steps", COUNT, "Give up after this many steps."),
    _tuning("--learning-rate", _POSITIVE, "By default, it is measured."),
    _tuning("--batch-size", COUNT, "Failing secrets in a step. By default, 4."),
    _tuning("--accumulate", COUNT, "Gradient accumulation passes. It rises if memory runs out."),
    _tuning("--gradient-checkpointing", SWITCH, "Less memory, more time."),
    _tuning("--chunk-size", COUNT, "matched, agad, sugd: secrets in a chunk."),
    _tuning("--gamma", _WEIGHT, "codeeraser: weight of the context."),
    _tuning("--alpha", _WEIGHT, "codeeraser, cu: weight of KL on retain code."),
    _tuning("--lambda lambda_", _WEIGHT, "codeeraser, cu: weight of KL. gd, sugd: of retain code."),
    _tuning("--beta", _POSITIVE, "npo: the inverse temperature."),
    _tuning("--epochs", COUNT, "agad, sugd: epochs on a chunk."),
    _tuning("--interleaving", click.FloatRange(0, 1), "agad: 0.5 anneals after every other chunk."),
    _tuning("--annealing-fraction", click.FloatRange(0, 1, True), "agad: of the retain set."),
    _tuning("--annealing-rate", _POSITIVE, "agad: the learning rate of annealing."),
    _tuning("--annealing-epochs", COUNT, "agad: epochs of annealing."),
    _tuning("--final-annealing", SWITCH, "agad: end on the whole retain set."),
    _tuning("--retain-ratio", COUNT, "sugd: retain rows for each secret."),
    _tuning("--retain-term", ("ce", "kl"), "sugd: the loss on retain code."),
)
