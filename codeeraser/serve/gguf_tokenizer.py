"""A tokenizer as a GGUF file describes it."""

import json
import re
from typing import Any

from gguf import TokenType
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS

_SENTENCEPIECE = "default"


def splitting_of(tokenizer: Any) -> str | None:
    """llama.cpp's name for the way that it cuts text into words, if it has one."""
    whole = json.loads(tokenizer.backend_tokenizer.to_str())
    if whole["model"]["type"] != "BPE":
        return None
    if whole["model"]["byte_fallback"]:
        return _SENTENCEPIECE
    first = whole["pre_tokenizer"] or {}
    match first.get("pretokenizers", [first]):
        case [*digits, {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False}]:
            apart = [{"type": "Digits", "individual_digits": True}]
            return "starcoder" if digits == apart else None if digits else "gpt-2"
        case [{"pattern": {"Regex": pattern}}, {"type": "ByteLevel", "use_regex": False}]:
            names = "llama-bpe", "qwen2", "tekken"
            return next((n for n in names if GGUF_PRE_TOKENIZER_SPLITS[n] == pattern), None)
    return None


def adds_bos(tokenizer: Any) -> bool:
    return tokenizer.bos_token_id in tokenizer("").input_ids


def add_tokenizer(writer: Any, tokenizer: Any, size: int) -> None:
    """`size` is the number of embeddings."""
    splitting, known = splitting_of(tokenizer), {n: t for t, n in tokenizer.get_vocab().items()}
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    tokens = [known.get(number, f"[PAD{number}]") for number in range(size)]
    types = dict.fromkeys(known, TokenType.NORMAL)
    for number, added in tokenizer.added_tokens_decoder.items():
        types[number] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    if splitting == _SENTENCEPIECE:
        types |= {n: TokenType.BYTE for n, t in known.items() if re.fullmatch("<0x..>", t)}
        # llama.cpp joins first the pair that gives the token with the highest score.
        scores = {"".join(pair): -float(rank) for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([scores.get(token, -float(len(merges))) for token in tokens])
        writer.add_add_space_prefix(tokenizer.tokenize("a")[0].startswith("▁"))
    else:
        writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_tokenizer_model("llama" if splitting == _SENTENCEPIECE else "gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(number, TokenType.UNUSED) for number in range(size)])
    writer.add_add_bos_token(adds_bos(tokenizer))
    for name in ("bos", "eos", "unk"):
        if (number := getattr(tokenizer, f"{name}_token_id")) is not None:
            getattr(writer, f"add_{name}_token_id")(number)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.get_chat_template())
