"""One runtime's turn at decoding: some tokens greedily after a short prompt, and then a long prompt."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

PROMPT_TOKENS = 16
NEW_TOKENS = 64
LONG_PROMPT_TOKENS = 256
# Long enough for another runtime's threads to stop spinning.
PAUSE_SECONDS = 0.1

# Takes new tokens and the length with them, and gives the last one's logits. If those agree, it starts anew.
Step = Callable[[Sequence[int], int], Any]


@dataclass(frozen=True)
class Turn:
    tokens: list[int]
    tokens_per_second: float
    long_prompt_seconds: float


def time_turn(step: Step) -> Turn:
    time.sleep(PAUSE_SECONDS)
    prompt = np.random.default_rng(0).integers(100, 5000, LONG_PROMPT_TOKENS).tolist()
    tokens = [int(step(prompt[:PROMPT_TOKENS], PROMPT_TOKENS).argmax())]
    start = time.perf_counter()
    while len(tokens) < NEW_TOKENS:
        tokens.append(int(step(tokens[-1:], PROMPT_TOKENS + len(tokens)).argmax()))
    decoded = time.perf_counter()
    step(prompt, LONG_PROMPT_TOKENS)
    return Turn(tokens, (NEW_TOKENS - 1) / (decoded - start), time.perf_counter() - decoded)
