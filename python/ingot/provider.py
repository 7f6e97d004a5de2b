"""Ingot inside ONNX Runtime, as an execution provider.

    python -m ingot.provider [-o NAME=VALUE]... [--report] (SCRIPT | -m MODULE) [ARG...]

runs a program as it is, with every session that would run on the CPU preferring Ingot.
"""

import argparse
import functools
import itertools
import runpy
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ingot._core import Error

__all__ = ["enable", "get_ep_name", "get_ep_names", "get_library_path", "register"]

# In order, each with its options.
Providers: TypeAlias = dict[str, dict[str, Any]]
_NAME = "IngotExecutionProvider"
_CPU = "CPUExecutionProvider"
# Azure's provider runs no node of an ordinary model, and is in every list of the available ones.
_NOT_ACCELERATORS = {_CPU, "AzureExecutionProvider"}
_OLDEST_ONNXRUNTIME = (1, 24)

_lock = threading.Lock()
# What `enable` was last given. None until it is called.
_options: dict[str, Any] | None = None


def get_library_path() -> str:
    """The library to register with ONNX Runtime, in any language."""
    path = Path(__file__).parent / "lib" / "libingot_provider.so"
    if not path.exists():
        raise Error("Ingot was built without its provider, as ONNX Runtime's headers could not be had")
    return str(path)


def get_ep_name() -> str:
    return _NAME


def get_ep_names() -> list[str]:
    """The names of all providers in the library, which ONNX Runtime asks a plugin's package to give."""
    return [_NAME]


def register() -> None:
    """Lets a session name the provider in `providers`. A second call does nothing."""
    import onnxruntime

    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:2]) < _OLDEST_ONNXRUNTIME:
        raise Error(f"the provider needs ONNX Runtime 1.24 or later, and this is {onnxruntime.__version__}")
    with _lock:
        if all(device.ep_name != _NAME for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(_NAME, get_library_path())


def enable(**options: Any) -> None:
    """From now on, every new `onnxruntime.InferenceSession` that would run on the CPU prefers Ingot.

    The keywords are the provider's options. They replace those of an earlier call.
    """
    global _options
    import onnxruntime

    register()
    with _lock:
        is_first, _options = _options is None, options
        if is_first:
            # The class itself changes, so that names imported earlier and subclasses follow.
            session = onnxruntime.InferenceSession
            session._create_inference_session = _preferring_ingot(session._create_inference_session)


def _preferring_ingot(create: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(create)
    def create_with_ingot(
        session: Any, providers: Any, provider_options: Any, *rest: Any, **more: Any
    ) -> None:
        # ONNX Runtime's second try, after a provider has failed, goes without.
        if providers is None or providers is not getattr(session, "_fallback_providers", None):
            asked = _read_providers(providers, provider_options)
            if _would_run_on_cpu(asked, session._sess_options):
                providers, provider_options = _put_ingot_first(asked, session._sess_options), None
        create(session, providers, provider_options, *rest, **more)

    return create_with_ingot


def _read_providers(providers: Any, provider_options: Any) -> Providers:
    """It refuses what ONNX Runtime would."""
    from onnxruntime.capi.onnxruntime_inference_collection import check_and_normalize_provider_args

    # All count as available, since ONNX Runtime will warn of those that are not.
    names = [each[0] if isinstance(each, tuple) else each for each in providers or []]
    return dict(zip(*check_and_normalize_provider_args(providers, provider_options, names), strict=True))


def _would_run_on_cpu(asked: Providers, options: Any) -> bool:
    import onnxruntime

    # ONNX Runtime cannot save a model that has compiled nodes.
    if options is not None and (options.optimized_model_filepath or (not asked and options.has_providers())):
        return False
    plugins = {device.ep_name for device in onnxruntime.get_ep_devices()}
    accelerators = {*onnxruntime.get_available_providers(), *plugins} - _NOT_ACCELERATORS
    return not accelerators.intersection(itertools.takewhile(lambda name: name != _CPU, asked))


def _put_ingot_first(asked: Providers, options: Any) -> list[tuple[str, dict[str, Any]]]:
    # A program that has not asked for Ingot does not expect a model to hold machine code.
    own = {"trust_context": False, **(_options or {}), **asked.get(_NAME, {})}
    if "tuning_database" in own and options is not None:
        own.setdefault("tuning_threads", options.intra_op_num_threads)
    others = {name: given for name, given in asked.items() if name != _NAME}
    others.setdefault(_CPU, {})  # Or ONNX Runtime would warn of each node that Ingot leaves.
    return [(_NAME, own), *others.items()]


def _option(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise argparse.ArgumentTypeError(f'"{text}" is not NAME=VALUE')
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m ingot.provider",
        description="Runs a program as it is, with ONNX Runtime preferring Ingot.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "-o",
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="of the provider",
    )
    add("--report", action="store_true", help="log what Ingot takes, what it leaves and why")
    add("-m", dest="is_module", action="store_true", help="SCRIPT is the name of a module")
    add("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARG...]")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a script to run")
    program = arguments.command[0]
    if not arguments.is_module and not Path(program).exists():
        parser.error(f'there is no file "{program}"')

    # This file is running as __main__. The program may import it by name, and must find the same state.
    from ingot import provider

    try:
        provider.enable(**dict(arguments.option), **({"report": True} if arguments.report else {}))
    except (Error, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")
    sys.argv = arguments.command
    if arguments.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)  # As `python SCRIPT` has it.
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
