import pytest
import torch

from codeeraser.model.adapters import attached as adapters
from codeeraser.model.likelihoods import Row
from codeeraser.model.network.logits import log_probabilities
from codeeraser.model.network.original import original_log_probabilities

ROW = Row(tuple(range(40, 70)), (3, 4, 20, 29))


@pytest.fixture
def student(memorizer):
    with adapters.new_adapter(memorizer, 0) as model:
        for weight in model.changed.weights.values():
            weight.data += 0.02 * torch.randn_like(weight)
        yield model


def test_a_row_is_read_once_and_gives_the_originals_predictions(student):
    with student.changed.undone():
        original = log_probabilities(student, [ROW])[0]
    lengths, embeddings = [], student.network.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, ids: lengths.append(ids[0].numel())):
        for _ in range(2):
            (found,) = original_log_probabilities(student, student.changed.undone, [ROW])
            assert torch.allclose(found, original, atol=1e-5)
    assert lengths == [29, 1]
    assert not torch.allclose(log_probabilities(student, [ROW])[0], original, atol=1e-2)
