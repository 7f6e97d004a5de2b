"""Recipes for models that take sound."""

import torch
import transformers

from models.export.program import MergedDecoder, Program
from models.export.text import TOKEN_AXES, cache_tensors, example_tokens, make_cache
from models.manifest import Model


def speech_recogniser(model: Model) -> Program:
    module = transformers.AutoModelForCTC.from_pretrained(model.repository)
    axes = {"input_values": {0: "batch", 1: "samples"}, "logits": {0: "batch", 1: "frames"}}
    return Program(
        module, lambda sound: module(sound).logits, {"input_values": torch.randn(2, 8000)}, ["logits"], axes
    )


def whisper_encoder(model: Model) -> Program:
    module = transformers.WhisperModel.from_pretrained(model.repository).encoder
    inputs = {
        "input_features": torch.randn(2, module.config.num_mel_bins, 2 * module.config.max_source_positions)
    }
    axes = {name: {0: "batch"} for name in ("input_features", "last_hidden_state")}
    return Program(
        module, lambda features: module(features).last_hidden_state, inputs, ["last_hidden_state"], axes
    )


def whisper_merged_decoder(model: Model) -> MergedDecoder:
    """The first step computes the keys and values of the encoder's output. Later steps are handed them."""
    module = transformers.WhisperForConditionalGeneration.from_pretrained(model.repository)
    config = module.config
    heads, frames = config.decoder_attention_heads, config.max_source_positions
    lengths = {
        f"{layer}.{side}.{part}": length
        for side, length in (("decoder", 5), ("encoder", frames))
        for layer in range(config.decoder_layers)
        for part in ("key", "value")
    }
    past = {
        f"past_key_values.{name}": torch.randn(2, heads, length, config.d_model // heads)
        for name, length in lengths.items()
    }
    outputs = ["logits", *(f"present.{name}" for name in lengths)]
    axes = {"input_ids": TOKEN_AXES, "logits": TOKEN_AXES, "encoder_hidden_states": {0: "batch"}}
    for name in lengths:
        for prefix, length in (("past_key_values", "past"), ("present", "total")):
            axes[f"{prefix}.{name}"] = {0: "batch", 2: length} if ".decoder." in name else {0: "batch"}

    def decode(tokens: torch.Tensor, encoded: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        own, cross = make_cache(past[: len(past) // 2]), make_cache(past[len(past) // 2 :])
        cache = transformers.EncoderDecoderCache(own, cross)
        result = module.model.decoder(tokens, encoder_hidden_states=encoded, cache=cache, use_cache=True)
        return [module.proj_out(result.last_hidden_state), *cache_tensors(own), *cache_tensors(cross)]

    encoded = {"encoder_hidden_states": torch.randn(2, frames, config.d_model)}
    return MergedDecoder(
        first_step=Program(module, decode, {"input_ids": example_tokens(3)[0], **encoded}, outputs, axes),
        later_steps=Program(
            module, decode, {"input_ids": example_tokens(3)[0], **encoded, **past}, outputs, axes
        ),
    )
