"""Recurrent layers and Fourier transforms."""

import numpy as np

from models.sweep.builder import Builder, Recipe, on_inputs

GATES = {"LSTM": 4, "GRU": 3}
WIDTH = 256


def recurrent(
    operator: str, *, steps: int, batch: int, direction: str = "forward", **attributes: int
) -> Recipe:
    directions = 2 if direction == "bidirectional" else 1
    rows = GATES[operator] * WIDTH

    def build(graph: Builder) -> str:
        data = graph.input(f"T={steps}", f"B={batch}", WIDTH)
        weights = [graph.weights(directions, rows, WIDTH, scale=0.05) for _ in range(2)]
        bias = graph.weights(directions, 2 * rows)
        return graph.node(
            operator, data, *weights, bias, hidden_size=WIDTH, direction=direction, **attributes
        )

    return build


def short_time_transform(frame: int, *, hop: int) -> Recipe:
    def build(graph: Builder) -> str:
        signal = graph.input("B=1", "L=160000", 1)
        return graph.node(
            "STFT", signal, graph.constant(hop), graph.floats(np.hanning(frame)), graph.constant(frame)
        )

    return build


CASES: dict[str, Recipe] = {
    "lstm_b1_h256": recurrent("LSTM", steps=500, batch=1),
    "lstm_bi_b32_h256": recurrent("LSTM", steps=50, batch=32, direction="bidirectional"),
    "gru_b1_h256": recurrent("GRU", steps=500, batch=1, linear_before_reset=1),
    "stft_400": short_time_transform(400, hop=160),
    "stft_512": short_time_transform(512, hop=160),
    "stft_2048": short_time_transform(2048, hop=512),
    "dft_256x1024": on_inputs("DFT", ["B=256", 1024, 2]),
    "dft_1x16384": on_inputs("DFT", ["B=1", "L=16384", 1]),
    "dft_prime_64x1021": on_inputs("DFT", ["B=64", 1021, 1]),
}
