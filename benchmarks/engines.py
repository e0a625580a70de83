"""A first probe of six secrets, beside a plain batched pass of the same engine.

    OMP_NUM_THREADS=1 python -m benchmarks.engines HuggingFaceTB/SmolLM2-1.7B [--quantize nf4]
    OMP_NUM_THREADS=1 python -m benchmarks.engines SmolLM2-1.7B-Q4_K_M.gguf

Times are CPU time, from the start of the process. The probe's rate leaves out the loading.
"""

import argparse
import os
import resource
import secrets
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.demo.repository import PLANTED, UNPLANTED, fill, write
from codeeraser.jobs.probe import probe
from codeeraser.jobs.run import open_run

_FILES = PLANTED | UNPLANTED | {".env": "APP_ENV=live\nSESSION_SECRET=<<hex>>\n"}
_ROWS, _TOKENS = 4, 128


def counting(model: Any) -> list[int]:
    """From now on, it gains the number of tokens of each pass of the model."""
    counts: list[int] = []
    if model.network is None:
        decode = model.engine._decode
        model.engine._decode = lambda batch, at: counts.append(len(batch)) or decode(batch, at)
    else:
        layer = model.network.get_input_embeddings()
        layer.register_forward_pre_hook(lambda _, given: counts.append(given[0].numel()))
    return counts


def plain_rate(model: Any) -> float:
    """Tokens a second, without the logits that a probe needs."""
    rng, began = Random(0), time.process_time()
    rows = [tuple(rng.choices(range(model.vocabulary), k=_TOKENS)) for _ in range(_ROWS)]
    if model.network is None:
        next(model.engine.decoding(rows, 0))
    else:
        import torch

        with torch.no_grad():
            model.network.base_model(input_ids=torch.tensor(rows), use_cache=False)
    return _ROWS * _TOKENS / (time.process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--quantize", default="none")
    flags = vars(parser.parse_args())
    flags["model"] = load_settings(model=flags["model"]).model
    os.environ["CODEERASER_KEY"] = secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as folder:
        write(fill(_FILES, Random(0)), Path(folder))
        settings = load_settings(Path(folder), device="cpu", **flags)
        with open_run([Path(folder)], settings, Progress()) as run:
            counts, loaded = counting(run.model), time.process_time()
            statuses = Counter(str(one.verdict.status) for one in probe(run).standings.values())
            done, tokens, passes = time.process_time(), sum(counts), len(counts)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
            print(f"{done:.0f} s, {loaded:.0f} to load; at most {peak:.2f} GB; {dict(statuses)}")
            rate, plain = tokens / (done - loaded), plain_rate(run.model)
    print(f"{tokens} tokens in {passes} passes, {rate:.0f} a second; a plain pass: {plain:.0f}")


if __name__ == "__main__":
    main()
