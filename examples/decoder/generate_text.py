"""Continues a text with a decoder, one token at a time. docs/decoders.md shows how to run it."""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import tokenizers

import ingot

END_TOKENS = ("<|endoftext|>", "<|im_end|>")
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def generate(executable: ingot.Executable, prompt: list[int]) -> Iterator[int]:
    """Yields the likeliest next token, again and again."""
    machine = ingot.VirtualMachine(executable)
    cache = ingot.KeyValueCache(executable)
    wanted = {parameter.name for parameter in cache.inputs}
    tokens = prompt
    while True:
        total = cache.length + len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(cache.length, total)[None],
        }
        outputs = cache.run(machine, {name: array for name, array in inputs.items() if name in wanted})
        tokens = [int(outputs["logits"][0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file or an artifact")
    parser.add_argument("tokenizer", help="a tokenizer.json, or the repository on huggingface.co that has it")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add (default: %(default)s)")
    parser.add_argument(
        "--chat", action="store_true", help="put the prompt to a model that was trained on ChatML"
    )
    arguments = parser.parse_args()

    file = arguments.tokenizer
    if not Path(file).is_file():
        file = huggingface_hub.hf_hub_download(file, "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(file).compile()
    prompt = list(tokenizer.encode(CHAT.format(arguments.prompt) if arguments.chat else arguments.prompt).ids)
    if not prompt:
        parser.error("the prompt has no tokens")
    executable = (ingot.compile if arguments.model.suffix == ".onnx" else ingot.load)(arguments.model)

    ends = {tokenizer.token_to_id(token) for token in END_TOKENS}
    stream = tokenizer.decode_stream()
    times = []
    print("" if arguments.chat else arguments.prompt, end="")
    for _, token in zip(range(arguments.tokens), generate(executable, prompt), strict=False):
        times.append(time.perf_counter())
        if token in ends:
            break
        print(stream.step(token) or "", end="", flush=True)
    print()
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.0f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except ingot.Error as error:
        sys.exit(f"error: {error}")
