"""What tree-sitter knows about a file. A grammar is imported when a file first needs it."""
