"""Takes one case from its ONNX file to a result: compile, check, and then time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from models import zoo
from models.accounting import check_accounts
from models.artifact import Artifact, compile_model
from models.bench.timing import INGOT, Timing, ingot_timer, peer_timer, time_in_turn
from models.cases import inputs_of
from models.inputs import save_inputs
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
    relative_error: float
    flops: int
    compile_seconds: float
    # By thread count, then by runtime.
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

        timings = {}
        for threads in self.plan.threads:
            timers = {peer: peer_timer(peer, model.path, files) for peer in self.plan.peers}
            timers = {INGOT: ingot_timer(artifact, files), **timers}
            timings[threads] = time_in_turn(timers, threads, self.plan.rounds, self.plan.seconds)
        return Result(case.label, error, reference.flops, artifact.compile_seconds, timings)

    def _artifact(self, model: Model) -> Artifact:
        if model.name not in self._artifacts:
            zoo.require(model)
            self._artifacts[model.name] = compile_model(model.path, self.folder / f"{model.name}.ingot")
            check_accounts(model.path, self._artifacts[model.name].path)
        return self._artifacts[model.name]
