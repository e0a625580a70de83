"""Printing a benchmark's figures as they come."""

from collections.abc import Iterable


def print_figures(figures: Iterable[tuple[str, bool]]) -> bool:
    """Each is a line, and whether it is within its limit. Returns whether any is not."""
    missed = False
    for line, met in figures:
        print(line if met else f"{line}  MISSED", flush=True)
        missed |= not met
    return missed
