"""Each route over HTTP: what goes upstream, what comes back, and every way to fail."""

import json
import socket
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from codeeraser.serve.guard.bodies import LARGEST_BODY
from tests.cli.running import leaks
from tests.guard.servers import Answer, eventually, guarding, saying, upstream_server
from tests.guard.wire import APIS, NDJSON, SSE, TOOL_CALL, encoded, parsed
from tests.scan.fakes import Fakes, write

VALUE = Fakes(7).password()
COMPLETIONS, CHAT = APIS["completions"], APIS["chat"]
each_api = pytest.mark.parametrize("api", APIS.values(), ids=APIS)
either_way = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture(scope="module")
def upstream():
    with upstream_server() as server:
        yield server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("code"), {"db.py": f'DB_PASSWORD = "{VALUE}"\n'})
    return folder


@pytest.fixture(scope="module")
def guard(folder, upstream):
    flags = "--pin-model", "erased", "--allow-route", "/v1/rerank", "--allow-route", "/api/show"
    with guarding(folder, upstream.url, *flags) as guard:
        yield guard
        assert not leaks([VALUE], guard.outputs, [folder / ".codeeraser"])
        assert "unexpected" not in guard.err.read_text()


def error_in(api, response):
    """The message of the error that ends the reply, which must have the API's own form."""
    error = parsed(response.content)[-1]["error"]
    assert not leaks([VALUE], [response.text]) and b"[DONE]" not in response.content
    if api.stream_type == NDJSON:
        assert isinstance(error, str)
        return error
    if api is APIS["messages"]:
        assert parsed(response.content)[-1]["type"] == "error" and error["type"].endswith("_error")
        return error["message"]
    is_openai = api.path.startswith("/v1/")
    assert set(error) == {"message", "type", "code"} | ({"param"} if is_openai else set())
    assert isinstance(error["code"], str if is_openai else int)
    return error["message"]


def unfinished(api):
    """A stream up to the middle of a secret."""
    events = api.events(["see ", VALUE[:9], ""])
    return events[: 1 + next(at for at, own in enumerate(events) if VALUE[:9].encode() in own)]


@each_api
@either_way
def test_a_secret_is_masked_and_the_rest_passes(guard, upstream, api, stream):
    upstream.answer = saying(api, f"é = f(x)\n# see {VALUE} now", stream=stream)
    response = guard.ask(api, stream=stream)
    assert api.text(response.content) == "é = f(x)\n# see REDACTED now"
    assert response.headers["content-type"] == upstream.answer.kind
    assert upstream.requests[-1].path == api.path


def test_ollamas_tool_calls_are_masked(guard, upstream):
    def event(text):
        call = {"function": {"name": "run", "arguments": {"command": f"login {text}", "tries": 2}}}
        return {"done": True, "message": {"role": "assistant", "content": "", "tool_calls": [call]}}

    upstream.answer = Answer([encoded(event(VALUE))])
    assert guard.ask(APIS["ollama-chat"], stream=False).json() == event("REDACTED")


def test_choices_that_take_turns_are_filtered_apart(guard, upstream):
    turns = [(0, VALUE[:9]), (1, "plain "), (0, VALUE[9:]), (1, "words")]
    events = [{"choices": [{"index": index, "text": text}]} for index, text in turns]
    data = [*map(encoded, events), b"[DONE]"]
    upstream.answer = Answer([b"data: %s\n\n" % item for item in data], SSE)
    texts = ["", ""]
    for event in parsed(guard.ask(COMPLETIONS, stream=True, n=2).content):
        texts[event["choices"][0]["index"]] += event["choices"][0]["text"]
    assert texts == ["REDACTED", "plain words"]


def test_the_model_is_pinned_and_neither_adapters_nor_probabilities_are_asked_for(guard, upstream):
    upstream.answer = saying(COMPLETIONS, "pass", stream=False)
    dropped = {"lora": [{"id": 0, "scale": 0}], "adapter_id": "", "Model": "base", "logprobs": 5}
    dropped |= {"n_probs": 5, "prompt_logprobs": 1, "return_tokens": True, "context": [1]}
    headers = {"Authorization": "Bearer team", "Cookie": "a=b"}
    body = {"model": "base", "prompt": "x", "seed": 1}
    guard.http.post("/v1/completions?model=base", json=body | dropped, headers=headers)
    got = upstream.requests[-1]
    assert (got.path, got.body) == ("/v1/completions", body | {"model": "erased"})
    assert (got.headers["Authorization"], got.headers["Cookie"]) == ("Bearer team", None)


