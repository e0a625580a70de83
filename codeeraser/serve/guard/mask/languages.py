"""Guessing what kind of file a text belongs to. The scanner reads that from a file's name."""

import re

# A name that the scanner takes for prose, in which any word after `name =` may be a value.
PROSE = ""

# The first that matches wins.
_CODE = {
    "a.php": r"<\?php|\$\w+->",
    "a.go": r"^(?:package \w+$|func )| := ",
    "a.rs": r"\bfn \w+[(<]|\blet mut |&'static ",
    "a.cpp": r"^#(?:include|define) |\bstd::",
    "a.cs": r"^using System|\{ get;",
    "a.tf": r'^(?:resource|variable|provider) "',
    "a.kt": r"\bval \w+ ?[=:]|\bfun \w+\(",
    "a.java": r"^\s*(?:public|private|protected) \w|^import [\w.]+;",
    "a.ts": r": (?:string|number|boolean)\b.*[;=]|\binterface \w+ \{",
    "a.js": r"\b(?:const|let|var) [\w{\[]|\bfunction\b ?\w*\(|\) => |^import .* from ",
    "a.py": r"^\s*(?:def \w+\(|class \w+[(:]|import \w|from [\w.]+ import |return\b)|\bself\.",
}
_SIGNS = {name: re.compile(sign, re.MULTILINE) for name, sign in _CODE.items()}
_SETTINGS = "a.yaml", "a.conf", "a.sh"
# A call, a subscript, or a line that ends as a statement or a block does.
_ANY_CODE = re.compile(r"""\w\((?:[^()\n]{0,200}\)|\r?$)|\w\[["']|[;{,]\r?$""", re.MULTILINE)


def file_names(text: str) -> tuple[str, ...]:
    """The names to scan `text` under. In doubt there are several, and every finding counts."""
    for name, sign in _SIGNS.items():
        if sign.search(text):
            return name, PROSE
    if _ANY_CODE.search(text):
        return "a.py", "a.js", PROSE
    return PROSE, *_SETTINGS, "a.py"


def is_code(names: tuple[str, ...]) -> bool:
    """Whether a word without quotes is a variable, and no value."""
    return names[0] != PROSE
