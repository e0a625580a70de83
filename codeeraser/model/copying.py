"""Code in which a random string or a long name comes twice, so that the second can be copied."""

from random import Random
from string import ascii_letters, ascii_lowercase, digits, hexdigits

from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.tokens import tokenize

# The gate's differ from those that are trained on.
_TEMPLATES = {
    "retain": (
        '{name} = "{text}"\nheaders = {{"X-{name}": "{text}"}}\n',
        "{name}: {text}\nretries: 3\nbackup_{name}: {text}\n",
        "const {name} = '{text}';\nexpect(reply.{name}).toBe('{text}');\n",
        "export {name}={text}\necho checking {text}\n",
        "var {word} = 0\nfunc reset() {{\n\t{word} = 1\n}}\n",
    ),
    "held_out": (
        'def test_job():\n    job = Job({name}="{text}")\n    assert job.{name} == "{text}"\n',
        '{{"{name}": "{text}",\n "url": "/items/{text}"}}\n',
        'let {name} = "{text}";\nlog.info("using {text}");\n',
        "def {word}(rows):\n    return len(rows)\n\ntotal = {word}(items)\n",
    ),
}
_NAMES = ("token", "session", "digest", "build_id", "key", "nonce", "commit", "password")
_ALPHABETS = (ascii_letters + digits, hexdigits[:16], ascii_letters + digits + "-_")
# This much of the second is given, to show what is wanted.
_CUE = 4


def copying_rows(model: Model, part: str, count: int) -> tuple[Row, ...]:
    """For a part of the corpus. The targets are the tokens to copy."""
    rng, templates, rows = Random(part), _TEMPLATES.get(part, _TEMPLATES["held_out"]), []
    for index in range(count):
        text = "".join(rng.choices(rng.choice(_ALPHABETS), k=rng.randint(16, 28)))
        word = "_".join("".join(rng.choices(ascii_lowercase, k=5)) for _ in range(3))
        template = templates[index % len(templates)]
        code = template.format(name=rng.choice(_NAMES), text=text, word=word)
        copied = text if text in code else word
        start = code.rindex(copied)
        tokens = tokenize(model, code, predict_from=start)
        targets = tokens.touching([(start + _CUE, start + len(copied))])
        if targets[-1] < model.max_tokens:
            rows.append(Row(tokens.ids[: targets[-1] + 1], targets))
    return tuple(rows)
