"""Checks that memory stays flat over many runs with changing shapes from several threads."""

import argparse
import ctypes
import mmap
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from models.common import ZooError, build_folder, run_main
from models.generated import small_encoder

THREADS = 8
STAGES = 10
VOCABULARY = 100
LARGEST_BATCH = 4
LONGEST_SEQUENCE = 48
TOLERANCE = 1e-4
# Over the nine stages after the first, that is less than one smallest block of malloc's in every second run.
ALLOWED_GROWTH_BYTES = 1 << 20


@dataclass(frozen=True)
class Case:
    inputs: dict[str, Any]
    expected: Any


def make_cases(model: bytes) -> list[Case]:
    """One for each shape, with ONNX Runtime's result."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    reference = onnxruntime.InferenceSession(model, options)
    generator = np.random.default_rng(0)
    cases = []
    for batch in range(1, LARGEST_BATCH + 1):
        for sequence in range(1, LONGEST_SEQUENCE + 1):
            tokens = generator.integers(VOCABULARY, size=(batch, sequence))
            inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
            cases.append(Case(inputs, reference.run(None, inputs)[0]))
    return cases


def make_client(ingot: Any, executable: Any, cases: list[Case], seed: int) -> Callable[[int], None]:
    """Gives what makes a number of good runs. Among them, a few fail and a few get a new machine."""
    dice = random.Random(seed)
    threads = 2 if seed == 0 else 1
    machine = ingot.VirtualMachine(executable, threads=threads)

    def make_runs(count: int) -> None:
        nonlocal machine
        for _ in range(count):
            case = dice.choice(cases)
            if dice.random() < 0.001:
                machine = ingot.VirtualMachine(executable, threads=threads)
            if dice.random() < 0.01:
                with suppress(ingot.Error):
                    machine.run({**case.inputs, "input_ids": case.inputs["input_ids"] + VOCABULARY})
                    raise ZooError("a token outside the vocabulary was not refused")
            [result] = machine.run(case.inputs).values()
            if result.shape != case.expected.shape or not np.abs(result - case.expected).max() <= TOLERANCE:
                raise ZooError(f"a result of shape {case.expected.shape} is not ONNX Runtime's")

    return make_runs


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


class MallocInfo(ctypes.Structure):
    _fields_ = (("others", ctypes.c_size_t * 8), ("free", ctypes.c_size_t), ("last", ctypes.c_size_t))


def spare_bytes() -> int:
    """What malloc keeps for reuse. It creeps up to a ceiling in each thread's arena, which is no leak."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    return int(mallinfo2().free)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000, help="how many in all (default: %(default)s)")
    share = -(-parser.parse_args().runs // (STAGES * THREADS))
    sys.path.insert(0, str(build_folder() / "python"))
    import ingot

    model = small_encoder(VOCABULARY, width=32, heads=2, layers=1).SerializeToString()
    cases, executable = make_cases(model), ingot.compile(model)
    clients = [make_client(ingot, executable, cases, seed) for seed in range(THREADS)]
    print("| runs | seconds | resident, MB | less malloc's spare, MB |\n|---|---|---|---|")
    start, held = time.monotonic(), []
    with ThreadPoolExecutor(THREADS) as pool:
        for stage in range(1, STAGES + 1):
            list(pool.map(lambda client: client(share), clients))
            resident = resident_bytes()
            held.append(resident - spare_bytes())
            runs, seconds = stage * THREADS * share, time.monotonic() - start
            print(f"| {runs:,} | {seconds:.1f} | {resident / 1e6:.2f} | {held[-1] / 1e6:.2f} |", flush=True)
    growth = held[-1] - held[0]
    print(
        f"\nEvery result was right. The last column changed by {growth / 1e6:+.2f} MB after the first stage."
    )
    if growth > ALLOWED_GROWTH_BYTES:
        raise ZooError(f"memory grew by more than {ALLOWED_GROWTH_BYTES / 1e6:.2f} MB")


if __name__ == "__main__":
    run_main(main)
