"""The edits that swap a secret for a lookup.

They insert and delete, but copy no text: what stands beside the value may be a secret too.
Where the result might not compile, there are none.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from codeeraser.scan.filetypes import file_type
from codeeraser.scan.masking import Masker
from codeeraser.scan.records import Finding
from codeeraser.scan.syntax.literals import names_given_to
from codeeraser.scan.syntax.parsing import parse
from codeeraser_lsp.lookups.idioms import IDIOMS, Idiom
from codeeraser_lsp.lookups.imports import missing_import

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

Span = tuple[int, int]
_OPENING = re.compile(r"""([rRbBfFuU]{0,2}|@)("{3}|'{3}|["'`])""")
_SCOPES = "block", "statement_block", "compound_statement", "function_body", "body_statement"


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
    if not (idiom and tree and (literal := _literal(tree, finding.span, idiom))):
        return None
    variable = _variable(tree, text, finding, literal, masker, idiom)
    lookup = idiom.lookup.replace("NAME", variable)
    edits: list[Edit] | None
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


def _literal(tree: "Tree", span: Span, idiom: Idiom) -> "Node | None":
    """The string that holds the value, if any expression could stand in its place."""
    node = tree.root_node.descendant_for_byte_range(*span)
    around = [node, *_ancestors(node)][:3] if node else []
    literal = next((n for n in around if n.type in idiom.strings), None)
    if literal is None or (parent := literal.parent) is None:
        return None
    # A docstring, a tagged template or a key.
    if parent.type in ("expression_statement", "call_expression"):
        return None
    if literal == parent.child_by_field_name("key"):
        return None
    if any(n.is_error or n.type in idiom.barred for n in _ancestors(literal)):
        return None
    return literal


def _ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent and node.parent.type not in _SCOPES:
        node = node.parent
        yield node


def _variable(
    tree: "Tree", text: str, finding: Finding, literal: "Node", masker: Masker, idiom: Idiom
) -> str:
    """After the name that the value is given to, unless that name could give a secret away."""
    parent = literal.parent
    if parent and parent.type == "variable_assignment":
        name = text[parent.start_byte : parent.children[0].end_byte]
    else:
        name = next(names_given_to(tree, text, finding.span), "")
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)
    value = re.sub(r"[\W_]", "", finding.value.reveal()).lower()
    if (
        not words
        or masker.path(name) != name
        or value in "".join(words).lower()
        or name[0].isdigit()
    ):
        words = re.findall(r"[A-Za-z]+", finding.rule) or ["secret"]
    elif literal.end_byte - literal.start_byte > finding.span[1] - finding.span[0] + 8:
        words.append("password" if "password" in finding.rule else "secret")
    variable = base = "_".join(words).upper()
    number = 1
    # Two secrets must not end up in one variable.
    while re.search(re.escape(idiom.lookup.replace("NAME", variable)) + r"(?!\w)", text):
        number += 1
        variable = f"{base}_{number}"
    return variable


def _in_code(
    text: str, literal: "Node", span: Span, lookup: str, idiom: Idiom
) -> list[Edit] | None:
    first, last = literal.start_byte, literal.end_byte
    if not (opening := _OPENING.match(text, first)):
        return None
    prefix, quote = opening.groups()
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
    new = quote + idiom.joiner + lookup if has_head else lookup
    new += idiom.joiner + prefix + quote if has_tail else ""
    start, end = span[0] if has_head else first, span[1] if has_tail else last
    if text[last:].lstrip(" \t")[:1] in ("", "\r", "\n", ",", ";", ")", "]", "}") and (
        text[:first].rstrip()[-1:] in ("=", "(", ",", ":", "[", ">")
    ):
        return [Edit((start, end), new)]
    # Beside an operator or a method call, the sum has to stay one operand.
    return [Edit((first, first), "("), Edit((start, end), new), Edit((last, last), ")")]


def _in_shell(text: str, literal: "Node", span: Span, lookup: str) -> list[Edit]:
    first, last = literal.start_byte, literal.end_byte
    if literal.type == "word":
        return [Edit(span, lookup)]
    if span == (first + 1, last - 1):
        return [Edit((first, last), lookup)]
    return [Edit(span, lookup.strip('"') if text[first] == '"' else f"'{lookup}'")]


def _without_const(text: str, literal: "Node", idiom: Idiom) -> list[Edit] | None:
    """A lookup is no constant. None where other constants share the declaration."""
    for node in _ancestors(literal):
        if node.type in idiom.constants:
            keyword = re.compile(r"\bconst\s+").search(text, node.start_byte, literal.start_byte)
            if keyword and text.startswith("(", keyword.end()):
                return None
            return [Edit(keyword.span(), idiom.constants[node.type])] if keyword else []
    return []


def _errors(root: "Node") -> int:
    count, pending = 0, [root]
    while pending:
        node = pending.pop()
        count += node.is_error or node.is_missing
        pending += [child for child in node.children if child.has_error]
    return count
