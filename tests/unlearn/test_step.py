from random import Random

import pytest

from codeeraser.model import adapters
from codeeraser.model.scoring import Row
from codeeraser.probe.pieces import cut_pieces
from codeeraser.unlearn import step
from codeeraser.unlearn.matched import Matched
from codeeraser.unlearn.selective import Selective
from tests.loading import secrets_in, texts


@pytest.mark.parametrize("method", [Matched(), Selective()])
def test_a_neighbour_is_read_but_no_loss_falls_on_it(memorizer, tiny, monkeypatch, method):
    key_id, session = secrets_in({".env": texts(tiny.planted)[".env"]})
    neighbour, seen, predict = key_id.value.reveal(), [], step.log_probabilities
    monkeypatch.setattr(
        step, "log_probabilities", lambda m, rows: seen.extend(rows) or predict(m, rows)
    )

    rng = Random(0)
    with adapters.new_adapter(memorizer, 0) as model:
        for _ in range(10):
            step.step_loss(model, method, cut_pieces(session.samples[0]), Row((1, 2), (1,)), rng)

    decode = memorizer.tokenizer.decode
    assert any(neighbour in decode(row.ids) for row in seen)
    taught = [decode(row.labels) for row in seen]
    assert any("ESSION" in text for text in taught)
    assert not any(neighbour[i : i + 4] in text for text in taught for i in range(17))
