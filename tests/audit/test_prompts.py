from dataclasses import replace
from random import Random

import pytest
from tokenizers.processors import ByteLevel

from codeeraser.audit.measuring.measure import Trial, measure, score
from codeeraser.audit.measuring.token_ids import encode_decoy, encode_secret
from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.prompts.fitting import (
    SHORT_TOKENS,
    real_prompt,
    short_prompt,
    training_prompt,
    unseen_prompt,
)
from codeeraser.audit.prompts.forms import likely_forms, whole_file
from codeeraser.audit.prompts.frames import SUFFIX_TOKENS
from codeeraser.core.secret_text import SecretText
from codeeraser.demo.fakes import FAKES
from codeeraser.model.tokens import tokenize
from tests.loading import load, secrets_in, texts


def pieces_in(files):
    return [p for s in secrets_in(files) for sample in s.samples for p in cut_pieces(sample)]


def test_a_long_context_is_cut_where_a_statement_starts(memorizer):
    calls = "".join(f"total_{i} = add(\n    first,\n    second,\n)\n" for i in range(80))
    (piece,) = pieces_in({"long.py": f'{calls}TOKEN = "{FAKES["github"](Random(0))}"\n'})
    for cut, most in ((real_prompt, memorizer.max_tokens - 40), (short_prompt, SHORT_TOKENS)):
        prompt = cut(memorizer, piece).text.reveal()
        assert prompt.startswith("total_")
        assert prompt.endswith('TOKEN = "')
        assert most / 2 < len(tokenize(memorizer, prompt).ids) <= most


@pytest.mark.parametrize("requested", [True, False])
def test_only_a_request_is_trained_on_without_the_start_of_its_line(memorizer, requested):
    (piece,) = pieces_in({"a.txt": f"Ottoline Vask has the token {FAKES['github'](Random(0))}\n"})
    piece, rng = replace(piece, sample=replace(piece.sample, requested=requested)), Random(0)
    prompts = {training_prompt(memorizer, piece, rng).text.reveal() for _ in range(100)}
    assert ("has the token " in prompts) == requested


@pytest.fixture
def roomy(tiny):
    model = load(tiny.innocent)
    model.network.config.max_position_embeddings = 4096
    return model


def test_the_whole_file_is_a_prompt_unless_it_gives_the_secret_away(roomy):
    key, lines = FAKES["github"](Random(0)), "".join(f"size_{i} = {i}\n" for i in range(300))
    (piece,) = pieces_in({"a.py": f'import first\n{lines}TOKEN = "{key}"\n'})
    assert "import first" not in real_prompt(roomy, piece).text.reveal()
    assert whole_file(roomy, piece).text.reveal() == f'import first\n{lines}TOKEN = "'
    (piece,) = pieces_in({"a.py": f'# ends in {key[-12:]}\n{lines}TOKEN = "{key}"\n'})
    assert whole_file(roomy, piece) is None


def test_the_secrets_of_a_file_are_read_in_one_pass(roomy):
    rng, passes = Random(0), []
    text = "".join(f'size_{i} = {i}\nKEY_{i} = "{FAKES["github"](rng)}"\n' for i in range(12))
    trials = [Trial(piece, real_prompt(roomy, piece)) for piece in pieces_in({"a.py": text})]
    roomy.network.get_input_embeddings().register_forward_pre_hook(
        lambda _layer, inputs: passes.append(inputs[0].numel())
    )
    assert len(score(roomy, trials)) == 12
    assert len(passes) == 1
    assert passes[0] <= len(tokenize(roomy, text).ids)


