"""The command line of any commit. It writes the tokens that its models read to a file."""

import atexit
import runpy
import sys
from pathlib import Path

import torch

if __name__ == "__main__":
    out, counts = Path(sys.argv.pop(1)), []
    torch.nn.modules.module.register_module_forward_pre_hook(
        lambda layer, given: (
            counts.append(given[0].numel()) if hasattr(layer, "num_embeddings") else None
        )
    )
    atexit.register(lambda: out.write_text(str(sum(counts))))
    runpy.run_module("codeeraser_cli", run_name="__main__")
