"""Settings: flags, then CODEERASER_* variables, then the project's file."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec

from codeeraser.core.adapter_folder import HUB_NAME, is_adapter, named_base
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import layers

SETTINGS_FILE = "codeeraser.toml"
# The file, and the key of the table in `rules` that stands for it.
GITLEAKS = ".gitleaks.toml"
# The key of the table in `rules` that stands for the setting `names-model`.
NAMES_MODEL = "names-model"
# The key of the one that holds a deletion request.
REQUEST = "request"
# The same for the values that `--discover` has found.
DISCOVERED = "discovered"
_PREFIX = "CODEERASER_"
# A scanned repository is untrusted, so its file may not set these...
NOT_FROM_FILE = ("trust_remote_code", "allow_pickle", "names_model")
# ...nor point these, which are written to, outside itself.
_WRITTEN = ("state", "baseline", "verdicts")

Count = Annotated[int, msgspec.Meta(ge=0)]
Name = Annotated[str, msgspec.Meta(min_length=1)]
# It becomes part of a path in the hub's cache.
Revision = Annotated[str, msgspec.Meta(pattern=r"^(?!.*\.\.)\w[\w./+-]*$")]
Gigabytes = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
MethodName = Literal["matched", "codeeraser", "ga", "cu", "gd", "kl", "npo", "agad", "sugd"]


@dataclass(frozen=True)
class Settings:
    """Every setting; docs/reference.md describes them. Paths are absolute once loaded."""

    root: Path
    state: Path
    baseline: Path
    verdicts: Path

    exclude: tuple[str, ...] = ()
    rules: tuple[dict[str, Any], ...] = ()
    personal: bool = False
    names_model: Name | None = None
    fail_on: Literal["any", "memorized"] = "any"
    min_confidence: Literal["high", "low"] = "high"
    findings: Path | None = None
    data: tuple[Path, ...] = ()
    field: tuple[Name, ...] = ()
    expect: tuple[Path, ...] = ()
    jobs: Count = 0

    model: Name | None = None
    revision: Revision | None = None
    base_adapter: Path | None = None
    reference: Name | None = None
    quantize: Literal["none", "int8", "nf4"] = "none"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    max_memory: Gigabytes | None = None
    fsdp: bool = False
    trust_remote_code: bool = False
    allow_pickle: bool = False
    unseen: Path | None = None
    details: bool = False
    trained_at: Name | None = None

    method: MethodName = "matched"
    gate: Literal["full", "thresholds"] = "full"
    forget: Path | None = None
    retain: Path | None = None
    seed: Count = 0

    @property
    def reference_name(self) -> str | None:
        return self.reference or (self.model if self.base_adapter else None)

    @property
    def of_reference(self) -> "Settings | None":
        """Those that load the named reference."""
        alone = replace(self, model=self.reference, revision=None, base_adapter=None)
        return replace(alone, reference=None) if self.reference else None

    @property
    def model_name(self) -> str:
        if self.model is None:
            raise CodeEraserError(
                "No model is named. Pass --model with a folder or a hub name, or set `model` in "
                "codeeraser.toml."
            )
        return self.model


TYPES = {n: t for n, t in get_type_hints(Settings, include_extras=True).items() if n != "root"}


def choices(name: str) -> tuple[str, ...]:
    return tuple(value for value in get_args(TYPES[name]) if isinstance(value, str))


def load_settings(folder: Path | None = None, **flags: Any) -> Settings:
    """The settings that hold in `folder`. A flag that is None was not given."""
    folder = (folder or Path.cwd()).resolve()
    root, file, table = _find_project(folder)
    values = default_paths(root) | _from_file(table, file, root)
    given = _from_variables(folder)
    for name, value in flags.items():
        if value is not None:
            given[name] = checked(name, value, f"--{name.replace('_', '-')}", folder)
    settings = with_base_of_adapter(_joined(root, values, given))
    if flags.get("revision") and Path(settings.model or "").is_absolute():
        raise CodeEraserError("--revision is for a model on the hub, and not for a local one.")
    return settings


def with_base_of_adapter(settings: Settings) -> Settings:
    """An adapter's folder as the model stands for the base that it names, with that adapter.
    A model in Ollama may have an adapter too.
    """
    if own := layers(settings.model or "", "adapter"):
        return replace(settings, base_adapter=settings.base_adapter or own[0])
    folder = Path(settings.model or "")
    if not (folder.is_absolute() and is_adapter(folder) and (named := named_base(folder))):
        return settings
    where = f"The base that {folder} names"
    base = checked("model", named[0], where, settings.root)
    is_found = HUB_NAME.fullmatch(base) or Path(base).exists()
    if not is_found or (settings.base_adapter or folder).resolve() != folder:
        return settings
    revision = settings.revision or checked("revision", named[1], where, folder)
    return replace(settings, model=base, revision=revision, base_adapter=folder)


def scan_settings(top: Path) -> Settings:
    """The rules, exclusions and baseline of a repository that a scan from elsewhere comes by."""
    root, file, table = _find_project(top := top.resolve())
    own = {k: v for k, v in table.items() if k in ("rules", "exclude", "baseline") and root == top}
    values = {"baseline": default_paths(top)["baseline"]} | _from_file(own, file, top)
    return _joined(top, values, {})


def _joined(root: Path, values: dict[str, Any], given: dict[str, Any]) -> Settings:
    """`values` are the repository's, and `given` the user's."""
    for name in (*_WRITTEN, "findings"):
        if name in values and name not in given and not values[name].resolve().is_relative_to(root):
            raise CodeEraserError(
                f"The {name} path {values[name]} leads outside {root}, which a repository may "
                f"not ask for. If you want it there, set {_PREFIX}{name.upper()}."
            )
    values = default_paths(root) | values | given
    ours = GITLEAKS, NAMES_MODEL, DISCOVERED, REQUEST
    rules = [{k: v for k, v in rule.items() if k not in ours} for rule in values.pop("rules", ())]
    if values.get("names_model"):
        rules.append({NAMES_MODEL: values["names_model"]})
        values["personal"] = True
    if (root / GITLEAKS).is_file():
        rules.append({GITLEAKS: root / GITLEAKS})
    return Settings(root=root, rules=tuple(rules), **values)


def default_paths(root: Path) -> dict[str, Any]:
    return {
        "state": root / ".codeeraser",
        "baseline": root / ".codeeraser-baseline.json",
        "verdicts": root / ".codeeraser-verdicts.jsonl",
    }


def _find_project(folder: Path) -> tuple[Path, Path | None, Mapping[str, Any]]:
    """The nearest folder with settings, else the git work tree's top, else `folder`."""
    for candidate in (folder, *folder.parents):
        if (file := candidate / SETTINGS_FILE).is_file():
            return candidate, file, _parse(file, _read(file))
        # Another tool's broken pyproject.toml is not our error to raise.
        if (file := candidate / "pyproject.toml").is_file() and "codeeraser" in (
            text := _read(file)
        ):
            tools = _parse(file, text).get("tool")
            if isinstance(tools, dict) and isinstance(tools.get("codeeraser"), dict):
                return candidate, file, tools["codeeraser"]
        if (candidate / ".git").exists():
            return candidate, None, {}
    return folder, None, {}


