"""The probe itself, with a server in place of the weights. It sends the secrets to that server."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import transformers

from codeeraser.audit.thresholds import measure_thresholds, require_trained, shipped_unseen_code
from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import worst
from codeeraser.inputs.gather import read_unseen
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model, Reference
from codeeraser.model.loading.files import locate
from codeeraser.model.loading.tokenizers import load_tokenizer
from codeeraser.scan.split import Secret
from codeeraser.serve.endpoint.client import Server
from codeeraser.serve.endpoint.control import Served, are_same, choose_model
from codeeraser.serve.endpoint.queries import Answers, Outcome
from codeeraser.serve.endpoint.scorers import NextTokenScorer, PromptScorer, Scorer
from codeeraser.serve.endpoint.survey import Survey

# Common words and rare tokens, of which no model predicts all.
_SAMPLE = 'def connect(host):\n    return Client(host, retries=1207, label="k9Qz-47_xW")\n'
_CONCURRENCY = 16
# Of the server's context: the token that it must type, and one that llama.cpp keeps free.
_SPARE_TOKENS = 2
_USUAL_CONTEXT = 2048
_NAME_IT = "Give --tokenizer the folder or the hub name of the served model or its base."


def named_tokenizer(name: str, settings: Settings) -> Any:
    """Of a hub model, no weights are fetched."""
    if (folder := Path(name)).is_file():
        raise CodeEraserError(f"{name} is a file. {_NAME_IT}")
    transformers.logging.set_verbosity_error()
    try:
        folder = folder if folder.is_dir() else locate(replace(settings, model=name, revision=None))
        return load_tokenizer(name, folder, trust_remote_code=False)
    except CodeEraserError as error:
        raise CodeEraserError(str(error).replace("--model", "--tokenizer")) from None
    except Exception as error:
        cause = f"Cannot load a tokenizer from {name} ({type(error).__name__})."
        raise CodeEraserError(f"{cause} {_NAME_IT}") from None


def find_scorer(server: Server, served: Served, tokenizer: Any, most: int | None) -> Scorer | None:
    """None if the server gives no log-probabilities that the probe can use. No secret is sent."""
    asked, most, row = (server, served.name, tokenizer), most or _CONCURRENCY, _sample(tokenizer)
    scorer: Scorer = PromptScorer(*asked, (served.context or _USUAL_CONTEXT) - _SPARE_TOKENS, most)
    match server.ask(f"{server.root}/props?{urlencode({'model': served.name})}", optional=True):
        case {"total_slots": int(slots), "default_generation_settings": {"n_ctx": int(context)}}:
            scorer = NextTokenScorer(*asked, context - _SPARE_TOKENS, max(1, min(slots, most)))
    if (text := scorer.text_of(row.ids)) is None:
        return None
    # Another model's tokens would be noise to this one, and it would seem to know no secret.
    if "".join(_SAMPLE.split()) not in "".join(text.split()):
        raise CodeEraserError(f"{served.name} at {server.url} has another tokenizer. {_NAME_IT}")
    # What a server reports after its samplers is no likelihood.
    return scorer if list(scorer.read([row])[0].top.values()) != row.labels else None


def served_model(able: Survey, settings: Settings) -> Model | None:
    server, options, tokenizer = able.completer.server, able.options, able.tokenizer

    def model_of(own: Scorer) -> Model:
        # With no hash of any weights, it is no model that the ledger knows.
        model_id = ModelId(f"{own.model} at {server.url}", None, "", "none")
        return Model(model_id, None, tokenizer, settings, engine=own)

    scorer = find_scorer(server, able.served, tokenizer, options.concurrency)
    if not (scorer and options.reference):
        return model_of(scorer) if scorer else None
    named, row = choose_model(server, options.reference, "--reference"), _sample(tokenizer)
    if not (reference := find_scorer(server, named, tokenizer, options.concurrency)):
        raise CodeEraserError(f"{named.name} gives no log-probabilities. Leave --reference out.")
    if are_same(*(list(own.read([row])[0].nll.values()) for own in (scorer, reference))):
        raise CodeEraserError(
            f"The reference {reference.model} answers as {scorer.model} does, so it would show "
            "nothing. Give --reference the served model before the fine-tune, or leave it out."
        )
    return replace(model_of(scorer), reference=Reference(reference.model, model_of(reference)))


def probe_server(model: Model, secrets: Sequence[Secret], progress: Progress) -> Answers:
    scorer, unseen = model.engine, read_unseen(model.settings, progress)
    assert isinstance(scorer, Scorer)
    require_trained(model)
    thresholds = cache(lambda: measure_thresholds(model, unseen or shipped_unseen_code(), progress))
    title, outcomes = f"Probing {scorer.model}", {}
    found = probe_secrets(model, secrets, thresholds, progress, title=title, policy=scorer.policy)
    for secret in secrets:
        verdict = worst((places := found[secret.fingerprint]).values())
        missed = not verdict.memorized and all(sample.is_bare for sample in secret.samples)
        outcomes[secret.fingerprint] = Outcome(verdict, missed, places=places)
    is_shown = unseen or model.settings.details or thresholds.cache_info().currsize
    return Answers(outcomes, scorer.requests, thresholds() if is_shown else None)


def _sample(tokenizer: Any) -> Row:
    ids = tuple(tokenizer(_SAMPLE).input_ids)
    return Row(ids, tuple(range(1, len(ids))))
