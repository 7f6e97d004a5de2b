"""The inputs of a case: its given values, its samples, and noise for the rest."""

from pathlib import Path

from models.inputs import Array, make_inputs
from models.manifest import Case


def inputs_of(case: Case, file: Path | None = None) -> dict[str, Array]:
    """`file` stands in for the case's model, and has the same inputs."""
    values = dict(case.values)
    if case.samples:
        from models.samples import SAMPLES  # Importing matplotlib takes a second.

        values |= {name: SAMPLES[sample](case.shapes[name]) for name, sample in case.samples.items()}
    vocabulary = case.model.vocabulary
    return make_inputs(
        file or case.model.path, case.dims, vocabulary=vocabulary, values=values, shapes=case.shapes
    )
