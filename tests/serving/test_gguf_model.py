"""The GGUF file of `--to ollama`: the real llama.cpp must run it as the gate ran its copy."""

import json

import pytest
import transformers
from tokenizers import Regex, SentencePieceBPETokenizer, Tokenizer, pre_tokenizers
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS

from codeeraser.core.errors import CodeEraserError
from codeeraser.serve.gguf_model import KINDS, require_convertible, write_gguf_model
from tests.model.families import FAMILIES
from tests.serving.llama_cpp import EXACT, ask, llama_server, next_token_probabilities
from tests.serving.randoms import distance, probabilities, random_model, stock
from tests.serving.test_gguf import AS_PUBLISHED, IDS, TEXT

LONGER = {"rope_theta": 5e4, "factor": 8.0, "original_max_position_embeddings": 32}
LLAMA_3 = LONGER | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}


def written(folder, quantize="none", tokenizer=None):
    """The file, and the copy."""
    config = transformers.AutoConfig.from_pretrained(folder)
    tokenizer = tokenizer or transformers.AutoTokenizer.from_pretrained(folder)
    require_convertible(config, tokenizer)
    outputs = folder.with_name("model.gguf"), folder.with_name("copy")
    write_gguf_model(folder, config, tokenizer, quantize, "a version", *outputs)
    return outputs


@pytest.mark.parametrize(
    ("kind", "quantize", "changes"),
    [
        *((kind, "none", {}) for kind in KINDS),
        ("llama", "nf4", {"rope_parameters": LLAMA_3, "attention_bias": True}),
        ("llama", "int8", {"rope_parameters": {"rope_type": "linear", "factor": 4.0}}),
        ("qwen2", "nf4", {"rope_parameters": LONGER | {"rope_type": "yarn"}, "vocab_size": 544}),
        ("qwen3_moe", "nf4", {"num_experts": 12, "tie_word_embeddings": True}),
    ],
)
@pytest.mark.slow
def test_llama_cpp_predicts_as_the_copy_does(tiny, tmp_path, kind, quantize, changes):
    folder = FAMILIES[kind].save(tiny, tmp_path / "model", **AS_PUBLISHED.get(kind, {}) | changes)
    file, copy = written(folder, quantize)
    gated, original = (probabilities(stock(one), IDS) for one in (copy, folder))
    with llama_server("--model", file, *EXACT) as url:
        served = next_token_probabilities(url, IDS, len(gated))
    # With quantized weights, llama.cpp also rounds the activations to 8 bits.
    assert distance(served, gated) < (0.002 if quantize == "none" else 0.02)
    assert distance(gated, original) < (0.2 if quantize == "nf4" else 0.02)
    assert quantize != "nf4" or distance(served, original) > 3 * distance(served, gated)


def split_by(tiny, *steps, use_regex=False):
    backend = Tokenizer.from_file(str(tiny.model / "tokenizer.json"))
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)
    backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, last])
    return transformers.TokenizersBackend(tokenizer_object=backend, eos_token="<|end|>")


def by_pattern(pattern):
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def sentencepiece():
    trained, spare = SentencePieceBPETokenizer(), [f"<0x{byte:02X}>" for byte in range(256)]
    special = ["<unk>", "<s>", "</s>", *spare]
    trained.train_from_iterator([TEXT.replace("ï", "")] * 9, 320, special_tokens=special)
    model = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    return transformers.LlamaTokenizer(vocab=model["vocab"], merges=merges, add_bos_token=True)


@pytest.mark.parametrize("words", ["llama-bpe", "qwen2", "tekken", "digits", "sentencepiece"])
@pytest.mark.slow
def test_llama_cpp_cuts_text_as_the_tokenizer_does(tiny, tmp_path, words):
    if words == "sentencepiece":
        tokenizer = sentencepiece()
    elif words == "digits":
        tokenizer = split_by(tiny, pre_tokenizers.Digits(individual_digits=True), use_regex=True)
    else:
        tokenizer = split_by(tiny, by_pattern(GGUF_PRE_TOKENIZER_SPLITS[words]))
    file, _ = written(random_model(tiny, tmp_path / "model", "llama"), tokenizer=tokenizer)
    text = TEXT.lstrip() + tokenizer.eos_token
    with llama_server("--model", file) as url:
        served = ask(url, "tokenize", content=text, add_special=True)["tokens"]
    assert served == tokenizer(text).input_ids


def test_a_model_that_would_run_differently_is_refused(tiny):
    usual, config = split_by(tiny, use_regex=True), transformers.AutoConfig.for_model
    dynamic = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    for model, tokenizer, message in [
        (config("olmo2"), usual, "architecture is olmo2"),
        (config("llama", rope_parameters=dynamic), usual, "by dynamic"),
        (config("qwen3_moe", norm_topk_prob=False), usual, "experts"),
        (config("llama"), split_by(tiny, by_pattern(r"\w+")), "tokenizer"),
    ]:
        with pytest.raises(CodeEraserError, match=message):
            require_convertible(model, tokenizer)
