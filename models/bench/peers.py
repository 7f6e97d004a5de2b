"""Times a model in another runtime. This program has the options and the answer of `ingot bench`.

Its peak memory is measured, so it imports little but numpy and the one runtime.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_RUNS = 3
LEAST_RUNS = 5

Inference = Callable[[Mapping[str, Any]], object]
Loader = Callable[[Path, int], Inference]  # Takes the model and the thread count.


def open_onnxruntime(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _import_onnxruntime() -> Loader:
    import onnxruntime  # noqa: F401  Before the clock starts.

    def load(model: Path, threads: int) -> Inference:
        session = open_onnxruntime(model, threads)
        return lambda inputs: session.run(None, inputs)

    return load


def _import_openvino() -> Loader:
    # Importing the model converter, which is not needed, would send a usage report over the network.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    def load(model: Path, threads: int) -> Inference:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": threads,
            # The default is bfloat16 on processors that have it.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)

    return load


PEERS: dict[str, Callable[[], Loader]] = {"onnxruntime": _import_onnxruntime, "openvino": _import_openvino}


def time_runs(run: Callable[[], object], min_seconds: float) -> list[float]:
    """The milliseconds that each of several calls took, once the caches were warm."""
    for _ in range(WARM_UP_RUNS):
        run()
    times: list[float] = []
    deadline = time.perf_counter() + min_seconds
    while len(times) < LEAST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--min-time", type=float, required=True)
    arguments = parser.parse_args()

    inputs = {name: np.load(file) for name, file in (setting.split("=", 1) for setting in arguments.input)}
    load = PEERS[arguments.peer]()
    start = time.perf_counter()
    infer = load(arguments.model, arguments.threads)
    load_ms = 1000 * (time.perf_counter() - start)
    times = time_runs(lambda: infer(inputs), arguments.min_time)
    print(json.dumps({"median_ms": float(np.median(times)), "runs": len(times), "load_ms": load_ms}))


if __name__ == "__main__":
    main()
