import pytest

from codeeraser.scan.syntax.parsers import boundaries


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        ("a.py", "§title = '書📚'\n§def f():\n    §x = g(\n        1,\n    ); §y = {§'a': 1}\n"),
        ("a.js", "§const a = {§b: 1,\n §c: [\n2]};\r\n§run(a);"),
        ("a.rb", "§a = f(1,\n  2)\n§puts a\n"),
        ("a.yaml", "§db:\n  §note: |\n    one\n    two\n  §port: 1\n"),
        (".env", "§A=1\r\n§B=2\r§C=3\n"),
    ],
)
def test_boundaries_are_where_statements_and_entries_start(path, marked):
    parts = marked.split("§")
    expected = [len("".join(parts[:count])) for count in range(1, len(parts))]
    assert boundaries("".join(parts), path) == expected


def test_deep_nesting_is_no_trouble():
    assert boundaries("x = " + "[" * 20_000 + "]" * 20_000, "a.py") == [0]
