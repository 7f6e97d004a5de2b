"""Reads manifest.toml and field.toml: the zoo's models, and the suites of cases that run them."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from models.common import ZooError, cache_folder

DYNAMO_SUFFIX = "_dynamo"
FILES = ["manifest.toml", "field.toml"]


@dataclass(frozen=True)
class Model:
    """One ONNX file, and how to make it. The top of manifest.toml explains the fields."""

    name: str
    recipe: str
    repository: str = ""
    package: str = ""
    file: str = ""
    architecture: str = ""
    shape: list[int | str] = field(default_factory=list)
    source: str = ""
    bits: int = 8
    fed: dict[str, dict[str, Any]] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)
    vocabulary: int = 2
    dynamo: bool = False
    also_check: list[dict[str, int]] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return cache_folder() / "models" / f"{self.name}.onnx"


@dataclass(frozen=True)
class Case:
    """A model, with a size for each of its symbolic dimensions."""

    model: Model
    dims: Mapping[str, int] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-4
    shapes: Mapping[str, list[int]] = field(default_factory=dict)
    samples: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        sizes: list[int] = list(self.dims.values()) or next(iter(self.shapes.values()), [])
        return f"{self.model.name} {'x'.join(map(str, sizes))}".strip()


@dataclass(frozen=True)
class Manifest:
    models: Mapping[str, Model]
    suites: Mapping[str, list[Case]]

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise ZooError(f'no model is named "{name}"; the zoo has {", ".join(self.models)}')
        return self.models[name]

    def suite(self, name: str) -> list[Case]:
        if name not in self.suites:
            raise ZooError(f'no suite is named "{name}"; there are {", ".join(self.suites)}')
        return self.suites[name]

    def select(self, names: Iterable[str], suites: Iterable[str]) -> list[Case]:
        """The cases of the named models in the named suites.

        With no suite, a model's cases are those of the first suite that has it. With neither, they are those
        of the first suite.
        """
        wanted = [self.model(name) for name in names]
        chosen = [case for suite in suites for case in self.suite(suite)]
        if not wanted:
            return chosen or next(iter(self.suites.values()))
        pools = [chosen] if chosen else list(self.suites.values())
        return [case for model in wanted for case in _first_cases(model, pools)]


def with_extra_checks(cases: list[Case]) -> list[Case]:
    """`cases`, and then each of their models at the further sizes that are checked but never timed."""
    by_model = {case.model.name: case for case in cases}
    extra = [replace(case, dims=dims) for case in by_model.values() for dims in case.model.also_check]
    return cases + [case for case in extra if case not in cases]


def _first_cases(model: Model, pools: list[list[Case]]) -> list[Case]:
    for pool in pools:
        if cases := [case for case in pool if case.model == model]:
            return cases
    raise ZooError(f'the chosen suites do not have the model "{model.name}"')


def load_manifest() -> Manifest:
    document: dict[str, dict[str, Any]] = {"models": {}, "suites": {}}
    for file in FILES:
        text = Path(__file__).with_name(file).read_text(encoding="utf-8")
        for part, entries in tomllib.loads(text).items():
            document[part] |= entries
    models: dict[str, Model] = {}
    for name, fields in document["models"].items():
        twin = fields.pop("dynamo_too", False)
        models[name] = Model(name, **fields)
        if twin:
            models[name + DYNAMO_SUFFIX] = replace(models[name], name=name + DYNAMO_SUFFIX, dynamo=True)
    return Manifest(models, {name: _read_suite(suite, models) for name, suite in document["suites"].items()})


def _read_suite(suite: dict[str, Any], models: Mapping[str, Model]) -> list[Case]:
    defaults = {"tolerance": suite["tolerance"]}
    cases = [Case(models[case.pop("model")], **(defaults | case)) for case in suite["cases"]]
    if suite.get("with_dynamo"):
        twins = [(case, models.get(case.model.name + DYNAMO_SUFFIX)) for case in cases]
        cases += [replace(case, model=twin) for case, twin in twins if twin]
    return cases
