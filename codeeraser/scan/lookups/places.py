"""How each language reads an environment variable, and whether that can stand for a literal."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from tree_sitter import Node, Tree

from codeeraser.scan.text.spans import Span

_SCOPES = "block", "statement_block", "compound_statement", "function_body", "body_statement"
_MEMBER_ACCESS = "attribute", "member_expression", "selector_expression", "qualified_type"
_NAMES = "identifier", "package_identifier", "shorthand_property_identifier_pattern"
_BEFORE_A_VALUE = "=", ":=", "(", ",", ":", "[", "{", "=>", "return"
_AFTER_A_VALUE = ",", ";", ")", "]", "}"


@dataclass(frozen=True)
class Idiom:
    # With NAME for the variable.
    lookup: str
    # The types of the nodes that are string literals.
    strings: tuple[str, ...]
    # What joins two strings; None where only a whole literal is replaced.
    joiner: str | None = " + "
    # Nodes in which a literal has to stay one, up to the next function or block.
    barred: tuple[str, ...] = ()
    # By the type of a declaration, what its `const` becomes.
    constants: Mapping[str, str] = field(default_factory=dict)
    # The compiler takes a name that is given a literal for a constant.
    folds: bool = False
    # By the type of a declaration, the declared types that a lookup has.
    typed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The name that the lookup starts with, where a file may well use it for something else.
    module: str = ""
    # Patterns for what stands before and after a variable's fallback. " is either quote.
    fallbacks: tuple[tuple[str, str], ...] = ()
    # The lookup refers to a temporary value.
    borrows: bool = False


def _argument(callee: str) -> tuple[str, str]:
    return rf'{callee}\(\s*"NAME",\s*', r",?\s*\)"


def _operand(read: str, operator: str) -> tuple[str, str]:
    return rf"{read}\s*{operator}\s*", ""


_PYTHON_READ = r"os\.(?:getenv|environ\.get)"
_SCRIPT_READS = r"process\.env\.NAME", r'process\.env\["NAME"\]'
_SCRIPT_STRINGS = "string", "template_string"
_SCRIPT_BARRED = (
    *("jsx_attribute", "literal_type", "enum_body", "template_substitution"),
    "ambient_declaration",
)
_JAVASCRIPT = Idiom(
    "process.env.NAME",
    _SCRIPT_STRINGS,
    barred=_SCRIPT_BARRED,
    module="process",
    fallbacks=tuple(_operand(read, r"(?:\|\||\?\?)") for read in _SCRIPT_READS),
)
_TYPESCRIPT = replace(_JAVASCRIPT, lookup="process.env.NAME!")

IDIOMS = {
    "python": Idiom(
        'os.environ["NAME"]',
        ("string",),
        barred=("concatenated_string", "case_pattern", "interpolation", "type"),
        module="os",
        fallbacks=(
            _argument(_PYTHON_READ),
            _operand(rf'{_PYTHON_READ}\("NAME"(?:,\s*(?:None|""))?\)', "or"),
        ),
    ),
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": Idiom(
        'os.Getenv("NAME")',
        ("interpreted_string_literal", "raw_string_literal"),
        constants={"const_declaration": "var "},
        folds=True,
        typed={"const_spec": ("string",), "var_spec": ("string", "any", "interface{}")},
        module="os",
    ),
    "java": Idiom(
        'System.getenv("NAME")',
        ("string_literal",),
        barred=("annotation", "switch_label", "annotation_type_element_declaration"),
        folds=True,
    ),
    "kotlin": Idiom(
        'System.getenv("NAME")',
        ("string_literal",),
        barred=("annotation", "annotated_expression", "file_annotation"),
        constants={"property_declaration": ""},
        fallbacks=(_operand(r'System\.getenv\("NAME"\)', r"\?:"),),
        folds=True,
    ),
    "c_sharp": Idiom(
        'System.Environment.GetEnvironmentVariable("NAME")',
        ("string_literal", "verbatim_string_literal"),
        barred=("attribute", "parameter", "constant_pattern"),
        constants={"field_declaration": "static readonly ", "local_declaration_statement": ""},
        fallbacks=(
            _operand(r'(?:System\.)?Environment\.GetEnvironmentVariable\("NAME"\)', r"\?\?"),
        ),
        folds=True,
    ),
    "ruby": Idiom(
        'ENV.fetch("NAME")',
        ("string",),
        barred=("chained_string", "in_clause"),
        fallbacks=(_argument(r"ENV\.fetch"), _operand(r'ENV\["NAME"\]', r"\|\|")),
    ),
    "php": Idiom(
        "getenv('NAME')",
        ("string", "encapsed_string"),
        " . ",
        barred=(
            "attribute",
            "const_declaration",
            "formal_parameters",
            "function_static_declaration",
            "property_declaration",
            "enum_case",
        ),
        fallbacks=(_operand(r'getenv\("NAME"\)', r"\?:"), _operand(r'\$_ENV\["NAME"\]', r"\?\?")),
    ),
    "rust": Idiom(
        '&std::env::var("NAME").expect("NAME is not set")',
        ("string_literal",),
        None,
        barred=(
            "const_item",
            "static_item",
            "match_arm",
            "token_tree",
            "attribute",
            "field_expression",
            "field_initializer",
        ),
        typed={"let_declaration": ("&str",)},
        borrows=True,
    ),
    "bash": Idiom('"${NAME:?}"', ("string", "raw_string", "word"), ""),
}


def literal_at(tree: Tree, text: str, span: Span, idiom: Idiom) -> Node | None:
    """The string that holds the value, if a lookup could stand in its place."""
    node = tree.root_node.descendant_for_byte_range(*span)
    around = [node, *ancestors(node)][:3] if node else []
    literal = next((n for n in around if n.type in idiom.strings), None)
    if literal is None or (parent := literal.parent) is None:
        return None
    # A docstring, a tagged template or a key.
    if parent.type in ("expression_statement", "call_expression"):
        return None
    if literal == parent.child_by_field_name("key"):
        return None
    if parent.type == "as_expression" and parent.children[-1].type == "const":
        return None
    if idiom.borrows and not _keeps_a_borrow_alive(text, parent):
        return None
    for outer in ancestors(literal):
        if outer.is_error or outer.type in idiom.barred:
            return None
        # A parenthesis that opens a statement can turn the line before it into a call.
        if outer.type == "expression_statement" and outer.start_byte == literal.start_byte:
            return None
        declared = outer.child_by_field_name("type") if outer.type in idiom.typed else None
        if declared and written(text, declared) not in idiom.typed[outer.type]:
            return None
    return literal


def ancestors(node: Node) -> Iterator[Node]:
    """Up to the next function or block."""
    while node.parent and node.parent.type not in _SCOPES:
        node = node.parent
        yield node


def written(text: str, node: Node) -> str:
    return text[node.start_byte : node.end_byte]


def is_operand(literal: Node) -> bool:
    """Whether a sum in its place needs parentheses: beside an operator or a method call."""
    node = literal
    while node.parent and node.parent.byte_range == node.byte_range:
        node = node.parent
    before, after = node.prev_sibling, node.next_sibling
    while after and "comment" in after.type:
        after = after.next_sibling
    return not (
        before and before.type in _BEFORE_A_VALUE and (not after or after.type in _AFTER_A_VALUE)
    )


def is_shadowed(tree: Tree, text: str, name: str, use: int) -> bool:
    """Whether the file gives another meaning to `name`, which the lookup at `use` starts with."""
    for node in _mentions(tree, text, name):
        outer = next(n for n in (*ancestors(node), node) if n.type != "dotted_name")
        if outer.type == "import_statement":
            # In Python, an import further down in a function makes the name local to all of it.
            if outer.parent != tree.root_node and outer.start_byte > use:
                return True
        elif outer.type == "import_from_statement":
            if node.parent != outer.child_by_field_name("module_name"):
                return True
        elif outer.type not in _MEMBER_ACCESS:
            return True
    return False


def is_needed_as_constant(tree: Tree, text: str, name: str, literal: Node, idiom: Idiom) -> bool:
    """Whether the file uses `name`, which is given `literal`, where only a constant will do."""
    own = set(ancestors(literal))
    return any(
        outer.type in idiom.barred or const_keyword(text, outer, node, idiom)
        for node in _mentions(tree, text, name)
        if node.parent and node.parent.type != "parameter"
        for outer in ancestors(node)
        if outer not in own
    )


def const_keyword(text: str, declaration: Node, inside: Node, idiom: Idiom) -> re.Match[str] | None:
    if declaration.type not in idiom.constants:
        return None
    return re.compile(r"\bconst\b\s*").search(text, declaration.start_byte, inside.start_byte)


def _mentions(tree: Tree, text: str, name: str) -> Iterator[Node]:
    for match in re.finditer(rf"\b{re.escape(name)}\b", text) if name else ():
        node = tree.root_node.descendant_for_byte_range(*match.span())
        if node and node.type in _NAMES:
            yield node


def _keeps_a_borrow_alive(text: str, parent: Node) -> bool:
    """A `let` does, and a function's argument needs no more. `Some(…)` would outlive it."""
    if parent.type == "arguments" and parent.prev_sibling:
        return not re.search(r"\b[A-Z]\w*$", written(text, parent.prev_sibling))
    return parent.type == "let_declaration" and parent.children[1].type != "mutable_specifier"
