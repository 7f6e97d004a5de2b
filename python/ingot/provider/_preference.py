"""Puts Ingot first among the providers of each new session that would run on the CPU."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

NAME = "IngotExecutionProvider"
_CPU = "CPUExecutionProvider"
# Azure's provider runs no node of an ordinary model, and is in every list of the available ones.
_NOT_ACCELERATORS = {_CPU, "AzureExecutionProvider"}

# In order, each with its options.
Providers: TypeAlias = dict[str, dict[str, Any]]


def prefer_ingot(options: dict[str, Any], register: Callable[[], None]) -> None:
    """The class itself changes, so that names imported earlier and subclasses follow."""
    from onnxruntime import InferenceSession

    current = InferenceSession._create_inference_session
    create = getattr(current, "without_ingot", current)

    @functools.wraps(create)
    def create_with_ingot(
        session: Any, providers: Any, provider_options: Any, *rest: Any, **more: Any
    ) -> None:
        register()
        # ONNX Runtime's second try, after a provider has failed, goes without.
        if providers is None or providers is not getattr(session, "_fallback_providers", None):
            asked = _read_providers(providers, provider_options)
            if _would_run_on_cpu(asked) and not _must_stay(session._sess_options, asked):
                providers, provider_options = _put_ingot_first(asked, options, session._sess_options), None
        create(session, providers, provider_options, *rest, **more)

    vars(create_with_ingot)["without_ingot"] = create
    InferenceSession._create_inference_session = create_with_ingot


def _read_providers(providers: Any, provider_options: Any) -> Providers:
    """It refuses what ONNX Runtime would."""
    from onnxruntime.capi.onnxruntime_inference_collection import check_and_normalize_provider_args

    # All count as available, since ONNX Runtime will warn of those that are not.
    names = [each[0] if isinstance(each, tuple) else each for each in providers or []]
    return dict(zip(*check_and_normalize_provider_args(providers, provider_options, names), strict=True))


def _would_run_on_cpu(asked: Providers) -> bool:
    import onnxruntime

    plugins = {device.ep_name for device in onnxruntime.get_ep_devices()}
    accelerators = {*onnxruntime.get_available_providers(), *plugins} - _NOT_ACCELERATORS
    return not accelerators.intersection(itertools.takewhile(lambda name: name != _CPU, asked))


def _is_set(session_options: Any, key: str) -> bool:
    with contextlib.suppress(RuntimeError):  # There is no such entry.
        return session_options is not None and session_options.get_session_config_entry(key) == "1"
    return False


def _must_stay(session_options: Any, asked: Providers) -> bool:
    """Whether the options choose providers of their own, or write a model that Ingot would change."""
    return session_options is not None and bool(
        (session_options.has_providers() and not asked)
        or session_options.optimized_model_filepath
        or _is_set(session_options, "ep.context_enable")
    )


def _put_ingot_first(asked: Providers, options: dict[str, Any], session_options: Any) -> list[Any]:
    # A program that has not asked for Ingot does not expect a model to hold machine code.
    own = {"trust_context": False, **options, **asked.get(NAME, {})}
    if "tuning_database" in own and session_options is not None:
        own.setdefault("tuning_threads", session_options.intra_op_num_threads)
    others = {name: given for name, given in asked.items() if name != NAME}
    if not _is_set(session_options, "session.disable_cpu_ep_fallback"):
        others.setdefault(_CPU, {})  # Or ONNX Runtime would warn of each node that Ingot leaves.
    return [(NAME, own), *others.items()]