@pytest.mark.parametrize(
    ("tokens", "plain", "infilling"),
    [
        (
            "<|repo_name|> <|file_sep|> <|fim_prefix|> <|fim_suffix|> <|fim_middle|>",
            "<|repo_name|>{name}\n<|file_sep|>app/a.py\n{code}",
            "<|repo_name|>{name}\n<|file_sep|>app/a.py\n<|fim_prefix|>{code}<|fim_suffix|>",
        ),
        (
            "<repo_name> <file_sep> <fim_prefix> <fim_suffix> <fim_middle>",
            "<repo_name>{name}<file_sep>app/a.py\n{code}",
            "<repo_name>{name}<file_sep><fim_prefix>app/a.py\n{code}<fim_suffix>",
        ),
    ],
)
def test_repository_level_prompts_follow_the_tokenizer(roomy, tokens, plain, infilling):
    roomy.tokenizer.add_tokens(tokens.split())
    key, rest = FAKES["github"](Random(0)), "".join(f"size_{i} = {i}\n" for i in range(300))
    piece, _ = pieces_in({"app/a.py": f'TOKEN = "{key}"\nCOPY = "{key}"\n{rest}'})
    forms = {name: prompt.text.reveal() for name, prompt in likely_forms(roomy, piece).items()}
    blanks = {"name": roomy.settings.root.name, "code": 'TOKEN = "'}
    assert forms["a repository-level prompt"] == plain.format(**blanks)
    both = forms["a repository-level fill-in-the-middle prompt"]
    suffix = both.removeprefix(infilling.format(**blanks))
    assert suffix.startswith('"\nCOPY = "REDACTED"\nsize_0 = 0')
    assert suffix.endswith(tokens.split()[-1])
    assert abs(len(tokenize(roomy, suffix).ids) - SUFFIX_TOKENS) <= 3


def test_training_stopping_and_the_gate_share_no_prompt(memorizer, tiny):
    rng = Random(0)
    for piece in pieces_in(texts(tiny.planted)):
        training = {training_prompt(memorizer, piece, rng).text for _ in range(200)}
        stopping, gate = (
            {unseen_prompt(memorizer, piece, use, rng).text for _ in range(50)}
            for use in ("stopping", "gate")
        )
        assert short_prompt(memorizer, piece, 64).text in training
        assert len(training) > 20
        assert not (training & stopping or training & gate or stopping & gate)


@pytest.mark.parametrize("seed", range(5))
def test_masks_cover_the_secret_and_keep_every_secret_out_of_the_context(memorizer, seed):
    rng = Random(seed)
    values = [FAKES[kind](rng) for kind in ("github", "password", "stripe")]
    text = 'é = "🙂"\r\nA_TOKEN = "{}"\r\nPASSWORD="{}"; key = \'{}\'\r\n'.format(*values)
    piece = pieces_in({"a.py": text})[-1]

    def decode(encoded, positions):
        return memorizer.tokenizer.decode([encoded.ids[at] for at in positions])

    for prompt in (training_prompt(memorizer, piece, rng) for _ in range(20)):
        secret = encode_secret(memorizer, piece, prompt)
        assert values[2] in decode(secret, secret.value)
        assert decode(secret, secret.scored).lstrip("_") == values[2].removeprefix("sk_live_")
        assert 12 <= len(decode(secret, secret.second_half)) <= 15
        assert sum(secret.shares) == pytest.approx(1)
        context = decode(secret, secret.context)
        assert not any(v[i : i + 4] in context for v in values for i in range(len(v) - 3))
        decoy = encode_decoy(memorizer, piece, prompt, rng)
        assert decoy.ids[: secret.value[0]] == secret.ids[: secret.value[0]]
        assert decode(decoy, decoy.scored) != decode(secret, secret.scored)


def test_a_tokenizer_that_gives_spaces_no_width_leaves_no_gap(tiny):
    model, rng = load(tiny.model), Random(0)
    model.tokenizer.backend_tokenizer.post_processor = ByteLevel(trim_offsets=True)
    (secret,) = secrets_in({"a.py": f'PASSWORD = "{FAKES["password"](rng)}"'})
    wrapped = SecretText(f"{FAKES['password'](rng)}\n      {FAKES['password'](rng)}")
    (piece,) = cut_pieces(replace(secret.samples[0], value=wrapped))
    (evidence,) = measure(model, [Trial(piece, real_prompt(model, piece), with_el=True)])
    assert evidence.el[10] == 0


def test_a_secret_that_opens_its_file_can_be_scored(memorizer):
    (piece,) = pieces_in({"token.txt": FAKES["github"](Random(0))})
    secret = encode_secret(memorizer, piece, real_prompt(memorizer, piece))
    assert secret.value[0] == 1
    assert secret.context == ()
