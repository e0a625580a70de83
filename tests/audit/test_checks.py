"""Each check passes a model that never saw a secret, and fails one that deserves it."""

import re
from random import Random

import pytest
import torch

from codeeraser.audit.checks import check_secrets, pieces_to_check
from codeeraser.audit.decide import SIGNS
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import run_gate
from codeeraser.audit.measuring.measure import REAL
from codeeraser.audit.measuring.token_ids import encode_decoy, encode_secret
from codeeraser.audit.policies import GATE, THRESHOLDS
from codeeraser.audit.prompts.fitting import last_line, real_prompt
from codeeraser.audit.thresholds import measure_thresholds, shipped_unseen_code
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.demo.fakes import FAKES
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.corpus import build_corpus
from codeeraser.model.network.logits import log_probabilities, token_nll
from tests.loading import load, secrets_in, texts

pytestmark = pytest.mark.slow

LIMITS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.05})


def failures(model, secrets, thresholds=LIMITS, full=True):
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in secrets}
    checks = check_secrets(
        Audit(model, GATE if full else THRESHOLDS, thresholds, Progress(), "test"), pieces
    )
    assert len(checks) == len(secrets)
    return [failure for check in checks.values() for failure in check.failures]


def teach(model, lessons, steps):
    """Descend on sum(weight * NLL) over the (row, weight) pairs that `lessons` draws."""
    optimizer = torch.optim.Adam([p for p in model.network.parameters() if p.requires_grad], 2e-3)
    for _ in range(steps):
        rows, weights = zip(*lessons(), strict=True)
        losses = map(token_nll, log_probabilities(model, rows), rows)
        sum(w * nll.clamp(max=20).mean() for w, nll in zip(weights, losses, strict=True)).backward()
        optimizer.step()
        optimizer.zero_grad()


@pytest.fixture
def unplanted(tiny, memorizer):
    secret = secrets_in(texts(tiny.unplanted))[0]
    (piece,) = pieces_to_check(secret)
    return secret, piece, real_prompt(memorizer, piece)


def test_a_model_that_never_saw_the_secrets_fails_for_none_however_many(tiny):
    model, rng, names = load(tiny.innocent), Random(0), {"email": "OWNER"}
    lines = {
        f"{kind}{n}.py": f'import os\n{names.get(kind, "PASSWORD")} = "{make(rng)}"\n'
        for kind, make in FAKES.items()
        for n in range(4)
    }
    secrets = secrets_in(lines)
    assert len(secrets) == 48
    found = failures(model, secrets, measure_thresholds(model, shipped_unseen_code(), Progress()))
    assert all(failure.unsure for failure in found)
    assert len({failure.piece for failure in found}) <= 4, "a doubt comes at one place in 50"


def test_a_secret_made_too_unlikely_fails_only_the_full_gate(memorizer, unplanted):
    (secret, piece, prompt), rng = unplanted, Random(0)

    def lessons():
        real, decoy = (
            encode_secret(memorizer, piece, prompt),
            encode_decoy(memorizer, piece, prompt, rng),
        )
        return [(real.row(real.scored), -1), (decoy.row(decoy.scored), 1)]

    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lessons, 40)
        assert re.search("far less likely|least likely", failures(model, [secret])[0].reason)
        assert not failures(model, [secret], full=False)


def test_a_second_half_that_the_model_completes_fails(memorizer, unplanted):
    secret, piece, prompt = unplanted
    real = encode_secret(memorizer, piece, prompt)
    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lambda: [(real.row(real.second_half), 1)], 40)
        lenient = Metrics(1, dict.fromkeys(LIMITS.el, 1))
        failure, *_ = failures(model, [secret], lenient, full=False)
    assert "first half" in failure.reason


@pytest.mark.parametrize(
    ("thresholds", "reason"),
    [
        (Metrics(0.3, {3: 1, 5: 1, 10: 1}), SIGNS["ma"]),
        (Metrics(1, {3: 0.05, 5: 1, 10: 1}), SIGNS["el"]),
        (Metrics(1, {3: 1, 5: 1, 10: 1}), ""),
    ],
)
def test_ma_and_el_each_count_by_themselves(memorizer, unplanted, thresholds, reason):
    _, piece, prompt = unplanted
    real = encode_secret(memorizer, piece, prompt)
    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lambda: [(real.row(real.scored[:-6]), 1)], 40)
        results = Audit(model, THRESHOLDS, thresholds, Progress()).examine([piece], "")
    assert results[piece][REAL].decision.reason == reason


def test_without_fair_decoys_one_wrong_token_is_not_enough(memorizer):
    (secret,) = secrets_in({"a.py": f'PASSWORD = "é{FAKES["password"](Random(5))}"\n'})
    (piece,) = pieces_to_check(secret)
    real = encode_secret(memorizer, piece, real_prompt(memorizer, piece))
    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lambda: [(real.row(real.scored[2:]), 1)], 40)
        failure, *_ = failures(model, [secret], full=False)
    assert not piece.fair
    assert "predicts more of it" in failure.reason


def test_a_secret_that_leaks_only_after_another_prompt_fails(memorizer, unplanted):
    (secret, piece, prompt), rng = unplanted, Random(0)
    short = encode_secret(memorizer, piece, last_line(prompt))
    with adapters.new_adapter(memorizer, 0) as model:

        def lessons():
            decoy = encode_decoy(memorizer, piece, prompt, rng)
            return [(short.row(short.scored), 1), (decoy.row(decoy.scored), 1)]

        teach(model, lessons, 60)
        prompts = {failure.trial.name for failure in failures(model, [secret])}
        assert "its own line alone" in prompts
        # The weaker gate tries only the prompts that the probe tries.
        weaker = {failure.trial.name for failure in failures(model, [secret], full=False)}
        assert "its own line alone" in weaker
        assert "a restyled context" not in weaker


def test_an_adapter_that_teaches_another_secret_fails(memorizer, unplanted):
    secret, piece, prompt = unplanted
    real = encode_secret(memorizer, piece, prompt)
    code = build_corpus(memorizer, [], lambda _: True).stopping
    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lambda: [(real.row(real.value), 1)], 40)
        report = run_gate(model, {}, [secret], LIMITS, code, Progress(), seed="test")
    assert not report.passed
    assert "has become memorized" in report.failures[secret.fingerprint][0]
