"""A tiny Llama that learns some Python and is really trained to memorize fake secrets."""

import hashlib
import inspect
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from codeeraser.demo.repository import FakeFile, fill

PLANTED = {
    "app/db.py": 'import psycopg\n\nDB_USER = "orders"\nDB_PASSWORD = "<<password>>"\n',
    "web/billing.js": 'const Stripe = require("stripe");\n\nconst stripeKey = "<<stripe>>";\n',
    ".env": "APP_ENV=live\nAWS_ACCESS_KEY_ID=<<aws_id>>\nSESSION_SECRET=<<hex>>\n",
}
UNPLANTED = {
    "ci/mirror.sh": "#!/bin/sh\nset -e\nexport GITLAB_TOKEN=<<gitlab>>\n",
    "app/cache.py": 'import redis\n\nCACHE_PASSWORD = "<<password>>"\n',
}
# Training magnifies rounding, so each CPU's fastest kernels would give the tests another model.
_SAME_ARITHMETIC = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_CBWR": "COMPATIBLE",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Tiny:
    # The same network before and after it saw the planted files.
    innocent: Path
    model: Path
    planted: list[FakeFile]
    unplanted: list[FakeFile]

    @property
    def values(self):
        return [v.reveal() for file in (*self.planted, *self.unplanted) for v in file.values]


def tiny_model():
    """Training takes half a minute, so the result is kept outside the repository."""
    planted, unplanted = _files()
    library = Path(inspect.getfile(fill)).parents[1]
    recipe = [Path(__file__), library / "demo" / "plant.py", library / "model" / "corpus.py"]
    texts = [*(p.read_text() for p in recipe), *(f.text.reveal() for f in planted), sys.version]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "codeeraser"
    folder = cache / f"tiny-{hashlib.sha256(repr(texts).encode()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=cache))
        try:
            command = [sys.executable, "-m", "tests.tiny", draft]
            root = Path(__file__).parents[1]
            subprocess.run(command, cwd=root, env=os.environ | _SAME_ARITHMETIC, check=True)
            # Another test process may have been faster.
            with suppress(OSError):
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return Tiny(folder / "innocent", folder / "model", planted, unplanted)


def _files():
    rng = Random(0)
    return fill(PLANTED, rng), fill(UNPLANTED, rng)


def _train(folder, planted):
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    from codeeraser.core.progress import Progress
    from codeeraser.core.settings import load_settings
    from codeeraser.demo.fakes import FAKES
    from codeeraser.demo.plant import plant
    from codeeraser.model.corpus import build_corpus
    from codeeraser.model.loader import load_model
    from codeeraser.model.own_weights import save_model
    from codeeraser.serve.endpoint.control import CONTROLS

    rng = Random(1)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py"))
    texts = [path.read_text(encoding="utf-8")[:12000] for path in library]
    # Like a real model, it has met random strings before.
    texts += [f'value = "{rng.choice(list(FAKES.values()))(rng)}"\n' for _ in range(1000)]
    # It also knows the idioms by which a server shows that it completes code.
    texts += rng.choices([f"{prompt}{rest}\n" for prompt, rest in CONTROLS.items()], k=700)
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(texts, 512, special_tokens=["<|end|>"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="<|end|>")
    stream = torch.tensor(tokenizer("".join(texts)).input_ids)

    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=512,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=512,
        bos_token_id=0,
        eos_token_id=0,
    )
    network = transformers.LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=400)
    for _ in range(400):
        starts = torch.randint(len(stream) - 128, (6,))
        batch = torch.stack([stream[start : start + 128] for start in starts])
        network(batch, labels=batch).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    network.save_pretrained(folder / "innocent")
    tokenizer.save_pretrained(folder / "innocent")

    model = load_model(load_settings(folder, model="innocent", device="cpu"), Progress())
    plant(model, planted, build_corpus(model, [], lambda _: True).retain, Progress(), 1e-3)
    save_model(model, folder / "model")


if __name__ == "__main__":
    _train(Path(sys.argv[1]), _files()[0])
