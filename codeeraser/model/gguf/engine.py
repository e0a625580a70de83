"""llama.cpp as a scorer. Each row is a sequence of a batch, and shared tokens belong to several."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.devices.memory import LESS_MEMORY
from codeeraser.model.gguf.adapter import Shape
from codeeraser.model.local_scorer import Decoding, LocalScorer, Matrix, PassSize, shared_length
from codeeraser.model.scorer import Ids, Row

_MOST_SEQUENCES, _CONTEXT_STEP, _ERROR_LEVEL = 64, 512, 4
# A token, its position, and the sequences that it belongs to.
_Entry = tuple[int, int, list[int]]
_errors: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _data: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


class Weights:
    """A file that llama.cpp has loaded."""

    def __init__(self, file: Path, *, on_gpu: bool) -> None:
        llama.llama_log_set(_keep_errors, None)
        llama.llama_backend_init()
        options = llama.llama_model_default_params()
        options.n_gpu_layers, self.on_gpu = -on_gpu, on_gpu and llama.llama_supports_gpu_offload()
        self.pointer = _opened(
            file,
            "Download it again, or upgrade llama-cpp-python if the architecture is new. Name an "
            "adapter as --base-adapter.",
            llama.llama_model_load_from_file,
            os.fsencode(file),
            options,
        )
        weakref.finalize(self, llama.llama_model_free, self.pointer).atexit = False
        self.parameters = int(llama.llama_model_n_params(self.pointer))
        # A build without the CPU's vector instructions is several times slower.
        self.build = (
            f"llama-cpp-python {llama.__version__}, {llama.llama_print_system_info().decode()}"
        )

    def get(self, key: str) -> str:
        """A value of the file's metadata, or an empty string."""
        room = ctypes.create_string_buffer(256)
        llama.llama_model_meta_val_str(self.pointer, key.encode(), room, len(room))
        return room.value.decode(errors="replace")

    @property
    def shape(self) -> Shape:
        counts = llama.llama_model_n_layer, llama.llama_model_n_head, llama.llama_model_n_head_kv
        return Shape(self.get("general.architecture"), *(count(self.pointer) for count in counts))

    def load_adapter(self, file: Path, name: Path) -> Any:
        advice = "Give --model the model that it was trained on."
        return _opened(name, advice, llama.llama_adapter_lora_init, self.pointer, os.fsencode(file))


def _opened(name: Path, advice: str, load: Any, *arguments: Any) -> Any:
    """No secret has come near the model yet, so the library's words are safe to show."""
    _errors.clear()
    if not (loaded := load(*arguments)):
        cause = next(iter(_errors), "it gave no reason").split(": ", 1)[-1][:200].rstrip(".")
        raise CodeEraserError(f"llama.cpp cannot load {name}: {cause}. {advice}")
    return loaded


class FileScorer(LocalScorer):
    def __init__(self, weights: Weights) -> None:
        self.weights, pointer = weights, weights.pointer
        self.max_tokens = int(llama.llama_model_n_ctx_train(pointer))
        # The one in use.
        self.adapter: Any = None
        # A recurrent state cannot be shared between sequences.
        self.shares_beginnings = not (
            llama.llama_model_is_recurrent(pointer) or llama.llama_model_is_hybrid(pointer)
        )
        size = PassSize.on("gpu" if weights.on_gpu else "cpu")
        sequences = _MOST_SEQUENCES if self.shares_beginnings else 1
        self.size = PassSize(size.tokens, size.decoded, size.targets // 2, sequences)
        self._vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(pointer))
        self._context, self._room, self._owned = None, 0, ExitStack()
        weakref.finalize(self, self._owned.close).atexit = False

    @contextmanager
    def using(self, adapter: Any) -> Iterator[None]:
        before, self.adapter = self.adapter, adapter
        try:
            yield
        finally:
            self.adapter = before

    def free_context(self) -> None:
        self._owned.close()
        self._room = 0

    def log_probabilities(self, rows: Sequence[Row]) -> Matrix:
        wanted = [[target - 1 for target in row.targets] for row in rows]
        logits = self._begin([row.ids[: row.targets[-1]] for row in rows], wanted, 0)
        for own in logits:
            own -= own.max()
            own -= np.log(np.exp(own).sum())
        return logits

    def decoding(self, starts: Sequence[Ids], room: int) -> Decoding:
        ends = [len(start) - 1 for start in starts]
        logits = self._begin(starts, [[end] for end in ends], room)
        while True:
            chosen = yield logits
            ends = [end + 1 for end in ends]
            entries = [(token, ends[index], [index]) for index, token in chosen.items()]
            logits = self._decode(entries, list(range(len(entries))))

    def _begin(self, sequences: Sequence[Ids], wanted: list[list[int]], room: int) -> Matrix:
        """The logits at the `wanted` positions of each. They share what neighbours begin with."""
        entries: list[_Entry] = []
        path: list[int] = []
        outputs = []
        for index, ids in enumerate(sequences):
            del path[shared_length(sequences[index - 1], ids) if index else 0 :]
            for entry in path:
                entries[entry][2].append(index)
            for position in range(len(path), len(ids)):
                path.append(len(entries))
                entries.append((ids[position], position, [index]))
            outputs += [path[position] for position in wanted[index]]
        self._prepare(len(entries) + room)
        return self._decode(entries, outputs)

    def _prepare(self, tokens: int) -> None:
        """An empty context with the adapter on. It is only as large as a pass has needed."""
        if tokens > self._room:
            self.free_context()
            options = llama.llama_context_default_params()
            options.n_ctx = options.n_batch = tokens + -tokens % _CONTEXT_STEP
            options.n_seq_max, options.kv_unified = self.size.sequences, True
            threads = int(os.getenv("OMP_NUM_THREADS") or 0) or max(1, (os.cpu_count() or 2) // 2)
            options.n_threads = options.n_threads_batch = threads
            self._context = llama.llama_init_from_model(self.weights.pointer, options)
            if not self._context:
                raise CodeEraserError(f"llama.cpp has no room for {tokens} tokens. {LESS_MEMORY}")
            self._owned.callback(llama.llama_free, self._context)
            self._room = options.n_ctx
        llama.llama_memory_clear(llama.llama_get_memory(self._context), False)
        on = [self.adapter] if self.adapter else []
        adapters = (llama.llama_adapter_lora_p_ctypes * 1)(*on)
        llama.llama_set_adapters_lora(self._context, adapters, len(on), (ctypes.c_float * 1)(1.0))

    def _decode(self, entries: list[_Entry], outputs: list[int]) -> Matrix:
        batch = llama.llama_batch_init(len(entries), 0, self.size.sequences)
        wanted, order = np.unique(outputs, return_inverse=True)
        batch.n_tokens, with_logits = len(entries), set(outputs)
        for at, (token, position, sequences) in enumerate(entries):
            batch.token[at], batch.pos[at], batch.logits[at] = token, position, at in with_logits
            batch.n_seq_id[at] = len(sequences)
            for place, sequence in enumerate(sequences):
                batch.seq_id[at][place] = sequence
        status = llama.llama_decode(self._context, batch)
        llama.llama_batch_free(batch)
        if status:
            raise CodeEraserError(
                f"llama.cpp cannot run this model as a causal language model (status {status}). "
                "Name the model that completes your team's code."
            )
        shape = len(wanted), self._vocabulary
        return np.ctypeslib.as_array(llama.llama_get_logits(self._context), shape)[order]
