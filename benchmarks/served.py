"""Compare `probe --endpoint` with the local probe, on the fine-tune of benchmarks.natural.

    python -m benchmarks.served [--seed N] [--way lora|full] [URL]

Serve that fine-tune at URL first: it is in ~/.cache/codeeraser/natural-N. Without a URL, the test
that vLLM gets is run on the local weights. Neither side has a reference. It exits with 1 if they
differ on which values are memorized.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.natural.bench import Bench
from benchmarks.natural.fine_tune import BASE, RATES
from benchmarks.natural.recall import findings_of, statuses_of, without_reference
from benchmarks.natural.repository import Fake
from codeeraser.audit.policies import DECOY_PROBE
from codeeraser.model.likelihoods import Reading, Row, continue_greedily, read
from codeeraser.model.loaded import Model


class PromptsOnly:
    """Local weights that score only a prompt's own tokens."""

    at_once = 256

    def __init__(self, model: Model) -> None:
        self._model, self.max_tokens = model, model.max_tokens

    def read(self, rows: Sequence[Row]) -> list[Reading]:
        bare = [replace(row, alternatives=((),) * len(row.alternatives)) for row in rows]
        return read(self._model, bare)

    def continue_greedily(
        self, starts: Sequence[tuple[int, ...]], lengths: Sequence[int]
    ) -> list[list[int]]:
        return continue_greedily(self._model, starts, lengths)


def by_decoys(bench: Bench, fakes: Sequence[Fake]) -> list[str]:
    with bench.run_on(bench.repository) as run:
        model = replace(run.model, reference=None, engine=PromptsOnly(run.model))
        return statuses_of(bench, replace(run, loaded=model), fakes, DECOY_PROBE)


def by_server(bench: Bench, fakes: Sequence[Fake], url: str) -> list[str]:
    probe = [sys.executable, "-m", "codeeraser_cli", "probe", "--format=json"]
    probe += [f"--endpoint={url}", "--send-secrets", f"--tokenizer={BASE}"]
    with tempfile.TemporaryDirectory() as scratch:
        bench.repository.write(files := Path(scratch) / "repository")
        output = json.loads(subprocess.run(probe, cwd=files, stdout=subprocess.PIPE).stdout)
    print(output["endpoint"])
    return [own[0]["status"] for own in findings_of(bench, output, fakes)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--way", choices=RATES, default="lora")
    parser.add_argument("url", nargs="?")
    arguments = parser.parse_args()
    bench = Bench(arguments.seed, arguments.way)
    fakes = [*bench.repository.secrets, *bench.repository.controls]
    served = by_server(bench, fakes, arguments.url) if arguments.url else by_decoys(bench, fakes)
    pairs = list(zip(without_reference(bench, fakes), map(str, served), strict=True))
    for (here, there), count in Counter(pairs).most_common():
        print(f"{count} {here} here and {there} on the server")
    for fake, (here, there) in zip(fakes, pairs, strict=True):
        if here != there:
            print(f"{fake.kind}, {fake.copies} copies: {here} here, {there} there")
    return any(pair.count("memorized") == 1 for pair in pairs)


if __name__ == "__main__":
    sys.exit(main())
