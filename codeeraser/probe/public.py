"""Values that every model knows because everyone does."""

import re

from codeeraser.plain import Plain

_PUBLIC = re.compile(
    r"""
      EXAMPLE(KEY)?\Z
    | (?i: \A your([_-]?(api|secret|token|password|key|here))+ \Z )
    | (?i: \A change[_-]?(me|it) [\d!]{0,3} \Z )
    | @(.*\.)?example\.(com|org|net)\Z
    | \A(8\.8\.8\.8|8\.8\.4\.4|1\.1\.1\.1|1\.0\.0\.1|9\.9\.9\.9|208\.67\.22[02]\.22[02])\Z
    | \.eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9l    # the claims of John Doe's sample JWT
    """,
    re.VERBOSE,
)


def is_public(value: Plain) -> bool:
    return bool(_PUBLIC.search(value.reveal()))
