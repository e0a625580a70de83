"""A digest of all that decides what the scanner finds in a text."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from codeeraser import __version__
from codeeraser.core.settings import GITLEAKS
from codeeraser.scan.rules.gitleaks import read_gitleaks

_PACKAGE = Path(__file__).parent


def scanner_identity() -> str:
    """The scanner's own files count, since a checkout changes them under one version number.

    Every installed package counts too, so that no grammar or validator is overlooked.
    """
    # It takes as long to import as a hook takes to scan, and only `refresh` needs it.
    from importlib.metadata import distributions

    files = sorted(file for file in _PACKAGE.rglob("*") if file.suffix in (".py", ".toml"))
    packages = sorted(f"{package.name} {package.version}" for package in distributions())
    return _digest(__version__, sys.version, packages, [file.read_bytes() for file in files])


def rules_identity(rules: Sequence[Mapping[str, Any]]) -> str:
    return _digest(rules, [read_gitleaks(t[GITLEAKS]).rules for t in rules if GITLEAKS in t])


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
