"""Compiles random ONNX graphs with and without optimisation, and compares both with the reference evaluator.

Each failure is shrunk, printed and saved. The exit status is 1 if there is any.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.conftest import BUILD
from tests.random_graphs.campaign import Tally, case_of, runnable_targets, try_seeds

SEEDS_IN_BATCH = 100


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev random-graphs", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many graphs (default: %(default)s)")
    parser.add_argument("--first-seed", type=int, default=0, help="the others follow it (default: 0)")
    parser.add_argument("--seed", type=int, help="print this one graph, and try only it")
    parser.add_argument(
        "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="(default: one a core)"
    )
    parser.add_argument(
        "--target", action="append", help="(default: each that this machine can run, in turn)"
    )
    parser.add_argument(
        "--output", type=Path, default=BUILD / "random-graphs", help="where failures are saved"
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    targets = arguments.target or runnable_targets()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    if arguments.seed is not None:
        seeds = range(arguments.seed, arguments.seed + 1)
        print(case_of(arguments.seed, targets).text())

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the jobs, whose spare threads would only spin.
    batches = [seeds[start : start + SEEDS_IN_BATCH] for start in range(0, len(seeds), SEEDS_IN_BATCH)]
    total = Tally()
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for tally in pool.map(partial(try_seeds, targets=targets, folder=arguments.output), batches):
            total.add(tally)
            for report in tally.reports:
                print(report, end="\n\n", flush=True)
            if total.graphs < len(seeds):
                print(f"so far: {total}", file=sys.stderr)
    print(total)
    return 1 if total.reports else 0


if __name__ == "__main__":
    sys.exit(main())
