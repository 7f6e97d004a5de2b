"""Runs each feed on the compilation of the model that takes it."""

import threading
from typing import Any, TypeAlias

from ingot import _core
from ingot._session.compiler import InputVariant, SessionCompiler, key_of
from ingot._session.environment import new_random_keys
from ingot._session.errors import ModelRefused, RunFailed, error_of_run
from ingot._session.machines import Machines, Poll, Variant
from ingot._session.options import SessionOptions
from ingot._session.providers import Gpu
from ingot._session.source import ModelSource
from ingot._session.values import FedShapes, flatten, shapes_of

# The variants to try, each with its key.
Candidates: TypeAlias = list[tuple[str, InputVariant]]
# Each has threads and memory of its own.
_MOST_VARIANTS_LOADED = 16
_MOST_SHAPES_REMEMBERED = 1024


class Variants:
    """`driver/session/input_variants.h` says which variant a feed needs. This keeps those in use loaded."""

    def __init__(self, source: ModelSource, options: SessionOptions, gpu: Gpu | None) -> None:
        self.gpu = gpu
        self.inputs = _core.InputVariants(source.declaration, options._dims, options._denotations)
        self._composites = [
            each for each in self.inputs.required if each.is_sequence or each.is_optional or each.key_dtype
        ]
        self._sequences = {each.name for each in self._composites if each.is_sequence}
        self._defaulted = {each.name for each in self.inputs.defaulted}
        self._threads = options.intra_op_num_threads
        self._random_keys = new_random_keys()
        self._machines = Machines()
        self._compiling = threading.Lock()
        self._candidates: dict[FedShapes, Candidates] = {}
        # The oldest comes first. One that does not compile has its message.
        self._loaded: dict[str, Variant | str] = {}

        compiler = SessionCompiler(source, options, gpu)
        if self.inputs.may_vary:
            compiler.hold_model()
        self._declared_key = key_of(self.inputs.required)
        self.declared = self._load(compiler, self.inputs.required) if self.inputs.are_ranks_known else None
        self._compiler = compiler if self.inputs.may_vary else None

    def run(self, feed: dict[str, Any], poll: Poll) -> dict[str, Any]:
        """Gives arrays, or on a GPU the tensors as they lie."""
        if self._compiler is None and self.declared:
            return self._run_on(self.declared, feed, poll)
        if self._defaulted:
            feed = {name: x for name, x in feed.items() if x is not None or name not in self._defaulted}
        shapes = shapes_of(feed, self._sequences)
        candidates = self._candidates.get(shapes) or self._find_candidates(shapes)
        try:
            return self._run_on(self._variant(*candidates[0]), feed, poll)
        except (ModelRefused, RunFailed):
            if len(candidates) == 1:
                raise
        outputs = self._run_on(self._variant(*candidates[1]), feed, poll)
        self._candidates[shapes] = candidates[1:]
        return outputs

    def _run_on(self, variant: Variant, feed: dict[str, Any], poll: Poll) -> dict[str, Any]:
        try:
            tensors = flatten(feed, self._composites, variant.inputs) if self._composites else feed
            return self._machines.run(variant, tensors, poll)
        except _core.Error as error:
            raise error_of_run(error) from None

    def _find_candidates(self, shapes: FedShapes) -> Candidates:
        try:
            candidates: Candidates = [(key_of(each), each) for each in self.inputs.candidates(dict(shapes))]
        except _core.Error as error:
            raise error_of_run(error) from None
        if len(self._candidates) >= _MOST_SHAPES_REMEMBERED:
            self._candidates.clear()
        self._candidates[shapes] = candidates
        return candidates

    def _variant(self, key: str, inputs: InputVariant) -> Variant:
        if self.declared and key == self._declared_key:
            return self.declared
        if (variant := self._loaded.get(key)) is None:
            with self._compiling:
                variant = self._loaded.get(key) or self._add(key, inputs)
        if isinstance(variant, str):
            raise ModelRefused(variant)
        return variant

    def _add(self, key: str, inputs: InputVariant) -> Variant | str:
        assert self._compiler is not None
        variant: Variant | str
        try:
            variant = self._load(self._compiler, inputs)
        except ModelRefused as error:
            if "out of memory" in (variant := str(error)):  # That may pass.
                raise
        self._loaded[key] = variant
        for oldest in list(self._loaded)[:-_MOST_VARIANTS_LOADED]:
            del self._loaded[oldest]
        return variant

    def _load(self, compiler: SessionCompiler, inputs: InputVariant) -> Variant:
        return Variant(compiler.provide(inputs), self._threads, self._random_keys, self.gpu)
