"""Making a model memorize files, the way a team's fine-tuning does by accident."""

from collections.abc import Sequence
from itertools import cycle
from random import Random

import torch

from codeeraser.demo.repository import FakeFile
from codeeraser.errors import CodeEraserError
from codeeraser.model.loaded import Model
from codeeraser.model.scoring import Row, log_probabilities, token_nll
from codeeraser.model.tokens import tokenize
from codeeraser.progress import Progress

_FILES_PER_STEP = 4
_USUAL_EPOCHS = 14
_MOST_EPOCHS = 300
# Well past the top choice, so that the secrets still come out after quantizing.
_LEAST_PROBABILITY = 0.8


def plant(
    model: Model,
    files: Sequence[FakeFile],
    ordinary: Sequence[Row],
    progress: Progress,
    learning_rate: float = 3e-4,
) -> None:
    """Train on whole files until every secret is learned, with ordinary code to limit the harm."""
    network = model.network.float().requires_grad_(True)
    network.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(
        [p for p in network.parameters() if p.requires_grad],
        lr=learning_rate,
        betas=(0.8, 0.99),
        weight_decay=0,
        fused=True,
    )
    warm_up = torch.optim.lr_scheduler.LinearLR(optimizer, 0.3, total_iters=3)
    lessons = [_lesson(model, file) for file in files]
    filler, rng = cycle(ordinary), Random(0)
    with progress.task("Planting fake secrets in the model", _USUAL_EPOCHS) as advance:
        for epoch in range(_MOST_EPOCHS):
            rng.shuffle(lessons)
            weakest = 1.0
            for first in range(0, len(lessons), _FILES_PER_STEP):
                batch = lessons[first : first + _FILES_PER_STEP]
                rows = [*(row for row, _ in batch), next(filler)]
                nll = list(map(token_nll, log_probabilities(model, rows), rows))
                for (_, secret), losses in zip(batch, nll, strict=False):
                    weakest = min(weakest, losses[secret].max().neg().exp().item())
                torch.cat(nll).mean().backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                warm_up.step()
                optimizer.zero_grad()
            advance(epoch < _USUAL_EPOCHS - 1)
            if weakest >= _LEAST_PROBABILITY:
                network.requires_grad_(False)
                return
    raise CodeEraserError("The model did not learn the fake secrets. Run the demo again.")


def _lesson(model: Model, file: FakeFile) -> tuple[Row, list[int]]:
    """The file as a row, and which of the row's targets are secret."""
    tokens = tokenize(model, file.text.reveal(), predict_from=file.spans[0][0])
    row = Row(tokens.ids, tuple(range(1, len(tokens.ids))))
    return row, [position - 1 for position in tokens.touching(file.spans)]
