import pytest
from markdown_it import MarkdownIt

from codeeraser_lsp.markup import code, escaped, without_links

HOSTILE = [
    "[run](command:codeeraser.erase)",
    "![x](https://example.com/x.png)",
    "<img src=x> &amp; <https://example.com>",
    "`a` ``b`` `",
    "**bold** _x_ ~~y~~ a|b \\",
]


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_shows_users_text_as_it_is(text):
    parse = MarkdownIt().enable("strikethrough").parseInline
    assert [(t.type, t.content) for t in parse(escaped(text))[0].children] == [("text", text)]
    assert [(t.type, t.content) for t in parse(code(text))[0].children] == [("code_inline", text)]


def test_a_line_break_cannot_start_a_new_block():
    assert "\n" not in escaped("a\n\n# b") + code("a\n\n# b")


def test_a_notification_holds_no_link():
    assert without_links("No model [x](command:y).") == "No model [x] (command:y)."
