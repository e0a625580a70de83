"""The extension's pages, as HTML in VS Code's colours."""

import shlex
from pathlib import Path

from codeeraser.api.editor import ADVICE, Export, render_template, repository_of
from codeeraser.results import Release
from codeeraser_lsp.markup import command_link
from codeeraser_lsp.project import Project


def render(name: str, **values: object) -> str:
    template = Path(__file__).with_name(f"{name}.html.jinja")
    return render_template(template, link=command_link, **values)


def show(project: Project, title: str, html: str, *, beside: bool = False) -> None:
    """In the extension, which runs none of its scripts."""
    about = {"folder": project.uri, "basis": project.basis}
    project.editor.notify("page", title=project.named(title), html=html, beside=beside, **about)


def in_words(page: str) -> str:
    """For an editor that shows no pages."""
    from markupsafe import Markup

    return Markup(page.partition("</h1>")[2]).striptags()


def serving(release: Release, not_current: str, export: Export, folder: Path) -> str:
    # Without a repository, a command would refuse it.
    history = ["--history"] if repository_of(folder) else []
    script = export.script if history else export.script.replace(" --history ", " ")

    def export_command(form: str) -> str:
        words = ["codeeraser", "export", "--to", form, "--model", release.model.name]
        words += ["--quantize", release.model.quantize, "--adapter", release.adapter]
        words += [] if form == "gguf" else history
        return shlex.join([*words, "--out", f"../{folder.name}-{release.number}-{form}"])

    return render(
        "serving",
        release=release,
        not_current=not_current,
        folder=str(folder),
        servers=[paragraph.splitlines() for paragraph in script.split("\n\n")],
        # A GGUF model can be neither merged nor converted.
        export_command=export.form != "gguf" and export_command,
        advice=ADVICE["adapter"],
    )
