"""The edits that swap a secret for a lookup.

They insert and delete, but copy no text: what stands beside the value may be a secret too.
Where the result might not compile, there are none.
"""

import re
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from codeeraser.scan.lookups import places
from codeeraser.scan.lookups.places import IDIOMS, Idiom, written
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Finding
from codeeraser.scan.syntax.literals import names_given_to
from codeeraser.scan.syntax.parsers import parse
from codeeraser.scan.text.filetypes import file_type
from codeeraser.scan.text.lines import line_start
from codeeraser.scan.text.spans import Span

_OPENING = re.compile(r"""([rRbBfFuU]{0,2}|@)("{3}|'{3}|["'`])""")
_FORMAT_FIELD = re.compile(r"%[-#+.\d]*[(dqrsv]|(?<![$#])\{[\w.:!]*\}")
# They share Python's grammar, but have no `os`.
_NOT_PROGRAMS = ".pyi", ".bzl"

_PYTHON_OS = re.compile(r"import\s(?:.*,)?\s*os(?:\.\w+)*\s*(?:,|$)")
_GO_OS = re.compile(r'(?m)^(?:import)?[\s(]*"os"')
_GO_COMMENT = re.compile(r"[ \t]*//[^\r\n]*")

# The system sets these, so a lookup would quietly give the wrong value.
_SYSTEM = re.compile(
    r"(?:OLD)?PWD|PATH|HOME|USER(?:NAME)?|LOGNAME|HOST(?:NAME)?|SHELL|TERM|LANG|MAIL|TE?MP|OS|E?UID"
    r"|RANDOM|DISPLAY"
)


class Edit(NamedTuple):
    span: Span
    text: str


class Lookup(NamedTuple):
    variable: str
    # In order, and apart.
    edits: list[Edit]


def lookup_for(text: str, finding: Finding, masker: Masker) -> Lookup | None:
    grammar = file_type(finding.path, text).grammar or ""
    idiom = IDIOMS.get(grammar)
    tree = parse(text, grammar) if idiom else None
    if not (idiom and tree) or finding.path.endswith(_NOT_PROGRAMS):
        return None
    literal = places.literal_at(tree, text, finding.span, idiom)
    if literal is None or places.is_shadowed(tree, text, idiom.module, literal.start_byte):
        return None
    name = next(names_given_to(tree, text, finding.span), "")
    if literal.parent and literal.parent.type == "variable_assignment":
        name = written(text, literal.parent.children[0])
    if idiom.folds and places.is_needed_as_constant(tree, text, name, literal, idiom):
        return None
    # More than quotes and a prefix stand around the value.
    part = literal.end_byte - literal.start_byte > finding.span[1] - finding.span[0] + 6
    edits: list[Edit] | None
    call = _fallback(text, literal, finding.span, idiom)
    if call and is_fit_to_show(call.variable, finding, masker):
        variable, edits = call
    else:
        others = text[: literal.start_byte].removesuffix(f"{name}=") + text[literal.end_byte :]
        variable = variable_for(name, finding, masker, others, part=part)
        lookup = idiom.lookup.replace("NAME", variable)
        if grammar == "bash":
            edits = _in_shell(text, literal, finding.span, lookup)
        else:
            edits = _in_code(text, literal, finding.span, lookup, idiom)
    thawed = _without_const(text, literal, idiom)
    if edits is None or thawed is None:
        return None
    if needed := missing_import(grammar, tree.root_node, text, literal.start_byte):
        thawed.insert(0, Edit((needed[0], needed[0]), needed[1]))
    edits = thawed + edits
    result = parse(applied(text, edits), grammar)
    if result is None or _errors(result.root_node) > _errors(tree.root_node):
        return None
    return Lookup(variable, edits)


def applied(text: str, edits: list[Edit]) -> str:
    for (start, end), new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def _fallback(text: str, literal: Node, span: Span, idiom: Idiom) -> Lookup | None:
    """Where the secret stands in for a variable that is not set, only that variable is read."""
    quoted = literal.byte_range == (span[0] - 1, span[1] + 1)
    for outer in islice(places.ancestors(literal), 3 * quoted):
        before, after = text[outer.start_byte : span[0] - 1], text[span[1] + 1 : outer.end_byte]
        for opening, closing in idiom.fallbacks:
            pattern = opening.replace("NAME", r"(?P<name>\w+)").replace('"', "[\"']")
            if (read := re.search(rf"(?<![\w.$]){pattern}\Z", before)) and re.fullmatch(
                closing, after
            ):
                start, lookup = outer.start_byte + read.start(), idiom.lookup
                edit = Edit((start, outer.end_byte), lookup.replace("NAME", read["name"]))
                return Lookup(read["name"], [edit])
    return None


