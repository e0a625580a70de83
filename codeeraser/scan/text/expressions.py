"""Regular expressions that are compiled when they are first used.

Compiling all of the detectors' would take longer than scanning a commit, which needs few of them.
"""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern: Any = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Once a method is an attribute, this is not called for it again.
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


def expression(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    return cast("re.Pattern[AnyStr]", _Uncompiled(pattern, flags))


def linear(pattern: str | bytes) -> Any:
    """On RE2, which cannot backtrack. It logs nothing, since that would quote the pattern."""
    import re2

    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)
