"""What tree-sitter knows about a file. A grammar is imported when a file first needs it."""

from codeeraser.scan.syntax.statements import boundaries

__all__ = ["boundaries"]
