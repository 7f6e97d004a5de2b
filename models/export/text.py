"""Recipes for models that take tokens."""

import inspect
from collections.abc import Sequence

import torch
import transformers

from models.export.program import Program
from models.manifest import Model

TOKEN_AXES = {0: "batch", 1: "sequence"}


def example_tokens(length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token numbers and their mask. The mask has padding, so that no exporter can trace it away."""
    mask = torch.ones(2, length, dtype=torch.int64)
    mask[1, -2:] = 0
    return torch.randint(1000, 2000, (2, length)), mask


def make_cache(tensors: Sequence[torch.Tensor]) -> transformers.Cache:
    """`tensors` holds a key and then a value for each layer."""
    return transformers.DynamicCache(zip(tensors[::2], tensors[1::2], strict=True))


def cache_tensors(cache: transformers.Cache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def text_encoder(model: Model) -> Program:
    module = transformers.AutoModel.from_pretrained(model.repository)
    tokens, mask = example_tokens(9)
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if "token_type_ids" in inspect.signature(module.forward).parameters:
        inputs["token_type_ids"] = torch.zeros_like(tokens)

    def encode(*tensors: torch.Tensor) -> torch.Tensor:
        return module(**dict(zip(inputs, tensors, strict=True))).last_hidden_state

    axes = dict.fromkeys([*inputs, "last_hidden_state"], TOKEN_AXES)
    return Program(module, encode, inputs, ["last_hidden_state"], axes)


def decoder_with_cache(model: Model) -> Program:
    module = transformers.AutoModelForCausalLM.from_pretrained(model.repository, dtype=torch.float32)
    config = module.config
    length, past_length = 3, 5
    tokens, _ = example_tokens(length)
    _, mask = example_tokens(past_length + length)
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    head_size = config.hidden_size // config.num_attention_heads
    names = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    past = {f"past_key_values.{name}": torch.randn(2, heads, past_length, head_size) for name in names}
    present = [f"present.{name}" for name in names]

    def decode(tokens: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        result = module(input_ids=tokens, attention_mask=mask, cache=make_cache(past), use_cache=True)
        return [result.logits, *cache_tensors(result.cache)]

    axes = {"input_ids": TOKEN_AXES, "attention_mask": {0: "batch", 1: "total"}, "logits": TOKEN_AXES}
    axes |= {name: {0: "batch", 2: "past"} for name in past}
    axes |= {name: {0: "batch", 2: "total"} for name in present}
    return Program(
        module, decode, {"input_ids": tokens, "attention_mask": mask, **past}, ["logits", *present], axes
    )


def encoder_decoder(model: Model) -> Program:
    # The newer exporter fails on the strides that torch's fused attention leaves in T5.
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(model.repository, attn_implementation="eager")
    tokens, mask = example_tokens(9)
    inputs = {"input_ids": tokens, "attention_mask": mask, "decoder_input_ids": example_tokens(5)[0]}

    def translate(*tensors: torch.Tensor) -> torch.Tensor:
        return module(**dict(zip(inputs, tensors, strict=True)), use_cache=False).logits

    target = {0: "batch", 1: "target"}
    axes = {
        "input_ids": TOKEN_AXES,
        "attention_mask": TOKEN_AXES,
        "decoder_input_ids": target,
        "logits": target,
    }
    return Program(module, translate, inputs, ["logits"], axes)


def lstm_tagger(model: Model) -> Program:
    """Two bidirectional layers, with random weights."""
    embedding = torch.nn.Embedding(model.vocabulary, 256)
    lstm = torch.nn.LSTM(256, 256, num_layers=2, bidirectional=True, batch_first=True)
    to_tags = torch.nn.Linear(2 * 256, 17)
    return Program(
        torch.nn.ModuleList([embedding, lstm, to_tags]),
        lambda tokens: to_tags(lstm(embedding(tokens))[0]),
        {"tokens": torch.randint(model.vocabulary, model.shape)},
        ["tags"],
    )
