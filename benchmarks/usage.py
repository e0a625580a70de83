"""What the running process has used."""

import re
import time
from pathlib import Path


def usage() -> dict[str, float]:
    """The peak is Linux's own figure. That of `getrusage` includes what the parent once held."""
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {"seconds": time.process_time(), "peak_bytes": 1024 * int(peak)}
