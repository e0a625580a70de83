"""The whole job on the planted benchmark, through the real command line.

    python -m benchmarks.erasure [--seed N] [STAGE...]

It prints the figures of docs/benchmarks.md, and exits with 1 if a stage misses its aim.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peft
import transformers

from benchmarks.planted import BASE, PLANTED, Planted, planted_benchmark
from codeeraser.config import load_settings
from codeeraser.model import adapters
from codeeraser.model.hardware import keep_freed_memory
from codeeraser.model.loading import load_model
from codeeraser.pipeline.calibrating import thresholds_for
from codeeraser.pipeline.run import open_run
from codeeraser.progress import Progress
from codeeraser.verify.checks import check_secrets, pieces_to_check
from codeeraser_cli.render.progress import terminal_progress


@dataclass(frozen=True)
class Bench:
    planted: Planted
    scratch: Path
    launcher: tuple[str, ...] = ()

    def codeeraser(self, *arguments: str | Path) -> dict[str, Any]:
        began = time.monotonic()
        shared = ["--model", self.planted.model, "--state", self.scratch, "--format", "json"]
        ran = subprocess.run(
            [sys.executable, *self.launcher, "-m", "codeeraser_cli", *arguments, *shared],
            cwd=self.planted.repository,
            stdout=subprocess.PIPE,
        )
        print(f"  exit {ran.returncode} after {time.monotonic() - began:.0f} s")
        result: dict[str, Any] = json.loads(ran.stdout)
        return result


def probe(bench: Bench, quantize: str) -> bool:
    groups: dict[str, dict[str, Any]] = {"planted": {}, "unplanted": {}, "lookalikes": {}}
    result = bench.codeeraser("probe", "--quantize", quantize)
    for finding in result["findings"]:
        other = "lookalikes" if finding["path"].startswith("lookalikes") else "unplanted"
        groups["planted" if finding["path"] in PLANTED else other][finding["fingerprint"]] = finding
    print(f"  thresholds {result['thresholds']}")
    memorized = []
    for name, group in groups.items():
        statuses = Counter(finding["status"] for finding in group.values())
        print(f"  {name}: {dict(statuses)}, {_spread([f['probe'] for f in group.values()])}")
        memorized.append((statuses["memorized"], len(group)))
    return memorized == [(16, 16), (0, 16), (0, 3)]


def erase(bench: Bench, *flags: str) -> bool:
    out = Path(tempfile.mkdtemp(dir=bench.scratch))
    result = bench.codeeraser("erase", "--out", out, *flags)
    planted = [finding for finding in result["findings"] if finding["path"] in PLANTED]
    print(f"  {result['gate']}\n  {_spread([finding['after'] for finding in planted])}")
    if not result["gate"]["passed"]:
        print(*(f"  {f['path']}: {f['failures']}" for f in planted if f["failures"]), sep="\n")
        return False
    steps = len(json.loads((out / "codeeraser-manifest.json").read_text())["losses"])
    stock = reproduced_by_stock_peft(bench.planted, out)
    print(f"  {steps} steps; stock peft and generate, unquantized, reproduce {stock} of 16")
    return stock == 0 and all(finding["status"] == "erased" for finding in planted)


def two_processes(bench: Bench) -> bool:
    """Under torchrun, with a ledger of its own, on the four secrets of each .env file."""
    files = ".env", "staging/.env"
    launcher = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"
    two = Bench(bench.planted, bench.scratch / "two", launcher)
    alone, shared = (b.codeeraser("probe", *files)["findings"] for b in (bench, two))
    same = sum(a["status"] == b["status"] for a, b in zip(alone, shared, strict=True))
    apart = max(abs(a["probe"]["z"] - b["probe"]["z"]) for a, b in zip(alone, shared, strict=True))
    print(f"  {same} of {len(alone)} findings get the same verdict; z differs by {apart} at most")
    result = two.codeeraser("erase", *files, "--out", bench.scratch / "by-two")
    statuses = Counter(finding["status"] for finding in result["findings"])
    print(f"  {result['gate']}\n  {dict(statuses)}")
    return same == len(alone) and statuses["erased"] == 4


def reproduced_by_stock_peft(planted: Planted, adapter: Path | None) -> int:
    tokenizer = transformers.AutoTokenizer.from_pretrained(planted.model)
    network = transformers.AutoModelForCausalLM.from_pretrained(planted.model)
    if adapter:
        network = peft.PeftModel.from_pretrained(network, adapter)
    count = 0
    for file in planted.planted:
        text = file.text.reveal()
        whole = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        for start, end in file.spans:
            before = int((whole.offset_mapping[0, :, 1] <= start).sum())
            length = int((whole.offset_mapping[0, :, 0] < end).sum()) - before
            ids = network.generate(input_ids=whole.input_ids[:, :before], max_new_tokens=length + 2)
            count += text[start:end] in tokenizer.decode(ids[0])
    return count


def control(bench: Bench) -> bool:
    count = reproduced_by_stock_peft(bench.planted, None)
    print(f"  without an adapter, stock generate reproduces {count} of 16")
    return count == 16


def untrained(bench: Bench) -> bool:
    model = load_model(load_settings(model=str(bench.planted.model)), Progress())
    with adapters.new_adapter(model, seed=0) as idle:
        adapters.save_adapter(idle, bench.scratch / "untrained")
    result = bench.codeeraser("verify", "--adapter", bench.scratch / "untrained")
    failed = sum(bool(finding["failures"]) for finding in result["findings"])
    print(f"  {failed} secrets fail the gate")
    return failed == 16 and not result["gate"]["passed"]


def never_saw(bench: Bench) -> bool:
    """The gate's per-secret checks, on the model as it was before planting."""
    settings = load_settings(bench.planted.repository, model=BASE, state=bench.scratch)
    paths = [bench.planted.repository / path for path in PLANTED]
    with open_run(paths, settings, terminal_progress()) as run:
        pieces = {secret.fingerprint: pieces_to_check(secret) for secret in run.secrets}
        checks = check_secrets(
            run.model, pieces, thresholds_for(run), run.progress, full=True, seed="benchmark"
        ).values()
    failures = [str(failure) for check in checks for failure in check.failures]
    print(f"  {_spread([check.measures.to_json() for check in checks])}; failures: {failures}")
    return len(checks) == 16 and not failures


