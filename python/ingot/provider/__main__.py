"""Runs a Python program as it is, with Ingot as the provider of its sessions of ONNX Runtime on the CPU."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from ingot import Error, provider

# `_startup/sitecustomize.py` reads it.
_OPTIONS_VARIABLE = "INGOT_PROVIDER_OPTIONS"


def _option(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise argparse.ArgumentTypeError(f'"{text}" is not NAME=VALUE')
    # The program may change its folder.
    is_path = name in ("cache_directory", "tuning_database") and value not in ("", "None")
    return name, str(Path(value).absolute()) if is_path else value


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our own options, and the rest, which is Python's to read."""
    count = 0
    while count < len(words) and words[count].startswith(("-o", "-h", "--")):
        count += 2 if words[count] in ("-o", "--option") else 1
    return words[:count], words[count:]


def _interpreter_flags() -> list[str]:
    """Those before `-m ingot.provider`, whose `m` may end a group of letters."""
    flags = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    last = flags.pop()
    group = (last if last.startswith("-") else flags.pop()).partition("m")[0]
    return flags if group == "-" else [*flags, group]


def main() -> NoReturn:
    parser = argparse.ArgumentParser(
        prog="python -m ingot.provider",
        usage="%(prog)s [--report] [-o NAME=VALUE]... (SCRIPT | -m MODULE | -c CODE) [ARG...]",
        description=__doc__,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--report", action="store_true", help="log what Ingot takes, what it leaves and why")
    add(
        "-o",
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="of the provider",
    )
    own, command = _split(sys.argv[1:])
    arguments = parser.parse_args(own)
    if not command:
        parser.error("name a script to run")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error("Python's -E, -I and -S keep Ingot out: call ingot.provider.enable() instead")
    options = dict(arguments.option) | ({"report": "1"} if arguments.report else {})
    try:
        provider.enable(**options)
    except (Error, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")

    # In a new interpreter the program finds nothing imported, and those that it starts follow suit.
    paths = [str(Path(__file__).parent / "_startup"), os.environ.get("PYTHONPATH")]
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), _OPTIONS_VARIABLE: json.dumps(options)}
    os.execve(sys.executable, [sys.executable, *_interpreter_flags(), *command], os.environ | environment)


if __name__ == "__main__":
    main()
