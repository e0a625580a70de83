"""The parameter that takes a call's argument, where the function is defined in the same file."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

CONSTRUCTORS = ("__init__", "constructor", "__construct", "initialize", "init")
_RECEIVERS = ("self", "cls", "&self", "&mut self")
_MOST_USES = 200


def parameter_at(tree: "Tree", text: str, function: str, position: int) -> "Node | None":
    """Its name's node, in the first definition that has so many parameters."""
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
            body = tree.root_node.descendant_for_byte_range(use.start() - 2, use.end())
            constructor = re.compile(rf"\b(?:{'|'.join(CONSTRUCTORS)}) ?\(")
            opening = (body and constructor.search(text, use.end(), body.end_byte)) or opening
        node = opening and tree.root_node.descendant_for_byte_range(
            opening.end() - 1, opening.end()
        )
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
