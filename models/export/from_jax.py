"""Small JAX and Flax models with seeded random weights, which jax2onnx converts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax2onnx
import numpy as np
import onnx
from flax import nnx

from models.export.command import export_named_models
from models.inputs import Array
from models.manifest import Model

# A function of one float tensor, whose shape is in the manifest.
Function = Callable[[Any], Any]


def _weights(*shapes: tuple[int, int]) -> list[Array]:
    random = np.random.default_rng(0)
    return [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]


def vision_transformer() -> Function:
    seeds = nnx.Rngs(0)
    common = {"rngs": seeds, "bias_init": nnx.initializers.normal(0.1)}
    patches = nnx.Conv(3, 32, (8, 8), strides=8, **common)
    attention = nnx.MultiHeadAttention(4, 32, decode=False, **common)
    widen, narrow = nnx.Linear(32, 64, **common), nnx.Linear(64, 32, **common)
    first_norm, second_norm = nnx.LayerNorm(32, **common), nnx.RMSNorm(32, rngs=seeds)

    def encode(image: Any) -> Any:
        x = nnx.avg_pool(patches(image), window_shape=(2, 2), strides=(2, 2))
        x = x.reshape(x.shape[0], -1, 32)
        x = x + attention(first_norm(x))
        return jnp.mean(x + narrow(nnx.gelu(widen(second_norm(x)))), axis=1)

    return encode


def state_space() -> Function:
    """A gated linear recurrence, forward and then backward in time."""
    to_gate, to_value, to_output = _weights((16, 32), (16, 32), (32, 8))

    def step(state: Any, item: Any) -> tuple[Any, Any]:
        gate, value = item
        state = gate * state + (1 - gate) * value
        return state, state

    def run(series: Any) -> Any:
        gates = jax.nn.sigmoid(series @ to_gate)
        _, forward = jax.lax.scan(step, jnp.zeros(32), (gates, series @ to_value))
        last, backward = jax.lax.scan(step, jnp.zeros(32), (gates[::-1], jnp.tanh(forward)[::-1]))
        return last, jnp.cumsum(backward @ to_output, axis=0)

    return run


def implicit_layer() -> Function:
    """It iterates to a fixed point, so the data decide the number of steps."""
    to_state, recurrent = _weights((24, 24), (24, 24))

    def solve(x: Any) -> Any:
        def improve(states: tuple[Any, Any]) -> tuple[Any, Any]:
            return jnp.tanh(0.4 * states[0] @ recurrent + x @ to_state), states[0]

        def moves(states: tuple[Any, Any]) -> Any:
            return jnp.max(jnp.abs(states[0] - states[1])) > 1e-5

        state, _ = jax.lax.while_loop(moves, improve, (x, jnp.zeros_like(x)))
        return jax.lax.cond(jnp.sum(state) > 0, jax.nn.softplus, jax.nn.log_softmax, state)

    return solve


def point_cloud() -> Function:
    """Each point sends messages to its nearest neighbours."""
    to_message, to_output = _weights((3, 16), (16, 4))

    def convolve(points: Any) -> Any:
        distances = jnp.sum((points[:, None] - points[None]) ** 2, axis=-1)
        _, neighbours = jax.lax.top_k(-distances, 6)
        messages = jax.nn.relu((points[neighbours] - points[:, None]) @ to_message)
        received = jnp.zeros((len(points), 16)).at[neighbours.reshape(-1)].add(messages.reshape(-1, 16))
        return jnp.sort(received @ to_output, axis=0)

    return convolve


ARCHITECTURES: dict[str, Callable[[], Function]] = {
    "vision_transformer": vision_transformer,
    "state_space": state_space,
    "implicit_layer": implicit_layer,
    "point_cloud": point_cloud,
}


def export(model: Model, path: Path) -> None:
    onnx.save(jax2onnx.to_onnx(ARCHITECTURES[model.architecture](), [tuple(model.shape)]), path)


if __name__ == "__main__":
    export_named_models(export)
