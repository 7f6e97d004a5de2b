"""Draws single nodes from the operators' schemas, and compares Ingot's results with ONNX Runtime's.

Each difference that differences.py does not explain is printed. The exit status is 1 if there is any.
"""

import argparse
import sys

from tests.random_graphs.worker import Worker
from tests.random_nodes.campaign import Tally, try_seeds
from tests.random_nodes.generator import RECIPES

SEEDS_IN_ROUND = 250


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev random-nodes", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="how many nodes (default: %(default)s)")
    parser.add_argument("--first-seed", type=int, default=0, help="the others follow it (default: 0)")
    parser.add_argument(
        "--operator", action="append", choices=RECIPES, metavar="NAME", help="draw only these (default: all)"
    )
    parser.add_argument("--target", default="native", help="(default: %(default)s)")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    total = Tally()
    with Worker() as worker:
        for start in range(0, len(seeds), SEEDS_IN_ROUND):
            some = seeds[start : start + SEEDS_IN_ROUND]
            tally = try_seeds(some, arguments.operator or list(RECIPES), worker, arguments.target)
            total.add(tally)
            for report in tally.reports:
                print(report, end="\n\n", flush=True)
            print(f"tried up to seed {some[-1]}", file=sys.stderr)
    print(total)
    return 1 if total.reports else 0


if __name__ == "__main__":
    sys.exit(main())