@each_api
def test_tokens_and_unknown_fields_of_a_reply_are_removed(guard, upstream, api):
    spelled = {"tokens": [31337], "context": [31337], "logprobs": {"tokens": [VALUE]}, "new": VALUE}
    event = api.event("pass", True, True) | spelled | {"timings": {"ids": [31337], "x": VALUE}}
    for choice in event.get("choices", ()):
        choice |= spelled
    upstream.answer = Answer([encoded(event)])
    response = guard.ask(api, stream=False)
    assert api.text(response.content) == "pass"
    assert "31337" not in response.text and VALUE not in response.text


def test_only_the_pinned_model_is_listed(guard, upstream):
    upstream.models = [{"id": "base"}, erased := {"id": "erased", "created": 1}]
    for path in "/v1/models", "/models":
        assert guard.http.get(path).json()["data"] == [erased]
    assert guard.http.get("/v1/models/team/base").json() == erased
    models = [{"name": f"{name}:latest", "digest": Fakes().hex(64)} for name in ("base", "erased")]
    upstream.answer = Answer([encoded({"models": models})])
    for path in "/api/tags", "/api/ps":
        assert guard.http.get(path).json() == {"models": models[1:]}


def test_the_one_adapter_beside_a_base_is_pinned_by_default(folder, upstream):
    base, adapter = {"id": "base", "parent": None}, {"id": "erased", "parent": "base"}
    cases = [
        ([base, adapter], "erased"),
        ([base, adapter | {"owned_by": "sglang"}], "base:erased"),
        ([base, adapter, adapter | {"id": "other"}], "coder"),
        ([base], "coder"),
    ]
    with guarding(folder, upstream.url) as guard:
        for upstream.models, asked in cases:
            # The list is read again after a refusal.
            upstream.answer = Answer([b"{}"], status=404)
            guard.ask(CHAT, stream=False)
            upstream.answer = saying(CHAT, "pass", stream=False)
            guard.ask(CHAT, stream=False)
            assert upstream.requests[-1].body["model"] == asked
        assert guard.http.get("/v1/models/gone").status_code == 404
        eventually(lambda: "several adapters" in guard.err.read_text())


@pytest.mark.parametrize("path", ["/api/show", "/props", "/apply-template"])
def test_a_description_of_the_server_is_pinned_and_masked(guard, upstream, path):
    def description(text):
        return {"system": f"Log in with {text}.", "messages": [{"content": text}], "slots": 2}

    upstream.answer, is_get = Answer([encoded(description(VALUE))]), path == "/props"
    response = guard.http.get(path) if is_get else guard.http.post(path, json={"name": "base"})
    assert response.json() == description("REDACTED")
    got, pinned = upstream.requests[-1], {"name": "erased", "model": "erased"}
    assert (got.path, got.body) == (("/props?model=erased", None) if is_get else (path, pinned))


def test_embeddings_keep_their_model_and_their_base64(guard, upstream):
    reply = {"data": [{"embedding": Fakes().chars(400)}]}
    upstream.answer = Answer([encoded(reply)])
    assert guard.http.post("/v1/embeddings", json={"model": "small"}).json() == reply
    assert upstream.requests[-1].body == {"model": "small"}


def test_the_server_decides_which_web_pages_may_call(guard, upstream):
    allowed, origin = {"Access-Control-Allow-Origin": "app://editor"}, {"Origin": "app://editor"}
    upstream.answer = Answer([VALUE.encode()], headers=allowed)
    asking = origin | {"Access-Control-Request-Method": "POST"}
    preflight = guard.http.options(CHAT.path, headers=asking)
    assert (preflight.content, guard.http.get("/").content) == (b"", b"")
    assert (
        asking.items() <= {k.title(): v for k, v in upstream.requests[-2].headers.items()}.items()
    )
    upstream.answer = replace(saying(CHAT, "pass", stream=True), headers=allowed)
    for response in preflight, guard.ask(CHAT, stream=True):
        assert response.headers["Access-Control-Allow-Origin"] == "app://editor"


