"""Runs the fuzz targets under ASan and UBSan. Each carries on from the inputs that it kept the last time."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.corpus import FOLDER, TARGETS, write_seeds

# An input that takes more than this is a fault, as a crash is.
LIMITS = ["-timeout=25", "-rss_limit_mb=4096", "-malloc_limit_mb=2048"]


def fuzz(target, arguments):
    """Returns whether it found nothing, and a row of the table."""
    folder = arguments.build / "fuzz" / target
    write_seeds(target, arguments.ingot, folder / "corpus")
    command = [arguments.build / f"bin/fuzz_{target}", "corpus", f"-max_total_time={arguments.time}", *LIMITS]
    if (dictionary := FOLDER / f"{target}.dict").exists():
        command.append(f"-dict={dictionary}")
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False).returncode
    progress = re.findall(r"^#(\d+)\s.* cov: (\d+)", (folder / "log").read_text(errors="replace"), re.M)
    inputs, edges = map(int, progress[-1]) if progress else (0, 0)
    result = "nothing" if status == 0 else f"a fault: see {folder / 'log'}"
    return status == 0, f"| `{target}` | {inputs:,} | {edges:,} | {result} |"


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help=f"default: all of {', '.join(TARGETS)}")
    add("--time", type=int, default=600, metavar="SECONDS", help="for each target (default: %(default)s)")
    add(
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="targets at once (default: %(default)s)",
    )
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--ingot", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if unknown := sorted(set(arguments.targets) - set(TARGETS)):
        parser.error(f"there is no target {unknown[0]}")
    if arguments.time < 1 or arguments.jobs < 1:
        parser.error("--time and --jobs must be at least 1")

    print("| target | inputs tried | edges covered | found |\n|---|--:|--:|---|", flush=True)
    found_nothing = True
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for is_clean, row in pool.map(lambda target: fuzz(target, arguments), arguments.targets or TARGETS):
            print(row, flush=True)
            found_nothing &= is_clean
    sys.exit(0 if found_nothing else 1)


if __name__ == "__main__":
    main()
