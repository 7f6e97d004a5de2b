"""Times greedy decoding and a long prompt beside ONNX Runtime, and llama.cpp. All are called from Python."""

import argparse
import functools
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from models import zoo
from models.artifact import compile_model, ingot_program
from models.bench.call_from_c import one_node
from models.bench.decoding import LONG_PROMPT_TOKENS, NEW_TOKENS, Turn, time_turn
from models.bench.peers import open_onnxruntime
from models.common import (
    ROOT,
    ZooError,
    build_folder,
    cache_folder,
    progress,
    run_main,
    run_program,
    written_whole,
)
from models.environments import python_of
from models.hub import download
from models.inputs import Array
from models.manifest import Model, load_manifest

COLUMNS = [
    "model",
    "threads",
    "runtime",
    "tokens/s",
    f"{LONG_PROMPT_TOKENS} tokens, ms",
    "same tokens",
    "of bandwidth",
]
INGOT, ONNXRUNTIME, LLAMA = "Ingot", "ONNX Runtime", "llama.cpp Q4_0"


def feed(tokens: Sequence[int], length: int) -> dict[str, Array]:
    return {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, length), np.int64)}


def with_ingot(artifact: Path, threads: int) -> Callable[[], Turn]:
    sys.path.insert(0, str(build_folder() / "python"))
    import ingot

    machine = ingot.VirtualMachine(ingot.load(artifact), threads)
    cache = ingot.KeyValueCache(machine.executable)

    def step(tokens: Sequence[int], length: int) -> Array:
        cache.truncate(length - len(tokens))
        return np.asarray(cache.run(machine, feed(tokens, length))["logits"][0, -1])

    return lambda: time_turn(step)


def with_onnxruntime(model: Path, threads: int) -> Callable[[], Turn]:
    """Its outputs are fed back as they are, which copies nothing."""
    session = open_onnxruntime(model, threads)
    caches = session.get_inputs()[2:]
    empty = {each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32) for each in caches}
    past = dict(empty)

    def step(tokens: Sequence[int], length: int) -> Array:
        logits, *present = session.run(None, feed(tokens, length) | (past if length > len(tokens) else empty))
        past.update(zip(empty, present, strict=True))
        return np.asarray(logits[0, -1])

    return lambda: time_turn(step)


def with_llama(model: Model, threads: int) -> Callable[[], Turn]:
    """It quantizes the model's source itself, and gives a prompt's logits only for the last token."""
    source = load_manifest().model(model.source or model.name)
    program = ["env", f"PYTHONPATH={ROOT}", str(python_of("llama")), "-P", "-m", "models.bench.llama"]
    converted = cache_folder() / "models" / f"{source.name}_q4_0.gguf"
    if not converted.exists():
        files = [download(source.repository, file) for file in ("config.json", "model.safetensors")]
        if (kind := json.loads(files[0].read_bytes())["model_type"]) != "llama":
            raise ZooError(f"--llama takes models of the type llama, and {source.name} is {kind}")
        with written_whole(converted) as path:
            run_program([*program, "convert", *files, path])
    return lambda: Turn(**json.loads(run_program([*program, "time", converted, str(threads)])))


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


def compare(
    model: Model, runtimes: dict[str, Callable[[], Turn]], threads: int, rounds: int
) -> list[list[str]]:
    """A row for each runtime. They take turns, and the first turn only warms them up."""
    rounds_of_turns = [[run() for run in runtimes.values()] for _ in range(rounds + 1)][1:]
    turns = dict(zip(runtimes, zip(*rounds_of_turns, strict=True), strict=True))
    ours = turns[INGOT][0].tokens
    rows = []
    for name, own in turns.items():
        same = next((i for i in range(NEW_TOKENS) if own[0].tokens[i] != ours[i]), NEW_TOKENS)
        if name == ONNXRUNTIME and same < NEW_TOKENS and not model.source:
            raise ZooError(f"token {same + 1} of {model.name} differs from ONNX Runtime's")
        speed = statistics.median(turn.tokens_per_second for turn in own)
        prompt = statistics.median(turn.long_prompt_seconds for turn in own)
        share = (
            "" if name == LLAMA else f"{speed * streamed_bytes(model.path) / memory_bandwidth(threads):.0%}"
        )
        rows.append(
            [model.name, str(threads), name, f"{speed:.0f}", f"{1000 * prompt:.0f}", str(same), share]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench decode", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: the suite decoders")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns that each runtime gets (default: %(default)s)"
    )
    parser.add_argument(
        "--llama", action="store_true", help="also time llama.cpp, which is built on first use"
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
            runtimes = {
                INGOT: with_ingot(artifact, threads),
                ONNXRUNTIME: with_onnxruntime(model.path, threads),
            }
            if arguments.llama:
                runtimes[LLAMA] = with_llama(model, threads)
            for cells in compare(model, runtimes, threads, arguments.rounds):
                print(f"| {' | '.join(cells)} |", flush=True)
    for threads in arguments.threads:
        print(f"\nMemory is read at {memory_bandwidth(threads) / 1e9:.1f} GB/s with --threads {threads}.")


if __name__ == "__main__":
    run_main(main)
