"""What a file's name says about how to read it."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from codeeraser.scan.text.expressions import expression


class Dialect(Enum):
    """What an unquoted word after `name =` is."""

    CODE = auto()  # a variable
    CONFIG = auto()  # a value, up to the end of the line
    SHELL = auto()  # a value, up to a space
    PROSE = auto()  # any of these


class FileType(NamedTuple):
    dialect: Dialect
    grammar: str | None = None
    # Written by a package manager, and full of digests.
    lock_file: bool = False
    # The words of a user interface, under names such as `password`.
    translation: bool = False


_GRAMMARS = {
    "python": (Dialect.CODE, "py pyi pyw bzl"),
    "javascript": (Dialect.CODE, "js jsx mjs cjs"),
    "typescript": (Dialect.CODE, "ts mts cts"),
    "tsx": (Dialect.CODE, "tsx"),
    "go": (Dialect.CODE, "go"),
    "java": (Dialect.CODE, "java"),
    "rust": (Dialect.CODE, "rs"),
    "c": (Dialect.CODE, "c"),
    "cpp": (Dialect.CODE, "h cc cpp cxx hh hpp hxx cu cuh ino"),
    "c_sharp": (Dialect.CODE, "cs"),
    "ruby": (Dialect.CODE, "rb rake gemspec gemfile rakefile vagrantfile"),
    "php": (Dialect.CODE, "php phtml"),
    "kotlin": (Dialect.CODE, "kt kts"),
    "swift": (Dialect.CODE, "swift"),
    "hcl": (Dialect.CODE, "tf tfvars hcl"),
    "json": (Dialect.CODE, "json jsonc ipynb tfstate"),
    "bash": (Dialect.SHELL, "sh bash zsh ksh bashrc zshrc profile bash_profile envrc"),
    "yaml": (Dialect.CONFIG, "yaml yml"),
    "toml": (Dialect.CONFIG, "toml"),
    "xml": (Dialect.PROSE, "xml config csproj props plist xsd xaml resx"),
}
_WITHOUT_GRAMMAR = {
    Dialect.CODE: "scala groovy gradle dart lua pl pm r ex exs erl clj hs m mm vb fs ps1 psm1 "
    "vue svelte jl zig sol pyx pxd map",
    Dialect.CONFIG: "env ini cfg conf cnf properties npmrc yarnrc pypirc gitconfig s3cfg "
    "credentials service flaskenv xcconfig",
    Dialect.SHELL: "dockerfile containerfile makefile mk bat cmd fish procfile",
}
_TYPES = {
    ending: FileType(dialect, grammar)
    for grammar, (dialect, endings) in _GRAMMARS.items()
    for ending in endings.split()
} | {
    ending: FileType(dialect)
    for dialect, endings in _WITHOUT_GRAMMAR.items()
    for ending in endings.split()
}
_UNKNOWN = FileType(Dialect.PROSE)
_LOCK_FILE_ENDINGS = (
    *(".lock", ".lockfile", "/npm-shrinkwrap.json", "/go.sum", "/go.work.sum", "/package.resolved"),
    *("/record", *(f"{sign}lock.{form}" for sign in ".-" for form in ("json", "yaml", "hcl"))),
)
# It starts with one of a few characters, so that a search passes quickly over the others.
_TRANSLATION = expression(
    r"[/_.-](?:(?:locales?|i18n|l10n|intl|nls|langs?|languages?|translations?|messages)[/_.]"
    r"|(?<=\.)(?:pot?|arb|xlf|xliff|strings|ftl|resx)$|(?<=/)strings\.(?:xml|json)$"
    r"|(?<=[/.])(?:ar|de|en|es|fr|it|ja|ko|nl|pl|pt|ru|sv|tr|zh)(?:[_-]\w\w)?\.(?:json|ya?ml)$)"
)
# Archives, documents, databases and data sets are binary too, but there is text inside them.
_NO_TEXT = (
    "png jpg jpeg gif bmp ico icns webp avif heic tif tiff psd tga exr dds "
    "mp3 wav flac ogg opus aac m4a mp4 m4v mov avi mkv webm ttf otf ttc woff woff2 eot "
    "fbx glb blend safetensors gguf onnx pt pth ckpt tflite bin exe dll so dylib o a wasm"
)
_NO_TEXT_ENDINGS = tuple(f".{ending}" for ending in _NO_TEXT.split())
_COMPRESSED = ("", ".gz", ".zst", ".zstd")
# Files that may be data sets. The plain ones can be read as ordinary files too.
PLAIN_DATA_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
CSV_ENDINGS = tuple(ending + more for ending in (".csv", ".tsv") for more in _COMPRESSED)
TABLE_ENDINGS = (".parquet", ".arrow")
DATA_ENDINGS = (*(e + more for e in PLAIN_DATA_ENDINGS for more in _COMPRESSED), *TABLE_ENDINGS)
_INTERPRETER = expression(r"#!.{0,60}?\b(python|node|ruby|php|(?:ba|z|k|da)?sh)[\d.]*\b")
_INTERPRETED = {"python": "py", "node": "js", "ruby": "rb", "php": "php"}


def file_type(path: str, text: str) -> FileType:
    shebang = _INTERPRETER.match(text)
    return _type_of("/" + path.replace("\\", "/").lower(), shebang[1] if shebang else "")


@lru_cache(maxsize=4096)
def _type_of(path: str, interpreter: str) -> FileType:
    if path.endswith((".md", ".rst", ".html")):
        return _UNKNOWN
    name, found = path.rpartition("/")[2], _UNKNOWN
    # The last known ending counts, for `.env.local`, `app.yaml.j2` and `Dockerfile.dev`.
    for part in name.split("."):
        found = _TYPES.get(part, found)
    if found is _UNKNOWN and interpreter:
        return _TYPES[_INTERPRETED.get(interpreter, "sh")]
    if path.endswith(_LOCK_FILE_ENDINGS) or (name.startswith("pylock") and name.endswith(".toml")):
        return found._replace(lock_file=True)
    return found._replace(translation=True) if _TRANSLATION.search(path) else found


def data_ending(path: str) -> str:
    """The ending that lets a file be a data set, if it has one."""
    name = path.lower()
    return next(filter(name.endswith, DATA_ENDINGS)) if name.endswith(DATA_ENDINGS) else ""


def holds_no_text(path: str) -> bool:
    """Whether it is named as media, a font, a model's weights or machine code."""
    return path.lower().endswith(_NO_TEXT_ENDINGS)
