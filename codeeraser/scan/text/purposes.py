"""What a file's path says that it is for."""

from enum import Enum, auto

from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect, file_type

_TESTS = r"tests?|testing|specs?|e2e|fixtures?|mocks?|fakes?|stubs?|factories|seed(?:s|ers?)?"
_EXAMPLES = r"examples?|samples?|demos?|tutorials?|stories|dummy"
# Each is matched against the words of a name, joined by hyphens.
_FOLDER = expression(
    rf"(?:.+-)?(?:{_TESTS}|{_EXAMPLES})|test-?(?:data|s?-.+)|cypress|playwright|bench(?:marks?|es)?"
    r"|docs?|documentation|github|circleci|buildkite|ci|devcontainer|compose|docker"
    r"|vendor|vendored|third-party|node-modules|yarn"
)
_FILE = expression(
    rf"(?:^|-)(?:{_TESTS}|{_EXAMPLES}|conftest)(?:$|-)"
    r"|^(?:readme|contributing|changelog|travis|appveyor|vagrantfile|phpunit|tox)(?:$|-)"
    r"|-(?:template|dist|feature|min-js)$"
)
_ENVIRONMENT = expression(r"(?:^|-)(?:dev|develop|development|local|ci|compose|vagrant)(?:$|-)")
# Other code is named for its subject, as `LocalAuth.java` is.
_OF_SETTINGS = expression(r"^[a-z]+-[a-z]+$|setting|conf|env|secret|server")
# The folders below these spell a package's name, such as `com.example`.
_PACKAGES = expression(r"(?<![^/])src/main/(?:java|kotlin|scala|groovy)/(?:[^/]+/)*")
_PRODUCTION = expression(r"(?:^|-)(?:prod|production|prd|staging|live)(?:$|-)")
_WORD = expression(r"[A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z])")


class Purpose(Enum):
    PRODUCTION = auto()
    # Tests, examples, documentation, CI, a developer's own settings, and others' code.
    DEVELOPMENT = auto()
    UNKNOWN = auto()


def purpose_of(path: str) -> Purpose:
    """`path` starts at the top of its project."""
    if any(map(_PRODUCTION.search, parts_of(path))):
        return Purpose.PRODUCTION
    (*folders, name), kind = parts_of(_PACKAGES.sub("", path)), file_type(path, "")
    is_settings = kind.dialect is not Dialect.CODE or kind.grammar == "json"
    is_own = _ENVIRONMENT.search(name) and (is_settings or _OF_SETTINGS.search(name))
    is_named = is_own or _FILE.search(name) or any(map(_FOLDER.fullmatch, folders))
    return Purpose.DEVELOPMENT if is_named or kind.translation else Purpose.UNKNOWN


def parts_of(path: str) -> list[str]:
    """Each folder's words and the file's, joined by hyphens."""
    return ["-".join(_WORD.findall(part)).lower() for part in path.split("/")]
