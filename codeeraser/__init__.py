"""Find the secrets that a code model has memorized, and erase them.

The names in `__all__` are the public Python API. Everything else is internal.
"""

from codeeraser.core.errors import CodeEraserError

__version__ = "0.2.0"
__all__ = ["CodeEraserError", "__version__"]
