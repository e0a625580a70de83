"""`--help`, and flags that do not go together."""

import click
import pytest

from codeeraser_cli.main import cli
from tests.cli.running import codeeraser

COMMANDS = cli.list_commands(click.Context(cli))


def test_the_help_lists_every_command_under_a_job_with_its_whole_description(tmp_path):
    text = " ".join(codeeraser(tmp_path, "--help").out.split())
    for name in COMMANDS:
        description = cli.get_command(click.Context(cli), name).help.split(".")[0]
        assert f" {name} {description}." in text
    assert "Make it forget: erase " in text


def test_only_help_all_shows_the_rare_flags(tmp_path):
    shown = [codeeraser(tmp_path, "erase", flag).out for flag in ("--help-all", "--help")]
    assert ["--learning-rate" in text for text in shown] == [True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan --staged --history", "--staged does not go with --history."),
        ("scan --not-a-secret a:1 a", "--not-a-secret does not go with a PATH."),
        ("probe --canaries --history", "--canaries does not go with --history."),
        ("verify --fine-tune app", "'app' is not a valid integer"),
    ],
)
def test_a_wrong_combination_is_refused(tmp_path, line, message):
    ran = codeeraser(tmp_path, *line.split())
    assert (ran.code, message in ran.err) == (2, True)
