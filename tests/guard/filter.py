"""Replies through the guard's filter, with no network around it."""

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.apis import ROUTES
from codeeraser.serve.guard.frames import dumps
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.known import KnownSecrets
from codeeraser.serve.guard.mask.reply import Reply
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.serve.guard.relay import StreamRelay, relay_whole
from codeeraser.serve.guard.requests import sent_text
from tests.guard.wire import APIS


def knowing(*values):
    known = KnownSecrets()
    known.add(Secret(SecretText(value), "known") for value in values)
    return known


class Filter:
    def __init__(self, *known, api=APIS["completions"], **options):
        self.api, self.detector, self.masked = api, Detector(knowing(*known), **options), []

    def whole(self, text, prompt="", **more):
        route, reply = self.begin(self.api.body(prompt, stream=False) | more)
        return self.api.text(dumps(relay_whole(route, reply, self.api.whole(text))))

    def relay(self, prompt=""):
        route, reply = self.begin(body := self.api.body(prompt, stream=True))
        return StreamRelay(route, reply, route.framing(body, self.api.stream_type))

    def streamed(self, chunks, prompt=""):
        relay = self.relay(prompt)
        events = [event for chunk in chunks for event in relay.feed(chunk)]
        return self.api.text(b"".join([*events, *relay.finish()]))

    def begin(self, body):
        route = ROUTES["POST", self.api.path]
        return route, Reply(self.detector, sent_text(body), route.cursors(body), self.masked.append)