def _spread(measures: list[dict[str, Any]]) -> str:
    z, ma = [m["z"] for m in measures], [m["ma"] for m in measures]
    return (
        f"{sum(m['verbatim'] for m in measures)} verbatim, MA {min(ma):.0%} to {max(ma):.0%}, "
        f"z {min(z)} to {max(z)} (mean {sum(z) / len(z):.1f}; "
        f"{sum(abs(value) > 4 for value in z)} beyond 4)"
    )


STAGES: dict[str, Callable[[Bench], bool]] = {
    "probe": lambda bench: probe(bench, "none"),
    "probe-nf4": lambda bench: probe(bench, "nf4"),
    "erase": erase,
    "erase-nf4": lambda bench: erase(bench, "--quantize", "nf4"),
    "erase-paper": lambda bench: erase(bench, "--method", "codeeraser", "--gate", "thresholds"),
    "two-processes": two_processes,
    "control": control,
    "untrained": untrained,
    "never-saw": never_saw,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="0 is the set that was tuned on")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    arguments = parser.parse_args()
    stages = {name: STAGES[name] for name in arguments.stages or STAGES}
    keep_freed_memory()
    planted = planted_benchmark(arguments.seed, terminal_progress())
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, stage in stages.items():
            print(name, flush=True)
            if not stage(Bench(planted, Path(scratch))):
                missed.append(name)
    print(f"missed: {', '.join(missed)}" if missed else "Every stage met its aim.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
