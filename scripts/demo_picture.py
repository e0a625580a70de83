"""Draw the README's picture from a recording of the demo.

script --quiet --command "stty cols 100; codeeraser demo" demo.log
.venv/bin/python scripts/demo_picture.py demo.log docs/images/demo.svg
"""

import io
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

_WIDTH = 100


def main(recording: str, picture: str) -> None:
    # Where the clone lies is nobody's business.
    text = Path(recording).read_bytes().decode().replace(f"{Path.cwd()}/", "")
    lines = text.split("\r\n")
    first = max(i for i, line in enumerate(lines) if "passed the full gate" in line)
    last = max(i for i, line in enumerate(lines) if "Try it yourself" in line)
    console = Console(record=True, width=_WIDTH, file=io.StringIO())
    console.print(Text.from_ansi("\n".join(lines[first:last]).rstrip()))
    svg = console.export_svg(title="codeeraser demo", unique_id="demo")
    # It would ask another site for its font.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    Path(picture).write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
