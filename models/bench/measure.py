"""Takes one case from its ONNX file to a result: compile, check, and then time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from models import zoo
from models.accounting import check_accounts
from models.artifact import Artifact, compile_model
from models.bench.mnn import MnnError, checked_timer
from models.bench.peers import MNN, PROVIDERS, SPLIT_PROVIDER
from models.bench.provider import check_provider, with_foreign_node
from models.bench.timing import INGOT, Timer, Timing, ingot_timer, peer_timer, time_in_turn
from models.cases import inputs_of
from models.common import progress
from models.inputs import Array, save_inputs
from models.manifest import Case, Model
from models.reference import check_outputs, run_reference


@dataclass(frozen=True)
class Plan:
    """How to time each case. With no thread counts, cases are only checked."""

    threads: Sequence[int]
    peers: Sequence[str]
    rounds: int
    seconds: float


@dataclass(frozen=True)
class Result:
    label: str
    model: str
    relative_error: float
    flops: int
    compile_seconds: float
    # By thread count, then by runtime. MNN is absent where it failed.
    timings: dict[int, dict[str, Timing]]


@dataclass
class Bench:
    """A model's cases share one artifact. Artifacts and inputs stay in `folder`, for `ingot profile`."""

    plan: Plan
    folder: Path
    _artifacts: dict[str, Artifact] = field(default_factory=dict)

    def measure(self, case: Case) -> Result:
        """Raises a ZooError if the case fails, so that a wrong answer never gets a time."""
        model = case.model
        artifact = self._artifact(model)
        inputs = inputs_of(case)
        files = save_inputs(inputs, self.folder / case.label.replace(" ", "_"))
        reference = run_reference(model.path, inputs)
        error = check_outputs(artifact.run(inputs), reference.outputs, case.tolerance)
        paths = dict.fromkeys(self.plan.peers, model.path)
        if SPLIT_PROVIDER in paths:
            paths[SPLIT_PROVIDER] = with_foreign_node(model.path, self.folder)
        for peer in paths.keys() & PROVIDERS:
            check_provider(paths[peer], files, reference.outputs, case.tolerance)

        timings = self._time(case, paths, files, reference.outputs) if self.plan.threads else {}
        return Result(case.label, model.name, error, reference.flops, artifact.compile_seconds, timings)

    def _time(
        self, case: Case, paths: Mapping[str, Path], files: Mapping[str, Path], expected: Sequence[Array]
    ) -> dict[int, dict[str, Timing]]:
        plan = self.plan

        def time_all(timers: Mapping[str, Timer]) -> dict[int, dict[str, Timing]]:
            return {
                threads: time_in_turn(timers, threads, plan.rounds, plan.seconds) for threads in plan.threads
            }

        timers = {INGOT: ingot_timer(self._artifact(case.model), files)}
        timers |= {peer: peer_timer(peer, path, files) for peer, path in paths.items() if peer != MNN}
        if MNN in plan.peers:
            try:
                mnn = checked_timer(paths[MNN], self.folder / MNN, files, expected, case.tolerance)
                return time_all({**timers, MNN: mnn})
            except MnnError as error:
                progress(f"  MNN is left out: {error}")
        return time_all(timers)

    def _artifact(self, model: Model) -> Artifact:
        if model.name not in self._artifacts:
            zoo.require(model)
            self._artifacts[model.name] = compile_model(model.path, self.folder / f"{model.name}.ingot")
            check_accounts(model.path, self._artifacts[model.name].path)
        return self._artifacts[model.name]
