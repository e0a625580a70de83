"""The command line."""

import atexit
import gc
import sys

# A hook's scan makes little garbage, and would spend a quarter of its time looking for some:
# while it imports, and again when it ends.
if sys.argv[1:2] == ["scan"]:
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
