"""Telling a literal from code, and finding the name that a literal is given to."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import TYPE_CHECKING

from codeeraser.scan.text.expressions import expression

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

_MOST_LEVELS = 12
_MOST_SIBLINGS = 64
_TEXT_NODES = ("text", "jsx_text", "preproc_arg", "uninterpreted")
_STRINGS = ("string", "heredoc", "nowdoc", "template_literal")
_INTERPOLATED = ("interpolat", "substitution", "variable", "expression")
_COMPARISONS = {"==", "===", "!=", "!=="}
_BINDERS = {"=", ":", ":=", "=>", "||=", "??=", "?=", "to", *_COMPARISONS}
_NAME_FIELDS = ("left", "name", "key", "declarator", "pattern", "property")
# Names that only say which part of a wrapper holds the value.
_SLOTS = {"default", "defaultvalue", "default_value", "value", "fallback", "prod", "production"}
# Calls that give back what they were given.
_WRAPPER = expression(
    r"(?i)(?:\[\]byte|some|str|string(?:builder|buffer)?|(?:get|to)?bytes|bytearray|data|encode"
    r"|strdup|from|of|new|field|secret(?:str|bytes|string)?|(?:access|api)(?:token|key)"
    r"|(?:unwrap_?)?or(?:_?else|_?default)?|coalesce|b64decode|fromhex|atob|sensitive"
    r"|qstring(?:literal)?|trim|b(?:ase)?64_?encode)$"
)
# Calls that compare two values, that store one in their receiver, and that copy into an argument.
_COMPARES = expression(r"(?i)\w*(?:equals?\w*|cmp|compare\w*|eql)")
_STORES = expression(r"(?i)assign|set|store|append|push_str|replace|(?:copy|extend)_from_slice")
_COPIES = expression(r"(?:str[nl]?|wcsn?|mem)cpy(?:_s)?|sn?printf|copy")
# No name reaches into these.
_BOUNDS = ("subscript", "index", "element_ref", "statement")
_CONSTRUCTS = ("init_declarator", "field_initializer")
_LOOKUP = expression(r"(?i)env|get(?!_?password)|fetch|config|setting|option|flag|string")
_LAST_NAME = expression(r"([\w.-]+)(?:\[\w*\])?\W*$")
# In HCL's grammar the bracket is no part of the arguments.
_CALLEE = expression(r"((?:\[\])?(?:\w+::)?[\w.]+)[!?]?\s*\(?$")
_VARIABLE = expression(r"\$[a-z_][a-zA-Z_]*\d?\b")
_METHOD = expression(r"\.(\w+)\??\(")

CONSTRUCTORS = ("__init__", "constructor", "__construct", "initialize", "init")
_RECEIVERS = ("self", "cls", "&self", "&mut self")
_MOST_USES = 200


class Place(Enum):
    LITERAL = auto()  # the whole of a string literal
    EMBEDDED = auto()  # a part of a string or a comment
    CODE = auto()
    UNKNOWN = auto()


def _node_at(tree: "Tree", span: tuple[int, int]) -> "Node | None":
    return tree.root_node.descendant_for_byte_range(*span)


def place_of(tree: "Tree", span: tuple[int, int]) -> Place:
    if literal := _literal(node := _node_at(tree, span)):
        whole = span[0] - literal.start_byte <= 5 and literal.end_byte - span[1] <= 4
        return Place.LITERAL if whole else Place.EMBEDDED
    if node and ("comment" in node.type or node.type in _TEXT_NODES):
        return Place.EMBEDDED
    # After an error anywhere, the parser may have strings and code the wrong way round.
    root = tree.root_node
    return Place.UNKNOWN if root.has_error or node == root else Place.CODE


def constant_part(tree: "Tree", text: str, span: tuple[int, int]) -> str:
    """The text at `span`, without what its string interpolates."""
    literal, constant, at = _literal(_node_at(tree, span)), "", span[0]
    for child in literal.named_children if literal else ():
        if any(part in child.type for part in _INTERPOLATED) and at <= child.start_byte < span[1]:
            constant, at = constant + text[at : child.start_byte], child.end_byte
        # Kotlin's grammar sets only the sign of `$name` apart.
        elif child.end_byte - child.start_byte == 1 and (
            name := _VARIABLE.match(text, child.start_byte, span[1])
        ):
            constant, at = constant + text[at : child.start_byte], name.end()
    return constant + text[at : span[1]]


def names_given_to(tree: "Tree", text: str, span: tuple[int, int]) -> Iterator[str]:
    """The variable, key or parameter that takes the literal at `span`, then those around it."""
    node, position = _literal(_node_at(tree, span)), 0
    for _ in range(_MOST_LEVELS):
        if node is None or (parent := node.parent) is None or parent.is_error:
            return
        kind = parent.type
        if parent.child_count > _MOST_SIBLINGS or _is_suffix(parent, node):
            return
        # Recovering from an error, the parser may have joined two statements.
        if node.prev_sibling and any(child.is_error for child in parent.children):
            return
        is_labelled = kind == "block" and parent.children[0].type == "identifier"
        if is_labelled and parent.named_child_count > 3:
            yield _last_name(text, parent.named_children[1]) or ""  # HCL: variable "name" {}
        if name := _bound_name(text, parent, node, position):
            if name.lower() not in _SLOTS:
                yield name
        elif kind.endswith(("arguments", "argument_list")):
            if name := _name_by_call(tree, text, parent, node):
                yield name
                return
            if parent.parent and parent.parent.type in _CONSTRUCTS:
                yield _last_name(text, parent.parent.children[0]) or ""
                return
            if not _passes_through(text, parent, node):
                return
        elif name := _compared_with(text, parent, node):
            yield name
            return
        elif any(part in kind for part in _BOUNDS):
            return
        position = parent.named_children.index(node) if node.is_named else 0
        node = parent


def names_around(tree: "Tree", text: str, span: tuple[int, int]) -> Iterator[str]:
    """For a literal in a call, and in each call around that: the function with its class, and a
    constant before the literal. Then the name that their result is given to.
    """
    node, is_in_call = _literal(_node_at(tree, span)), False
    for _ in range(_MOST_LEVELS):
        if node is None or (parent := node.parent) is None or parent.is_error:
            return
        if parent.child_count > _MOST_SIBLINGS or any(part in parent.type for part in _BOUNDS):
            return
        if parent.type.endswith(("arguments", "argument_list")):
            is_in_call, before = True, node.prev_named_sibling
            callee, option = _callee(text, parent), (before and _last_name(text, before)) or ""
            yield callee if callee[:1].isupper() else callee.rpartition(".")[2]
            yield option if option.rpartition(".")[2].isupper() else ""
        elif name := _bound_name(text, parent, node, 0):
            if is_in_call:
                yield name
            if name.lower() not in _SLOTS:
                return
        node = parent


def _literal(node: "Node | None") -> "Node | None":
    """The string that holds `node`, unless an interpolation lies between them."""
    found = None
    for _ in range(4):
        if node is None or "interpolation" in node.type or "substitution" in node.type:
            break
        if node.type != "concatenated_string" and any(part in node.type for part in _STRINGS):
            found = node
        node = node.parent
    return found


def _is_suffix(parent: "Node", node: "Node") -> bool:
    """`password + "@host"` adds to a value that is kept elsewhere."""
    first, *rest = parent.children
    return node in rest and rest[0].type == "+" and "string" not in first.type


def _bound_name(text: str, parent: "Node", value: "Node", position: int) -> str | None:
    if parent.type == "init_declarator":  # C++ needs no sign before braces
        return _last_name(text, parent.children[0])
    if "conditional" in parent.type or "ternary" in parent.type:
        return None
    before = [child for child in parent.children if child.end_byte <= value.start_byte]
    if len(before) < 2 or text[before[-1].start_byte : before[-1].end_byte] not in _BINDERS:
        return None
    fields = (parent.child_by_field_name(field) for field in _NAME_FIELDS)
    target = next((node for node in fields if node and node != value), None)
    if target is None:
        target = before[-2]
        if target.type == "variable_declaration":  # Kotlin keeps the type in here
            target = target.children[0]
    # `user, password = "a", "b"` pairs off by position.
    if 1 < target.named_child_count == value.named_child_count and "list" in target.type:
        target = target.named_children[position]
    return _last_name(text, target)


def _compared_with(text: str, parent: "Node", first: "Node") -> str | None:
    """The other side, where the literal stands first: before a sign, or as a call's receiver."""
    if parent.children[0] != first or parent.child_count < 2:
        return None
    if parent.children[1].type in _COMPARISONS:
        return _last_name(text, parent.children[-1])
    method = _METHOD.match(text, first.end_byte)
    bracket = method and _COMPARES.fullmatch(method[1]) and method.end() - 1
    call = parent if bracket and bracket < parent.end_byte else parent.parent
    opening = bracket and call and call.descendant_for_byte_range(bracket, bracket + 1)
    other = opening.next_named_sibling if opening else None
    return _last_name(text, other) if other else None


