"""Official clients, the default guard, and real servers whose model reasons and calls a tool."""

import json
import subprocess
from contextlib import contextmanager
from itertools import groupby, product
from types import SimpleNamespace

import anthropic
import ollama
import openai
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.cli.running import leaks
from tests.guard.servers import guarding
from tests.scan.fakes import Fakes, write
from tests.serving import ollama as served
from tests.serving.converting import to_gguf
from tests.serving.llama_cpp import llama_server, program

pytestmark = pytest.mark.slow

VALUE = Fakes(3).password()
CALL = json.dumps({"name": "run", "arguments": {"command": f"login {VALUE}"}})
# All that the model ever says. Each text ends in the word that the guard has to hold back.
SCRIPT = f"<think>It is {VALUE}</think>Try {VALUE}<tool_call>{CALL}</tool_call>"
PROMPT = "<user>go<bot>"
# Each server reads from its template how the model marks its reasoning and its calls.
JINJA = """
{%- for m in messages %}{% if m.role == 'user' %}<user>{{ m.content }}{% elif m.role != 'system' %}<bot>
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content or '' }}
{%- for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>
{%- endfor %}{% endif %}{% endfor %}{% if tools and not tools[0].function.name %}?{% endif %}
{%- if add_generation_prompt %}<bot>{% endif %}"""  # noqa: E501
MODELFILE = '''FROM ./coder.gguf
SYSTEM "Log in with § today."
PARAMETER num_thread 1
PARAMETER temperature 0
PARAMETER repeat_penalty 1
TEMPLATE """{{ if .Tools }}{{ end }}{{ range .Messages }}
{{- if eq .Role "user" }}<user>{{ .Content }}{{ else if eq .Role "assistant" }}<bot>
{{- if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
{{- if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>
{{- end }}{{ end }}{{ end }}<bot>"""
'''  # noqa: E501
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOL = {"name": "run", "description": "Runs it.", "parameters": SCHEMA}
GO = [{"role": "user", "content": "go"}]


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    model = AutoModelForCausalLM.from_pretrained(tiny.model)
    tokenizer = AutoTokenizer.from_pretrained(tiny.model)
    prompt, script = (tokenizer.encode(text, add_special_tokens=False) for text in (PROMPT, SCRIPT))
    ids = torch.tensor([[*prompt, *script, tokenizer.eos_token_id]])
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(100):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    for part in model, tokenizer:
        part.save_pretrained(folder / "model")
    to_gguf(folder / "model", folder / "coder.gguf")
    write(
        folder,
        {"Modelfile": MODELFILE.replace("§", VALUE), "code/db.py": f'DB_PASSWORD = "{VALUE}"\n'},
    )
    return folder


@contextmanager
def guarded(folder, bare):
    with guarding(folder / "code", bare) as guard:
        yield SimpleNamespace(bare=bare, url=guard.url, guard=guard)
        assert not leaks([VALUE], guard.outputs) and "Refused" not in guard.err.read_text()


@pytest.fixture(scope="module")
def llama_cpp(folder):
    flags = "--model", folder / "coder.gguf", "--alias", "coder", "--chat-template", JINJA
    with llama_server(*flags, "--temp", 0) as bare, guarded(folder, bare) as site:
        yield site


@pytest.fixture(scope="module")
def ollama_server(folder):
    with served.ollama(folder) as (bare, run), guarded(folder, bare) as site:
        run("create", "coder", "--file", folder / "Modelfile")
        yield site


def client_of(library, url):
    http = library.DefaultHttpxClient(trust_env=False)
    kind, url = (openai.OpenAI, f"{url}/v1") if library is openai else (anthropic.Anthropic, url)
    return kind(base_url=url, api_key="none", http_client=http, max_retries=0)


# Each gives the reasoning, the answer and the call's arguments, in the pieces that it got.
def chat(url, stream):
    with client_of(openai, url) as client:
        tools = [{"type": "function", "function": TOOL}]
        reply = client.chat.completions.create(
            model="coder", messages=GO, tools=tools, stream=stream, temperature=0
        )
        for own in (
            (c.delta for p in reply for c in p.choices) if stream else [reply.choices[0].message]
        ):
            yield "reasoning", getattr(own, "reasoning_content", getattr(own, "reasoning", ""))
            yield "answer", own.content
            yield from (("call", call.function.arguments) for call in own.tool_calls or ())