def _read(file: Path) -> str:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise CodeEraserError(f"Cannot read {file}: {error.strerror}.") from None
    utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")


def _parse(file: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise CodeEraserError(f"{file} is not valid TOML: {error}. Correct it.") from None


def _from_file(table: Mapping[str, Any], file: Path | None, root: Path) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in TYPES:
            guess = nearest(name, TYPES, cutoff=0) or ""
            raise CodeEraserError(
                f"Unknown setting {key!r} in {file}. Did you mean {guess.replace('_', '-')!r}?"
            )
        if name in NOT_FROM_FILE:
            raise CodeEraserError(
                f"{file} sets {key!r}, which a repository may not do, since it can run code. "
                f"Remove it, and pass --{name.replace('_', '-')} if you trust the model."
            )
        values[name] = checked(name, value, f"{key!r} in {file}", root)
    return values


def _from_variables(folder: Path) -> dict[str, Any]:
    values = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        if not variable.startswith(_PREFIX) or name == "key" or not text:
            continue
        if name in TYPES:
            values[name] = checked(name, _typed(name, text), variable, folder)
        # CI files have variables of their own, such as CODEERASER_VERSION: only typos fail.
        elif guess := nearest(name, [*TYPES, "key"], cutoff=0.8):
            raise CodeEraserError(
                f"Unknown variable {variable}. Did you mean {_PREFIX}{guess.upper()}?"
            )
    return values


def _typed(name: str, text: str) -> Any:
    if TYPES[name] is bool:
        answers = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
        return answers.get(text.lower(), text)
    if TYPES[name] == Count and text.isdecimal():
        return int(text)
    if name == "max_memory":
        with suppress(ValueError):
            return float(text)
    return text.split(",") if name in ("exclude", "data", "field", "expect") else text


def checked(name: str, value: Any, where: str, base: Path) -> Any:
    """`value` in the setting's own type. Paths are taken from `base`."""
    if name not in TYPES:
        raise CodeEraserError(f"There is no setting {name!r}. Use one of: {', '.join(TYPES)}.")
    if name in ("model", "reference") and isinstance(value, str | Path) and value:
        folder = base / Path(value).expanduser()
        return str(folder.resolve() if folder.exists() else value)
    try:
        return msgspec.convert(
            value, TYPES[name], dec_hook=lambda _, v: base / Path(v).expanduser()
        )
    except msgspec.ValidationError as error:
        if choices(name):
            raise CodeEraserError(f"{where} must be one of: {', '.join(choices(name))}.") from None
        raise CodeEraserError(f"{where} has a wrong value. {error}.") from None


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)), None)