def _name_by_call(tree: "Tree", text: str, arguments: "Node", argument: "Node") -> str | None:
    """The operand that a call compares or fills with this argument, or else its parameter."""
    if not argument.is_named or not (callee := _callee(text, arguments)):
        return None
    receiver, _, function = callee.rpartition(".")
    others = [child for child in arguments.named_children if child != argument]
    position = arguments.named_children.index(argument)
    if _COMPARES.fullmatch(function):
        return _last_name(text, others[0]) if others and position < 2 else receiver
    if _COPIES.fullmatch(function) and position:
        return _last_name(text, others[0])
    if _STORES.fullmatch(function) and not position and not any(map(_literal, others)):
        return receiver
    parameter = _parameter_at(tree, text, function, position)
    return parameter and _last_name(text, parameter)


def _callee(text: str, arguments: "Node") -> str:
    callee = _CALLEE.search(text[max(0, arguments.start_byte - 60) : arguments.start_byte])
    return callee[1].replace("::", ".") if callee else ""


def _passes_through(text: str, arguments: "Node", argument: "Node") -> bool:
    """Whether a call's result may be this argument: a wrapper, or a lookup's default."""
    if not (callee := _callee(text, arguments)):
        return False
    if text.startswith("default", argument.start_byte):
        return True
    if argument == arguments.named_children[0]:
        return bool(_WRAPPER.fullmatch(callee.rpartition(".")[2]))
    return argument == arguments.named_children[1] and bool(_LOOKUP.search(callee))