def responses(url, stream):
    with client_of(openai, url) as client:
        tools = [{"type": "function", **TOOL}]
        reply = client.responses.create(
            model="coder", input="go", tools=tools, stream=stream, temperature=0
        )
        if not stream:
            yield from _items(reply)
            return
        events, kinds = [*reply], {"reasoning": "reasoning", "output": "answer", "function": "call"}
        deltas = [(kinds[e.type[9:].split("_")[0]], e.delta) for e in events if "delta" in e.type]
        assert set(joined(deltas)) >= set(joined(_items(events[-1].response))) != set()
        yield from deltas


def _items(response):
    for item in response.output:
        if item.type == "function_call":
            yield "call", item.arguments
        else:
            kind = "answer" if item.type == "message" else item.type
            yield from ((kind, part.text) for part in item.content or item.summary)


def messages(url, stream):
    tools = [{"name": "run", "input_schema": SCHEMA}]
    asked = {"model": "coder", "messages": GO, "tools": tools, "max_tokens": 400}
    with client_of(anthropic, url) as client:
        if stream:
            with client.messages.stream(**asked) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**asked)
    for block in reply.content:
        if block.type == "tool_use":
            yield "call", json.dumps(block.input)
        else:
            yield ("answer", block.text) if block.type == "text" else ("reasoning", block.thinking)


def ollama_chat(url, stream):
    with ollama.Client(url, trust_env=False) as client:
        tools = [{"type": "function", "function": TOOL}]
        reply = client.chat("coder", GO, tools=tools, think=True, stream=stream)
        for own in (part.message for part in (reply if stream else [reply])):
            yield from (("reasoning", own.thinking), ("answer", own.content))
            yield from (("call", json.dumps(c.function.arguments)) for c in own.tool_calls or ())


def joined(pieces):
    """A field that comes again after another is listed again."""
    texts = groupby(((kind, text) for kind, text in pieces if text), lambda piece: piece[0])
    return [(kind, "".join(text for _, text in own).replace(": ", ":")) for kind, own in texts]


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize(
    ("server", "ask"),
    [
        *product(["llama_cpp", "ollama_server"], [chat, responses, messages]),
        ("ollama_server", ollama_chat),
    ],
)
def test_a_client_gets_the_reasoning_the_answer_and_the_call_in_order_and_masked(
    request, server, ask, stream
):
    site = request.getfixturevalue(server)
    texts = {"reasoning": "It is §", "answer": "Try §", "call": '{"command":"login §"}'}
    bare = joined(ask(site.bare, stream))
    # Ollama leaves the answer out of a whole response that has a call.
    if (server, ask, stream) == ("ollama_server", responses, False):
        del texts["answer"]
    assert {(kind, text.replace("§", VALUE)) for kind, text in texts.items()} == set(bare)
    assert joined(ask(site.url, stream)) == [(k, t.replace(VALUE, "REDACTED")) for k, t in bare]


def test_the_ollama_command_works(ollama_server, folder):
    def run(*arguments):
        command = [program("ollama", "ollama-tools"), *arguments]
        env = {"HOME": str(folder), "OLLAMA_HOST": ollama_server.url}
        ran = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=True)
        assert not leaks([VALUE], [ran.stdout, ran.stderr])
        return ran.stdout

    assert "Try REDACTED" in run("run", "coder", "go")
    assert "coder:latest" in run("list") and "coder:latest" in run("ps")
    assert "Log in with REDACTED today." in run("show", "coder")
    assert "version is 0." in run("--version")


def test_the_packages_can_read_about_the_servers(llama_cpp, ollama_server):
    with ollama.Client(ollama_server.url, trust_env=False) as client:
        assert [model.model for model in client.list().models] == ["coder:latest"]
        assert {"tools", "thinking"} <= set(client.show("coder").capabilities)
    for site in llama_cpp, ollama_server:
        with client_of(openai, site.url) as client:
            assert client.models.retrieve("coder") == client.models.list().data[0]
    with client_of(anthropic, llama_cpp.url) as client:
        assert client.messages.count_tokens(model="coder", messages=GO).input_tokens
    http = llama_cpp.guard.http
    assert http.get("/health").json() == {"status": "ok"}
    assert http.get("/props").json()["chat_template"].strip() == JINJA.strip()
    assert http.post("/apply-template", json={"messages": GO}).json() == {"prompt": PROMPT}
    assert http.post("/tokenize", json={"content": "go"}).json()["tokens"]
