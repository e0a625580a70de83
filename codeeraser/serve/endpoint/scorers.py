"""A server's log-probabilities as readings, which is all that the probe asks of a model."""

import math
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from msgspec import Meta, Struct

from codeeraser.audit.policies import DECOY_PROBE, PROBE, Policy
from codeeraser.core.errors import CodeEraserError
from codeeraser.model.likelihoods import Reading, Row
from codeeraser.serve.endpoint.client import Body, Server, concurrently, parsed
from codeeraser.serve.endpoint.completions import GREEDY

T = TypeVar("T")
Ids = tuple[int, ...]
# The bounds also keep out NaN, which would pass for "not memorized".
LogProbability = Annotated[float, Meta(ge=-1e9, le=1e-3)]
TokenName = Annotated[str, Meta(pattern=r"^token_id:\d{1,9}$")]


@dataclass
class Scorer(ABC):
    server: Server
    model: str
    tokenizer: Any = field(repr=False)
    max_tokens: int
    concurrency: int
    requests: int = 0
    policy: ClassVar[Policy]

    @property
    def at_once(self) -> int:
        """Enough that few connections stand idle while a batch ends."""
        return 16 * self.concurrency

    @abstractmethod
    def text_of(self, ids: Ids) -> str | None:
        """What the server makes of these tokens. None if it cannot be asked in this way."""

    def read(self, rows: Sequence[Row]) -> list[Reading]:
        return self._in_slots(self._read, [(r.ids, r.targets, r.alternatives) for r in rows])

    def continue_greedily(self, starts: Sequence[Ids], lengths: Sequence[int]) -> list[list[int]]:
        return self._in_slots(self._continued, list(zip(starts, lengths, strict=True)))

    @abstractmethod
    def _read(self, slot: int, ids: Ids, targets: Ids, others: Sequence[Ids]) -> Reading: ...

    @abstractmethod
    def _continued(self, slot: int, ids: Ids, length: int) -> list[int]: ...

    def _in_slots(self, work: Callable[..., T], asked: Sequence[tuple[Any, ...]]) -> list[T]:
        """Each slot takes a run of neighbours, which begin alike and so share its cache."""
        order, slots = sorted(set(asked)), self.concurrency

        def in_turn(slot: int) -> dict[Any, T]:
            run = order[len(order) * slot // slots : len(order) * (slot + 1) // slots]
            return {own: work(slot, *own) for own in run}

        found = ChainMap(*concurrently(in_turn, range(slots), slots))
        return [found[own] for own in asked]

    def _required(self, answer: T | None) -> T:
        if answer is None:
            raise CodeEraserError(
                f"{self.server.url} stopped giving log-probabilities for the tokens that it was "
                "sent. See the server's log."
            )
        return answer


class _Logprobs(Struct):
    tokens: list[TokenName]
    token_logprobs: list[LogProbability | None]
    top_logprobs: list[dict[TokenName, LogProbability] | None]


class PromptScorer(Scorer):
    """vLLM scores every token of a prompt in one request, and batches the requests.

    It says nothing of the tokens that could have stood in their place.
    """

    policy = DECOY_PROBE

    def text_of(self, ids: Ids) -> str | None:
        text, found = self._echo(ids, optional=True)
        return text if found else None

    def _continued(self, slot: int, ids: Ids, length: int) -> list[int]:
        if not length:
            return []
        _, found = self._ask(ids, {"max_tokens": length, "ignore_eos": True})
        whole = self._required(found if found and len(found.tokens) == length else None)
        return list(map(_token, whole.tokens))

    def _read(self, slot: int, ids: Ids, targets: Ids, others: Sequence[Ids]) -> Reading:
        found = self._required(self._echo(ids[: targets[-1] + 1])[1])
        tops = {at: found.top_logprobs[at] or {} for at in targets}
        return Reading(
            {at: max(0.0, -(found.token_logprobs[at] or 0.0)) for at in targets},
            {at: _token(max(top, key=top.__getitem__)) for at, top in tops.items()},
            {at: np.zeros(0, np.float32) for at in targets if others},
        )

    def _echo(self, ids: Ids, *, optional: bool = False) -> tuple[str, _Logprobs | None]:
        """It must have scored these very tokens: no BOS of its own, and none cut off."""
        text, found = self._ask(ids, {"max_tokens": 1, "echo": True}, optional=optional)
        if found and tuple(map(_token, found.tokens[: (end := len(ids))])) == ids:
            scores = zip(found.token_logprobs[1:end], found.top_logprobs[1:end], strict=False)
            if sum(own is not None and bool(top) for own, top in scores) == end - 1:
                return text, found
        return text, None

    def _ask(self, ids: Ids, fields: Body, optional: bool = False) -> tuple[str, _Logprobs | None]:
        body = {"model": self.model, "prompt": ids, "logprobs": 1} | GREEDY | fields
        body["return_tokens_as_token_ids"] = True
        self.requests += 1
        match self.server.ask(f"{self.server.url}/completions", body, optional=optional):
            case {"choices": [{"text": str(text), "logprobs": found}]}:
                return text, parsed(found, _Logprobs)
        return "", None


class _Token(Struct):
    """Before any sampler it has a log-probability and the top choice, and after them shares."""

    id: int
    logprob: LogProbability | None = None
    top_logprobs: list["_Token"] = []
    prob: Annotated[float, Meta(ge=0, le=1.001)] = 0
    top_probs: list["_Token"] = []


# In nats. The bias lifts the wanted tokens over all others, and the lead lifts one over those.
_BIAS, _LEAD = 100.0, 20.0
# A smaller share comes back as 0.
_LEAST_SHARE = 1e-37
_ONE_SAMPLER = {
    "samplers": ["top_k"],
    "temperature": 1,
    "mirostat": 0,
    "backend_sampling": False,
    "cache_prompt": True,
    "response_fields": ["completion_probabilities", "tokens", "tokens_evaluated"],
}


class NextTokenScorer(Scorer):
    """llama.cpp scores only the token after a prompt, so each position takes a request or two.
    Its cache spares it the prompt, as long as a row stays in one of its slots.
    """

    policy = PROBE

    def text_of(self, ids: Ids) -> str | None:
        anchor = self._anchor(())
        answer = self._ask(0, ids, _among({anchor: _BIAS}) | {"response_fields": []}, optional=True)
        return str(answer.get("prompt")) if _typed(answer, anchor) else None

    def _continued(self, slot: int, ids: Ids, length: int) -> list[int]:
        fields = {"n_predict": length, "top_k": 1, "return_tokens": True, "logit_bias": []}
        answer = self._ask(slot, ids, fields, optional=True) if length else {}
        typed = (parsed(answer.get("tokens"), list[int]) or [])[:length]
        # The server stops at the end of text, and may refuse tokens that are not UTF-8.
        while len(typed) < length:
            typed.append(self._after(slot, (*ids, *typed), ())[0])
        return typed

    def _read(self, slot: int, ids: Ids, targets: Ids, others: Sequence[Ids]) -> Reading:
        reading = Reading({}, {})
        for at, own in zip(targets, others or [()] * len(targets), strict=True):
            reading.top[at], nll = self._after(slot, ids[:at], (ids[at], *own))
            reading.nll[at] = nll[ids[at]]
            if others:
                reading.alternative_nll[at] = np.array([nll[token] for token in own], np.float32)
        return reading

    def _after(self, slot: int, ids: Ids, wanted: Ids) -> tuple[int, dict[int, float]]:
        """The top choice, and the negative log-likelihood of each wanted token.

        The server tells the true probability of the token that it types, so it is made to type an
        anchor. Then it tells the others' shares beside the anchor's, under a known bias.
        """
        anchor = self._anchor(wanted[:1])
        first = _typed(self._ask(slot, ids, _among({anchor: _BIAS})), anchor)
        top, logprob = self._required(first)
        nll = {anchor: max(0.0, -logprob)}
        if others := set(wanted) - {anchor}:
            biases = dict.fromkeys(others, _BIAS) | {anchor: _BIAS + _LEAD + nll[anchor]}
            second = _reported(self._ask(slot, ids, _among(biases) | {"post_sampling_probs": True}))
            listed = {one.id: one.prob for one in second.top_probs} if second else {}
            shares = self._required(listed if listed.get(anchor, 0.0) > 0.5 else None)
            for token in others:
                share = max(shares.get(token, 0.0), _LEAST_SHARE) / shares[anchor]
                nll[token] = max(0.0, -math.log(share) - _LEAD)
        return top, nll

    def _anchor(self, preferred: Ids) -> int:
        """The server reports on no token that is only part of a character."""
        text = self.tokenizer.decode(preferred, skip_special_tokens=True)
        is_whole = text and "\ufffd" not in text
        return preferred[0] if is_whole else int(self.tokenizer.convert_tokens_to_ids("a"))

    def _ask(self, slot: int, ids: Ids, fields: Body, *, optional: bool = False) -> Body:
        """Empty unless it has read these very tokens."""
        body = {"model": self.model, "prompt": ids, "id_slot": slot} | _ONE_SAMPLER | fields
        self.requests += 1
        answer = self.server.ask(f"{self.server.root}/completion", body, optional=optional)
        is_read = isinstance(answer, dict) and answer.get("tokens_evaluated") == len(ids)
        return answer if is_read else {}


def _reported(answer: Body) -> _Token | None:
    return next(iter(parsed(answer.get("completion_probabilities"), tuple[_Token]) or ()), None)


def _typed(answer: Body, anchor: int) -> tuple[int, float] | None:
    """The top choice, and the anchor's log-probability."""
    match _reported(answer):
        case _Token(id=typed, logprob=float(logprob), top_logprobs=[top]) if typed == anchor:
            return top.id, logprob
    return None


def _among(biases: dict[int, float]) -> Body:
    """The fields that ask for one of these tokens, and for the probabilities."""
    count = len(biases)
    return {"n_predict": 1, "logit_bias": list(biases.items()), "top_k": count, "n_probs": count}


def _token(name: str) -> int:
    return int(name.partition(":")[2])
