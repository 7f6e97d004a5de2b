"""Times greedy decoding, token by token, beside ONNX Runtime. Both are called from Python."""

import argparse
import functools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from models import zoo
from models.artifact import compile_model, ingot_program
from models.bench.call_from_c import one_node
from models.bench.peers import open_onnxruntime
from models.common import ZooError, build_folder, progress, run_main, run_program
from models.inputs import Array
from models.manifest import Model, load_manifest

PROMPT_TOKENS = 16
NEW_TOKENS = 64
# Long enough for the other runtime's threads to stop spinning.
PAUSE_SECONDS = 0.1
COLUMNS = [
    "model",
    "threads",
    "Ingot, tokens/s",
    "ONNX Runtime",
    "ratio",
    "same tokens",
    "GB/s",
    "of bandwidth",
    "prompts, ms",
]

Step = Callable[[dict[str, Array]], Array]  # Takes the tokens and their mask, and gives the logits.


@dataclass(frozen=True)
class Run:
    tokens: list[int]
    prompt_seconds: float
    tokens_per_second: float


def decode(step: Step) -> Run:
    time.sleep(PAUSE_SECONDS)
    fed = np.random.default_rng(0).integers(100, 5000, (1, PROMPT_TOKENS))
    tokens, times = [], [time.perf_counter()]
    for length in range(PROMPT_TOKENS, PROMPT_TOKENS + NEW_TOKENS):
        logits = step({"input_ids": fed, "attention_mask": np.ones((1, length), np.int64)})
        tokens.append(int(logits[0, -1].argmax()))
        fed = np.array([tokens[-1:]])
        times.append(time.perf_counter())
    return Run(tokens, times[1] - times[0], (NEW_TOKENS - 1) / (times[-1] - times[1]))


def with_ingot(artifact: Path, threads: int) -> Callable[[], Run]:
    sys.path.insert(0, str(build_folder() / "python"))
    import ingot

    machine = ingot.VirtualMachine(ingot.load(artifact), threads)

    def run() -> Run:
        cache = ingot.KeyValueCache(machine.executable)
        return decode(lambda inputs: cache.run(machine, inputs)["logits"])

    return run


def with_onnxruntime(model: Path, threads: int) -> Callable[[], Run]:
    """Its outputs are fed back as they are, which copies nothing."""
    session = open_onnxruntime(model, threads)
    caches = session.get_inputs()[2:]

    def run() -> Run:
        past = {each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32) for each in caches}

        def step(inputs: dict[str, Array]) -> Array:
            logits, *present = session.run(None, inputs | past)
            past.update(zip(list(past), present, strict=True))
            return np.asarray(logits)

        return decode(step)

    return run


def streamed_bytes(model: Path) -> int:
    """The weights that each step reads: all but the tables that it only looks a row up in."""
    graph = onnx.load(model).graph
    read = {name for node in graph.node if not node.op_type.startswith("Gather") for name in node.input}
    return sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name in read)


@functools.cache
def memory_bandwidth(threads: int) -> float:
    """In bytes a second. The profiler reads blocks as large as a run's memory, so the input is huge."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "relu.onnx"
        onnx.save(one_node(), model)
        options = ["--json", f"--threads={threads}", "--runs=1", f"--dim=batch={1 << 22}"]
        profiles = [json.loads(run_program([ingot_program(), "profile", model, *options])) for _ in range(3)]
    return 1e9 * max(float(profile["roofline"]["bandwidths"][-1]["gb_per_second"]) for profile in profiles)


def compare(model: Model, artifact: Path, threads: int, rounds: int) -> list[str]:
    """The runtimes take turns. The first turn only warms them up."""
    contestants = with_ingot(artifact, threads), with_onnxruntime(model.path, threads)
    turns = [[run() for run in contestants] for _ in range(rounds + 1)][1:]
    ours, theirs = zip(*turns, strict=True)
    same = next((i for i in range(NEW_TOKENS) if ours[0].tokens[i] != theirs[0].tokens[i]), NEW_TOKENS)
    if same < NEW_TOKENS and not model.source:
        raise ZooError(f"token {same + 1} of {model.name} differs from ONNX Runtime's")
    speed, peer = (statistics.median(run.tokens_per_second for run in runs) for runs in (ours, theirs))
    prompts = (statistics.median(run.prompt_seconds for run in runs) for runs in (ours, theirs))
    streamed = speed * streamed_bytes(model.path)
    return [
        f"{speed:.1f}",
        f"{peer:.1f}",
        f"{speed / peer:.2f}",
        f"{same}",
        f"{streamed / 1e9:.1f}",
        f"{streamed / memory_bandwidth(threads):.0%}",
        " / ".join(f"{1000 * seconds:.0f}" for seconds in prompts),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench decode", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: the suite decoders")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns that each runtime gets (default: %(default)s)"
    )
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--threads and --rounds must be above 0")
    cases = load_manifest().select(
        arguments.names, ["decoders", "decoders_level4"][: 2 if arguments.names else 1]
    )
    models = {case.model.name: case.model for case in cases}.values()
    zoo.provide(models)

    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for model in models:
        zoo.require(model)
        progress(f"Compiling {model.name}")
        artifact = compile_model(model.path, build_folder() / "bench" / f"{model.name}.ingot").path
        for threads in arguments.threads:
            cells = [model.name, str(threads), *compare(model, artifact, threads, arguments.rounds)]
            print(f"| {' | '.join(cells)} |", flush=True)
    for threads in arguments.threads:
        print(f"\nMemory is read at {memory_bandwidth(threads) / 1e9:.1f} GB/s with --threads {threads}.")


if __name__ == "__main__":
    run_main(main)
