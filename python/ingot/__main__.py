"""Starts the `ingot` command, which is a native program inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ingot._xgboost import find_xgboost


def main() -> NoReturn:
    # Python ignores this signal and the program would inherit that, so `ingot ... | head` would complain.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if library := find_xgboost():
        os.environ["INGOT_XGBOOST"] = library
    os.execv(Path(__file__).parent / "bin" / "ingot", ["ingot", *sys.argv[1:]])


if __name__ == "__main__":
    main()