def _last_name(text: str, node: "Node") -> str | None:
    written = text[max(node.start_byte, node.end_byte - 80) : node.end_byte]
    # A quoted key such as "Cloud::Gateway::ApiKey" names a type.
    match = None if "string" in node.type and "::" in written else _LAST_NAME.search(written)
    return match[1] if match else None


def _parameter_at(tree: "Tree", text: str, function: str, position: int) -> "Node | None":
    """Its name's node, in the file's first definition that has so many parameters."""
    for parameters in _definitions(tree, text, function):
        names = [name for child in parameters for name in _names(child)]
        names = [name for name in names if text[name.start_byte : name.end_byte] not in _RECEIVERS]
        if position < len(names):
            return names[position]
    return None


def _definitions(tree: "Tree", text: str, function: str) -> Iterator[list["Node"]]:
    """A class stands for its constructor."""
    name = re.escape(function)
    for use in islice(re.finditer(rf"{name}(?<!\w{name})\b( ?\()?", text), _MOST_USES):
        opening: re.Match[str] | None = use if use[1] else None
        if text.endswith("class ", 0, use.start()):
            body = _node_at(tree, (use.start() - 2, use.end()))
            constructor = re.compile(rf"\b(?:{'|'.join(CONSTRUCTORS)}) ?\(")
            opening = (body and constructor.search(text, use.end(), body.end_byte)) or opening
        node = opening and _node_at(tree, (opening.end() - 1, opening.end()))
        if node and (around := node.parent):
            # Swift has no node for the list.
            is_list = "parameter" in around.type
            yield [child for child in around.named_children if is_list or child.type == "parameter"]


def _names(parameter: "Node") -> list["Node"]:
    """Go declares several with one type."""
    if "comment" in parameter.type:
        return []
    for field in ("name", "pattern", "declarator", "left"):
        if names := parameter.children_by_field_name(field):
            return [name for name in names if "type" not in name.type]
    return parameter.named_children[:1] or [parameter]
