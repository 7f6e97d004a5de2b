"""Converts a Llama-like model of the hub to llama.cpp's Q4_0, and times one turn of it.

python -m models.bench.llama convert CONFIG.json WEIGHTS.safetensors RESULT.gguf
python -m models.bench.llama time MODEL.gguf THREADS

It runs in an environment of its own, and calls llama.cpp's C interface.
"""

import ctypes
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
import numpy as np
from safetensors.numpy import load_file

from models.bench.decoding import LONG_PROMPT_TOKENS, time_turn

QUIET = llama_cpp.llama_log_callback(lambda level, text, data: None)


def _in_pairs(weight: Any, heads: int) -> Any:
    """The hub's rotary embedding turns a head's halves against each other, and llama.cpp's its neighbours."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _write_floats(config: dict[str, Any], weights: str, path: Path) -> None:
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(weights).items():
        layer = name.split(".")[-2]
        array = _in_pairs(weight, heads[layer]) if layer in heads else weight
        writer.add_tensor(names.get_name(name, [".weight"]), array.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(config: str, weights: str, result: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        floats = Path(folder) / "floats.gguf"
        _write_floats(json.loads(Path(config).read_bytes()), weights, floats)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        if llama_cpp.llama_model_quantize(bytes(floats), result.encode(), ctypes.byref(settings)) != 0:
            sys.exit("llama.cpp could not quantize the model")


def time_model(path: str, threads: str) -> None:
    model = llama_cpp.llama_model_load_from_file(path.encode(), llama_cpp.llama_model_default_params())
    if not model:
        sys.exit(f"llama.cpp could not load {path}")
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = 2 * LONG_PROMPT_TOKENS
    settings.n_threads = settings.n_threads_batch = int(threads)
    context = llama_cpp.llama_init_from_model(model, settings)
    vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def step(tokens: Sequence[int], length: int) -> Any:
        if length == len(tokens):
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        fed = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(fed, len(tokens))) != 0:
            sys.exit("llama.cpp could not decode")
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (vocabulary,))

    time_turn(step)  # It only warms up.
    print(json.dumps(asdict(time_turn(step))))


if __name__ == "__main__":
    llama_cpp.llama_log_set(QUIET, None)
    llama_cpp.llama_backend_init()
    (convert if sys.argv[1] == "convert" else time_model)(*sys.argv[2:])