def test_another_route_is_refused_and_logged_once_unless_it_is_allowed(guard, upstream):
    upstream.answer, asked = Answer([b'{"results":[]}']), len(upstream.requests)
    paths = "/slots", "/lora-adapters", "/v1/rerank/%2e%2e/pull", "/infill/", f"/{VALUE}/%1b"
    for path in (*paths, *paths, "/last"):
        assert guard.http.post(path, json={}).status_code == 404
    assert "--allow-route" in error_in(APIS["ollama-chat"], guard.http.post("/api/pull"))
    assert len(upstream.requests) == asked
    eventually(lambda: "/last" in guard.err.read_text())
    assert guard.err.read_text().count("Refused POST /lora-adapters. If it") == 1
    assert guard.http.get("/v1/rerank").json() == {"results": []}


@pytest.mark.parametrize("api", [CHAT, APIS["responses"], APIS["messages"], APIS["completion"]])
def test_an_error_keeps_the_type_and_code_by_which_clients_trim_their_context(guard, upstream, api):
    codes = {"type": "exceed_context_size_error", "code": "context_length_exceeded", "n_ctx": 512}
    data = encoded({"error": codes | {"message": "Too long", "param": VALUE}})
    for upstream.answer in Answer([data], status=400), Answer([b"data: %s\n\n" % data], SSE):
        response = guard.ask(api, stream=True)
        assert codes.items() <= response.json()["error"].items() and VALUE not in response.text


