"""A small llama or qwen2 model as a GGUF file. conda-forge's llama.cpp has no converter."""

import json

import gguf
import torch
from safetensors.torch import load_file

from tests.serving.llama_cpp import quantize


def to_gguf(folder, file, *, words="gpt-2", add_bos=False, extra=lambda writer: None):
    config = json.loads((folder / "config.json").read_text())
    kind, heads = config["model_type"].replace("mistral", "llama"), config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, kind)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    if words == "sentencepiece":
        _add_pieces(writer, folder)
    else:
        _add_tokenizer(writer, folder, words, add_bos)

    architecture = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2}[kind]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        if kind == "llama" and ("q_proj" in name or "k_proj" in name):
            tensor = tensor[_rotary_order(len(tensor), config["hidden_size"] // heads)]
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), tensor.float().numpy())
    extra(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


def to_quantized_gguf(folder, file, kind):
    return quantize(to_gguf(folder, file.with_suffix(".f32.gguf")), file, kind)


def _rotary_order(rows, width):
    """Within each head: 0, half, 1, half + 1, and so on."""
    order = [row - row % width + row % width // 2 + row % 2 * width // 2 for row in range(rows)]
    return torch.tensor(order)


def _add_pieces(writer, folder):
    """The same words as SentencePiece has them: scores in place of merges, and spare bytes."""
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    words = (token.replace("Ġ", " ") for token in sorted(vocabulary, key=vocabulary.get)[1:])
    pieces = [word.replace(" ", "▁") for word in words if word.isascii()][:253]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), *pieces])
    kinds = gguf.TokenType
    special = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256]
    writer.add_token_types(special + [kinds.NORMAL] * len(pieces))
    writer.add_token_scores([0.0] * len(special) + [-1.0 - rank for rank in range(len(pieces))])
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def _add_tokenizer(writer, folder, words, add_bos):
    bpe = json.loads((folder / "tokenizer.json").read_text())["model"]
    tokens = sorted(bpe["vocab"], key=bpe["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(words)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (len(tokens) - 1))
    writer.add_token_merges([" ".join(pair) for pair in bpe["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    writer.add_add_bos_token(add_bos)
