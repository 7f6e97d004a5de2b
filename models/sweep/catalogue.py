"""Lists the cases, and builds the graph of one."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnx

from models.common import ZooError
from models.inputs import Arrays
from models.sweep.builder import Builder, Recipe
from models.sweep.families import (
    convolutions,
    elementwise,
    images,
    loops,
    movement,
    products,
    reductions,
    signals,
)

FAMILIES_WITH_SYMBOLS = (products, convolutions, images, reductions, movement, elementwise, signals)


@dataclass(frozen=True)
class Problem:
    model: onnx.ModelProto
    feed: Arrays
    has_random_outputs: bool


@dataclass(frozen=True)
class Case:
    name: str
    recipe: Recipe
    symbolic: bool

    @property
    def label(self) -> str:
        """Ends in /s where sizes are static, and in /d where they are dynamic."""
        return f"{self.name}/{'d' if self.symbolic else 's'}"

    def build(self) -> Problem:
        """Both variants of a case get the same numbers."""
        graph = Builder(zlib.crc32(self.name.encode()), symbolic=self.symbolic)
        model = graph.model(self.recipe(graph))
        if self.symbolic and not graph.has_symbols:
            raise ZooError("the case has a symbolic variant, but no symbol")
        return Problem(model, graph.feed, graph.has_random_outputs)


def both_variants(recipes: Mapping[str, Recipe]) -> list[Case]:
    return [Case(name, recipe, symbolic) for name, recipe in recipes.items() for symbolic in (False, True)]


def all_cases() -> list[Case]:
    cases = [case for family in FAMILIES_WITH_SYMBOLS for case in both_variants(family.CASES)]
    return cases + [Case(name, recipe, symbolic=False) for name, recipe in loops.CASES.items()]


def select(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases in whose labels any of the regular expressions is found; with none, all."""
    chosen: set[str] = set()
    for pattern in patterns or [""]:
        try:
            labels = {case.label for case in cases if re.search(pattern, case.label)}
        except re.error as error:
            raise ZooError(f'"{pattern}" is not a regular expression: {error}') from error
        if not labels:
            raise ZooError(f'no case matches "{pattern}"; `./dev bench --suite sweep --list` names them')
        chosen |= labels
    return [case for case in cases if case.label in chosen]
