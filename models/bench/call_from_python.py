"""Times a call from Python on a model of one node, beside ONNX Runtime's."""

import statistics
import sys
import timeit
from collections.abc import Callable

import numpy as np
import onnxruntime

from models.bench.call_from_c import one_node
from models.common import build_folder, run_main

ROUNDS = 15
CALLS = 10_000


def prepare_calls() -> dict[str, Callable[[], object]]:
    sys.path.insert(0, str(build_folder() / "python"))
    import ingot

    model = one_node().SerializeToString()
    feed = {"x": np.random.default_rng(0).standard_normal((1, 16), np.float32)}
    machine = ingot.VirtualMachine(ingot.compile(model), threads=1)
    session = ingot.InferenceSession(
        model, ingot.SessionOptions(intra_op_num_threads=1, cache_directory=None)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model, options)
    np.testing.assert_array_equal(session.run(None, feed), peer.run(None, feed))
    return {
        "`ingot.VirtualMachine.run`": lambda: machine.run(feed),
        "`ingot.InferenceSession.run`": lambda: session.run(None, feed),
        f"`onnxruntime.InferenceSession.run` ({onnxruntime.__version__})": lambda: peer.run(None, feed),
    }


def main() -> None:
    calls = prepare_calls()
    # In turns, so that a noisy moment falls on all alike.
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)]
    print("| call | median, µs |\n|---|---|")
    for name, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {statistics.median(seconds) / CALLS * 1e6:.2f} |")


if __name__ == "__main__":
    run_main(main)