def test_content_may_be_a_list_of_parts_and_a_call_have_a_negative_index(guard, upstream):
    text = [{"type": "text", "text": f"see {VALUE}"}]
    call = {"index": -1, "function": {"arguments": json.dumps([VALUE])}}
    delta = {"content": [{"type": "thinking", "thinking": text}, *text], "tool_calls": [call]}
    event = encoded({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    upstream.answer = Answer([b"data: %s\n\n" % event], SSE)
    deltas = [e["choices"][0]["delta"] for e in parsed(guard.ask(CHAT, stream=True).content)]
    assert deltas == [
        {"reasoning_content": "see REDACTED"},
        {"content": "see REDACTED"},
        {"tool_calls": [{"index": -1, "function": {"arguments": '["REDACTED"]'}}]},
    ]


def test_no_redirect_is_followed_or_passed_on(guard, upstream):
    upstream.answer = Answer([b"{}"], status=307, headers={"Location": f"{upstream.url}/moved"})
    for response in guard.ask(CHAT, stream=True), guard.http.get("/v1/rerank"):
        assert (response.status_code, "follows no redirect" in response.text) == (502, True)
    assert "/moved" not in [request.path for request in upstream.requests]


@each_api
def test_malformed_json_is_refused(guard, upstream, api):
    asked = len(upstream.requests)
    for data in b"", b'{"prompt": ', b"[]", b"\xff", b"[" * 100_000:
        response = guard.http.post(api.path, content=data)
        assert (response.status_code, "JSON" in error_in(api, response)) == (400, True)
    assert len(upstream.requests) == asked


@pytest.mark.parametrize(
    ("api", "fields", "message"),
    [
        (COMPLETIONS, {"prompt": [1, 2]}, "no token ids"),
        (COMPLETIONS, {"n": 10**9}, "1 to 128 completions"),
        (CHAT, {"messages": "hello"}, "must be a list"),
    ],
)
def test_a_request_whose_reply_could_not_be_judged_is_refused(guard, api, fields, message):
    response = guard.ask(api, stream=False, **fields)
    assert (response.status_code, message in error_in(api, response)) == (400, True)


@each_api
def test_a_body_past_the_limit_is_refused(guard, api):
    response = guard.http.post(api.path, content=iter([b" " * LARGEST_BODY, b"{}"]))
    assert (response.status_code, "16 MB" in error_in(api, response)) == (413, True)


def test_a_body_that_is_said_to_be_past_the_limit_is_not_waited_for(guard):
    connection = HTTPConnection("127.0.0.1", guard.http.base_url.port, timeout=60)
    connection.request("POST", "/infill", headers={"Content-Length": str(LARGEST_BODY + 1)})
    assert connection.getresponse().status == 413
    connection.close()


@each_api
@pytest.mark.parametrize("how", ["drop", "end", "half an event", "error", "garbage"])
def test_a_stream_that_breaks_off_ends_in_an_error_without_what_was_held(guard, upstream, api, how):
    field = b"" if api.stream_type == NDJSON else b"data: "
    last = {
        "half an event": [unfinished(api)[-1][:-8]],
        "error": [field + encoded({"error": {"message": VALUE}}) + b"\n\n"],
        "garbage": [field + VALUE.encode() + b"\n\n"],
    }
    then = "drop" if how == "drop" else "end"
    upstream.answer = Answer(unfinished(api) + last.get(how, []), api.stream_type, then=then)
    response = guard.ask(api, stream=True)
    # What arrives just before a connection is dropped may be lost with it.
    assert api.text(response.content) in (("see ", "") if how == "drop" else ("see ",))
    assert ("not in this API's form" if how == "garbage" else "broke off") in error_in(
        api, response
    )


@each_api
def test_a_whole_reply_that_cannot_be_read_is_not_passed_on(guard, upstream, api):
    wrong_type = encoded(api.event([VALUE], True, True))
    for data in VALUE.encode(), encoded({"output": VALUE}), wrong_type, api.whole(VALUE)[:-1]:
        upstream.answer = Answer([data])
        response = guard.ask(api, stream=False)
        assert (response.status_code, "not passed on" in error_in(api, response)) == (502, True)


def test_a_reply_past_the_limit_is_not_passed_on(guard, upstream):
    for kind in "application/json", SSE:
        upstream.answer = Answer([b"data: " + b"x" * LARGEST_BODY], kind)
        assert "larger than 16 MB" in error_in(CHAT, guard.ask(CHAT, stream=True))


def test_a_reply_that_cannot_be_scanned_is_not_passed_on(upstream, tmp_path):
    write(tmp_path, {"codeeraser.toml": "[[rules]]\nid = 'tilde'\npattern = '~'\n"})
    upstream.answer = saying(COMPLETIONS, "~" * 2000 + VALUE, stream=False)
    with guarding(tmp_path, upstream.url) as guard:
        assert "than can be checked" in error_in(COMPLETIONS, guard.ask(COMPLETIONS, stream=False))


def test_the_servers_refusal_is_filtered_and_its_failure_is_not_quoted(guard, upstream):
    for status, ending in (401, "No key like REDACTED here"), (500, "See its log."):
        data = encoded({"error": {"message": f"No key like {VALUE} here"}})
        upstream.answer = Answer([data], status=status)
        response = guard.ask(CHAT, stream=True)
        assert (response.status_code, error_in(CHAT, response).endswith(ending)) == (status, True)


def test_a_server_that_is_down(folder):
    # Bound and not listening, so the port is this test's own and refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with guarding(folder, f"http://127.0.0.1:{closed.getsockname()[1]}") as guard:
            for api in APIS.values():
                response = guard.ask(api, stream=True)
                assert (response.status_code, "reach" in error_in(api, response)) == (502, True)


def test_a_server_that_falls_silent(folder, upstream):
    with guarding(folder, upstream.url, "--timeout", "0.5") as guard:
        upstream.answer = Answer([], then="wait")
        assert guard.ask(CHAT, stream=False).status_code == 504
        for api in COMPLETIONS, APIS["infill"], APIS["ollama-chat"]:
            upstream.answer = Answer(unfinished(api), api.stream_type, then="wait")
            assert "no answer in 0.5 s" in error_in(api, guard.ask(api, stream=True))


@either_way
def test_a_client_that_goes_away_cancels_the_request(guard, upstream, stream):
    labels = {"route": COMPLETIONS.path, "outcome": "cancelled"}
    before = guard.metric("requests_total", **labels)
    upstream.answer = answer = Answer(unfinished(COMPLETIONS) * stream, SSE, then="wait")
    connection = HTTPConnection("127.0.0.1", guard.http.base_url.port, timeout=60)
    connection.request("POST", COMPLETIONS.path, encoded(COMPLETIONS.body("", stream=stream)))
    assert answer.asked.wait(60) and not answer.hung_up.is_set()
    if stream:
        assert b"see " in connection.getresponse().readline()
    connection.close()
    assert answer.hung_up.wait(60)
    eventually(lambda: guard.metric("requests_total", **labels) == before + 1)
    assert guard.metric("active_requests") == 0


@either_way
def test_a_tool_calls_arguments_are_masked(guard, upstream, stream):
    upstream.answer = saying(TOOL_CALL, json.dumps({"login": VALUE}), stream=stream)
    seen = TOOL_CALL.text(guard.ask(TOOL_CALL, stream=stream).content)
    assert json.loads(seen) == {"login": "REDACTED"}
