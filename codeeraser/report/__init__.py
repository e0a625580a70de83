"""A release's manifest as one HTML file that loads nothing else."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from codeeraser.core.printable import printable
from codeeraser.report.contents import Contents
from codeeraser.report.plots import decoy_plot, loss_plot
from codeeraser.results import DAMAGE_CHECKS, GUARD_DAYS, Caught
from codeeraser.state.manifest import Manifest


def report_html(
    manifest: Manifest,
    caught: Sequence[Caught],
    rotations: Mapping[str, date],
    not_current: str = "",
) -> str:
    contents = Contents(manifest, rotations)
    return render_template(
        Path(__file__).with_name("report.html.jinja"),
        not_current=not_current,
        it=contents,
        m=manifest,
        caught=caught,
        days=GUARD_DAYS,
        damage_checks=DAMAGE_CHECKS,
        today=date.today(),
        decoys=decoy_plot([item.secret for item in contents.erased]),
        curve=loss_plot(manifest.losses),
    )


def render_template(file: Path, **values: object) -> str:
    # It comes with the `ml` extra.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(file.parent),
        autoescape=".html" in file.suffixes,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(file.name).render(printable=printable, **values)


def _as_text(value: object) -> object:
    """Escaping stops tags, but not a file name that turns the rest of its line around."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