def _in_code(text: str, literal: Node, span: Span, lookup: str, idiom: Idiom) -> list[Edit] | None:
    first, last = literal.start_byte, literal.end_byte
    if not (opening := _OPENING.match(text, first)):
        return None
    prefix, quote = opening.groups()
    # A suffix, such as C#'s u8, makes it another type.
    if not text.endswith(quote, first, last):
        return None
    if "b" in prefix.lower():
        if not lookup.startswith("os.environ"):
            return None
        lookup += ".encode()"
    has_head, has_tail = opening.end() < span[0], span[1] < last - len(quote)
    if not (has_head or has_tail):
        return [Edit((first, last), lookup)]
    # A key's body is only part of the key, and Java's text blocks cannot be cut.
    if idiom.joiner is None or len(quote) > 1 or "-----" in text[first : span[0]]:
        return None
    # In a format string, a % or a brace in the variable's value would be read as a field.
    rest = text[first : span[0]] + text[span[1] : last]
    if "f" not in prefix.lower() and _FORMAT_FIELD.search(rest):
        return None
    new = quote + idiom.joiner + lookup if has_head else lookup
    new += idiom.joiner + prefix + quote if has_tail else ""
    start, end = span[0] if has_head else first, span[1] if has_tail else last
    if not places.is_operand(literal):
        return [Edit((start, end), new)]
    return [Edit((first, first), "("), Edit((start, end), new), Edit((last, last), ")")]


def _in_shell(text: str, literal: Node, span: Span, lookup: str) -> list[Edit]:
    first, last = literal.start_byte, literal.end_byte
    if literal.type == "word":
        return [Edit(span, lookup)]
    if span == (first + 1, last - 1):
        return [Edit((first, last), lookup)]
    return [Edit(span, lookup.strip('"') if text[first] == '"' else f"'{lookup}'")]


def _without_const(text: str, literal: Node, idiom: Idiom) -> list[Edit] | None:
    """A lookup is no constant. None where other constants share the declaration."""
    for node in places.ancestors(literal):
        if keyword := places.const_keyword(text, node, literal, idiom):
            shared = text.startswith("(", keyword.end())
            return None if shared else [Edit(keyword.span(), idiom.constants[node.type])]
    return []


def _errors(root: Node) -> int:
    count, pending = 0, [root]
    while pending:
        node = pending.pop()
        count += node.is_error or node.is_missing
        pending += [child for child in node.children if child.has_error]
    return count


def missing_import(grammar: str, root: Node, text: str, use: int) -> tuple[int, str] | None:
    """Where to insert what, so that `os` is known at the offset `use`."""
    newline = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
    before = [(n, text[n.start_byte : n.end_byte]) for n in root.children if n.start_byte <= use]
    if grammar == "python":
        if any(n.type == "import_statement" and _PYTHON_OS.match(code) for n, code in before):
            return None
        first = next(node for node, _ in before if not _is_python_header(node))
        gap = "" if first.type.startswith("import") else newline
        return line_start(text, first.start_byte), f"import os{newline}{gap}"
    if grammar == "go":
        imports = [(node, code) for node, code in before if node.type == "import_declaration"]
        if any(_GO_OS.search(code) for _, code in imports):
            return None
        for node, code in imports:
            if block := re.match(r"import\s*\((?=[\r\n])", code):
                return node.start_byte + block.end(), f'{newline}\t"os"'
        ends = [node.end_byte for node, _ in before if node.type == "package_clause"]
        if not ends:
            return 0, f'import "os"{newline}'
        comment = _GO_COMMENT.match(text, ends[0])
        return comment.end() if comment else ends[0], f'{newline * 2}import "os"'
    return None


def _is_python_header(node: Node) -> bool:
    is_docstring = node.type == "expression_statement" and node.children[0].type == "string"
    return is_docstring or node.type in ("comment", "future_import_statement")


def is_fit_to_show(name: str, finding: Finding, masker: Masker) -> bool:
    """A name may be a secret itself, or spell out its value."""
    return masker.path(name) == name and _letters(finding.value.reveal()) not in _letters(name)


def variable_for(name: str, finding: Finding, masker: Masker, others: str, *, part: bool) -> str:
    """After the `name` that the value is given to, or is a `part` of.

    Two secrets must not end up in one variable, so it is none that `others`, the rest of the
    file, reads or sets.
    """
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)
    if not words or words[0].isdigit() or not is_fit_to_show(name, finding, masker):
        words = re.findall(r"[A-Za-z]+", finding.rule) or ["secret"]
    elif part or _SYSTEM.fullmatch("_".join(words).upper()):
        words.append("password" if "password" in finding.rule else "secret")
    variable = base = "_".join(words).upper()
    number = 1
    while re.search(
        rf"""(?i:env)[\w.:]{{0,20}}[\[(.]\s*["']?{variable}\b|\$\{{{variable}:\?"""
        rf"|(?<![^\s;]){variable}=",
        others,
    ):
        number += 1
        variable = f"{base}_{number}"
    return variable


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
