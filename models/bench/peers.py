"""Times a model in another runtime. This program has the options and the answer of `ingot bench`.

Its peak memory is measured, so it imports little but numpy and the one runtime.
"""

import argparse
import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_RUNS = 3
LEAST_RUNS = 5
MNN = "mnn"
# Ingot inside ONNX Runtime: with the model as it is, and with a node in its middle that Ingot lacks.
PROVIDER = "provider"
SPLIT_PROVIDER = "provider-split"
# From its C++ headers: one of its functions takes these as numbers, and not as its Python enumerations.
MNN_FORWARD_CPU = 0
MNN_PRECISION_HIGH = 1

Inference = Callable[[Mapping[str, Any]], object]
Loader = Callable[[Path, int], Inference]  # Takes the model and the thread count.


def open_onnxruntime(model: Path | bytes, threads: int, preferred: Sequence[Any] = ()) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    return onnxruntime.InferenceSession(model, options, providers=[*preferred, "CPUExecutionProvider"])


def _import_onnxruntime() -> Loader:
    import onnxruntime  # noqa: F401  Before the clock starts.

    def load(model: Path, threads: int) -> Inference:
        session = open_onnxruntime(model, threads)
        return lambda inputs: session.run(None, inputs)

    return load


def _import_provider() -> Loader:
    from ingot import provider

    provider.register()

    def load(model: Path, threads: int) -> Inference:
        session = open_onnxruntime(model, threads, [(provider.get_ep_name(), {"report": 1})])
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


def block_mnn_tools() -> None:
    """Importing MNN's Python tools would install a logging package, and send usage reports with it."""
    sys.modules["MNN.tools"] = None  # type: ignore[assignment]


def _import_mnn() -> Loader:
    """Its loader takes a model that models/bench/mnn.py has converted."""
    block_mnn_tools()
    from MNN import expr, nn

    def variable(array: Any) -> Any:
        # MNN computes in these two types alone.
        dtype, mnn_type = (np.float32, expr.float) if array.dtype.kind == "f" else (np.int32, expr.int)
        return expr.const(np.ascontiguousarray(array, dtype), list(array.shape), expr.NCHW, mnn_type)

    def load(model: Path, threads: int) -> Inference:
        # The loader's own `thread_num` has no effect. Operators outside the module use the global executor.
        expr.set_global_executor_config(MNN_FORWARD_CPU, MNN_PRECISION_HIGH, threads)
        runtime = nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": threads},))
        module = nn.load_module_from_file(str(model), [], [], runtime_manager=runtime)
        info = module.get_info()

        def infer(inputs: Mapping[str, Any]) -> dict[str, Any]:
            outputs = module.forward([variable(inputs[name]) for name in info["inputNames"]])
            plain = [expr.convert(output, expr.NCHW) for output in outputs]
            # What `read` returns lives only as long as its variable.
            return {
                name: np.array(output.read()) for name, output in zip(info["outputNames"], plain, strict=True)
            }

        return infer

    return load


PEERS: dict[str, Callable[[], Loader]] = {
    "onnxruntime": _import_onnxruntime,
    "openvino": _import_openvino,
    MNN: _import_mnn,
    PROVIDER: _import_provider,
    SPLIT_PROVIDER: _import_provider,
}
PROVIDERS = (PROVIDER, SPLIT_PROVIDER)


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
    parser.add_argument("--save-outputs", type=Path, metavar="FILE", help="pickle them, and time nothing")
    arguments = parser.parse_args()

    # Some runtimes print notes of their own, which must stay out of the answer.
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    inputs = {name: np.load(file) for name, file in (setting.split("=", 1) for setting in arguments.input)}
    load = PEERS[arguments.peer]()
    start = time.perf_counter()
    infer = load(arguments.model, arguments.threads)
    load_ms = 1000 * (time.perf_counter() - start)
    if arguments.save_outputs:
        arguments.save_outputs.write_bytes(pickle.dumps(infer(inputs)))
        return
    times = time_runs(lambda: infer(inputs), arguments.min_time)
    with answer:
        json.dump({"median_ms": float(np.median(times)), "runs": len(times), "load_ms": load_ms}, answer)


if __name__ == "__main__":
    main()
