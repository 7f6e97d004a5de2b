"""Compiles the variants of a session's model, or finds them in the cache."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from ingot import _core
from ingot._cache import ArtifactCache, DefaultDirectory, digest
from ingot._executable import Executable
from ingot._options import compile_options
from ingot._session.environment import log_warning
from ingot._session.errors import InvalidArgument, ModelRefused
from ingot._session.options import SessionOptions
from ingot._session.providers import Gpu
from ingot._session.source import ModelSource, SourceChangedError

InputVariant: TypeAlias = Sequence[_core.DeclaredParameter]
_SLOW_COMPILE_SECONDS = 2.0


def key_of(inputs: InputVariant) -> str:
    return repr([(each.name, each.shape) for each in inputs])


class SessionCompiler:
    def __init__(self, source: ModelSource, options: SessionOptions, gpu: Gpu | None) -> None:
        self._gpu = gpu
        self._name = f'"{source.path}"' if source.path else "the model"
        self._model: ModelSource | _core.HeldModel = source
        self._options = options
        self._cache = _cache_for(source, options)
        self._digests = [source.digests(), _initializer_digests(options)] if self._cache else None
        source.require_unchanged()

    def hold_model(self) -> _core.HeldModel:
        """From now on, the source may change or go. What is found in the cache does not need this."""
        if isinstance(self._model, ModelSource):
            with _refusing():
                held = self._model.hold(self._cache.folder_for_weights() if self._cache else "")
            _replace_initializers(held, self._options)
            self._model = held
        return self._model

    def provide(self, inputs: InputVariant) -> Executable:
        database = self._options.tuning_database
        # The number of threads reaches the compiler only to choose among a database's records.
        threads = (self._options.intra_op_num_threads or _core.available_cpus()) if database else 0

        precision = self._options.precision
        gpu = self._gpu
        target, cublas, tf32 = (gpu.target, gpu.has_cublas, gpu.tf32) if gpu else ("native", True, False)

        def build() -> Executable:
            options = compile_options(
                target, database=database, threads=threads, precision=precision, cublas=cublas, tf32=tf32
            )
            return self._compile(inputs, options)

        if self._cache is None:
            return build()
        settings = [
            _core.describe_target(target),
            self._digests,
            key_of(inputs),
            threads,
            precision,
            cublas,
            tf32,
        ]
        return self._cache.provide([Path(database)] if database else [], settings, build)

    def _compile(self, inputs: InputVariant, options: _core.CompileOptions) -> Executable:
        later = (
            "later sessions will find it in the cache"
            if self._cache
            else "each session does, without a cache"
        )
        message = f"Ingot is compiling {self._name} to machine code, which takes a while; {later}"
        with _if_slow(message, self._options.log_severity_level):
            model = self.hold_model()
            with _refusing():
                return Executable(model.compile(inputs, options))


def _cache_for(source: ModelSource, options: SessionOptions) -> ArtifactCache | None:
    # Weights that come from memory may have been decrypted there.
    is_from_memory = source.path is None or bool(options._initializers)
    directory = options.cache_directory
    if not directory or (is_from_memory and isinstance(directory, DefaultDirectory)):
        return None
    with _refusing():
        # No key could tell all that a converter depends on. Without one, such a model does not compile.
        if source.uses_custom_operators():
            return None
    return ArtifactCache(Path(directory).absolute(), options.cache_limit_bytes)


def _initializer_digests(options: SessionOptions) -> object:
    return {
        name: [
            array.dtype.str,
            array.dtype.name,
            array.shape,
            digest(array.tobytes()),
            name in options._external_names,
        ]
        for name, array in options._initializers.items()
    }


def _replace_initializers(model: _core.HeldModel, options: SessionOptions) -> None:
    try:
        replaced = model.replace_initializers(options._initializers)
    except _core.Error as error:
        raise InvalidArgument(*error.args) from None
    if missing := options._external_names - replaced:
        raise InvalidArgument(f'add_external_initializers: the model has no initializer "{min(missing)}"')


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except SourceChangedError:
        raise
    except _core.Error as error:
        raise ModelRefused(*error.args) from None


@contextlib.contextmanager
def _if_slow(message: str, least_severity: int) -> Iterator[None]:
    """Logs the message while the user is still waiting."""
    timer = threading.Timer(_SLOW_COMPILE_SECONDS, log_warning, [message, least_severity])
    timer.daemon = True
    with contextlib.suppress(RuntimeError):  # No thread can start while Python is shutting down.
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
