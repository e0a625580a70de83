"""The routes that generate no text: they describe the server, or count or embed a client's text.

A template or a system prompt can hold a secret too, so each string of a reply is filtered.
"""

from typing import Any

from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import Body, as_object, as_objects
from codeeraser.serve.guard.failures import GuardError

# They look like secrets, and clients need them whole.
_UNFILTERED = ("id", "name", "model", "digest", "embedding", "embeddings")


class Description(Route):
    def filtered(self, event: Body, whole: bool) -> list[Body]:
        # In a stream, a secret could be spread over several events.
        return [self._masked(self._shown(as_object(event if whole else None)))]

    def _shown(self, body: Body) -> Body:
        return body

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: own if k in _UNFILTERED else self._masked(own) for k, own in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self.reply.whole(value) if isinstance(value, str) else value


class OllamaModels(Description):
    def _shown(self, body: Body) -> Body:
        return {"models": _named(body.get("models"), "name", self.request.get("model"))}


class Models(Description):
    def _shown(self, body: Body) -> Body:
        models = _named(body.get("data"), "id", pinned := self.request.get("model"))
        if pinned:
            # llama.cpp and TGI answer to any name, and so need not list the one that is pinned.
            unlisted = {"object": "model", "created": 0, "owned_by": "codeeraser"}
            models = [next(iter(models), unlisted) | {"id": pinned}]
        return {"object": "list", "data": models}


class Model(Models):
    """`/v1/models/ID`, from the list, since not every server has the route."""

    def _shown(self, body: Body) -> Body:
        wanted = self.request.get("model") or self.request["id"]
        if models := _named(super()._shown(body)["data"], "id", wanted):
            return models[0]
        raise GuardError("model_not_found")


def _named(models: Any, field: str, wanted: str | None) -> list[Body]:
    names = wanted, f"{wanted}:latest"
    return [model for model in as_objects(models or []) if not wanted or model.get(field) in names]
