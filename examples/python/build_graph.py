"""Writes a small classifier by hand, for any batch size, and checks it against NumPy."""

import numpy as np

import ingot
from ingot import graph

generator = np.random.default_rng(0)
hidden, last = (
    generator.standard_normal((32, 64), np.float32),
    generator.standard_normal((64, 10), np.float32),
)

builder = graph.Builder()
x = builder.parameter("x", np.float32, ["batch", 32])
builder.result("classes", graph.softmax(graph.maximum(x @ hidden, 0) @ last))
function = builder.finish()
print(function)

batch = generator.standard_normal((5, 32), np.float32) / 10
classes = ingot.VirtualMachine(ingot.compile(function)).run({"x": batch})["classes"]
weights = np.exp(np.maximum(batch @ hidden, 0) @ last)
np.testing.assert_allclose(classes, weights / weights.sum(axis=1, keepdims=True), atol=1e-5)
