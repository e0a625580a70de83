"""`codeeraser lsp`"""

import click


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it
def command() -> int:
    """Run the language server on standard input and output. An editor starts this."""
    from codeeraser_lsp.server import serve

    serve()
    return 0
