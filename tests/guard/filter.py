"""Replies through the guard's filter, with no network around it."""

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.apis import ROUTES
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.known import KnownSecrets
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.serve.guard.relay import StreamRelay, relay_whole
from tests.guard.wire import APIS

# The texts of the event that ends a stream of the Responses API.
RESPONSE = "summary and encrypted and content"


def knowing(*values):
    known = KnownSecrets()
    known.add(Secret(SecretText(value), "known") for value in values)
    return known


class Filter:
    def __init__(self, *known, api=APIS["completions"], **options):
        self.api, self.detector, self.masked = api, Detector(knowing(*known), **options), []

    def whole(self, text, prompt="", **more):
        route = self.begin(self.api.body(prompt, stream=False) | more)
        return self.api.text(relay_whole(route, self.api.whole(text)))

    def relay(self, prompt=""):
        return StreamRelay(self.begin(self.api.body(prompt, stream=True)), self.api.stream_type)

    def streamed(self, chunks, prompt=""):
        """It checks that the fields come in order, and each in events of its own."""
        relay = self.relay(prompt)
        events = [event for chunk in chunks for event in relay.feed(chunk)]
        data = b"".join([*events, *relay.finish()])
        if self.api.turns:
            order = [own for own in self.api.order(data) if own not in ("done", RESPONSE)]
            assert order == [own for own in ("reasoning", "answer", "call") if own in order]
        return self.api.text(data)

    def begin(self, body):
        return ROUTES["POST", self.api.path](body, self.detector, self.masked.append)
