"""Seeded tables and texts to train on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TRAINING_ROWS = 5000
TEST_ROWS = 1000
_ROWS = TRAINING_ROWS + TEST_ROWS


@dataclass(frozen=True)
class Data:
    # The model's inputs by name. Side by side they are the table that the library sees.
    inputs: dict[str, Array]
    target: Array

    def table(self) -> Array:
        parts = list(self.inputs.values())
        return parts[0] if len(parts) == 1 else np.hstack([part.astype(object) for part in parts])

    def rows(self, chosen: slice) -> "Data":
        return Data({name: array[chosen] for name, array in self.inputs.items()}, self.target[chosen])

    def classes(self, count: int) -> "Data":
        """Cuts the target into classes of equal size."""
        edges = np.quantile(self.target, np.arange(1, count) / count)
        return replace(self, target=np.searchsorted(edges, self.target).astype(np.int64))

    def named_classes(self, *names: str) -> "Data":
        return replace(self, target=np.array(names)[self.classes(len(names)).target])

    def targets(self, count: int) -> "Data":
        return replace(self, target=np.stack([np.sin(self.target + k) for k in range(count)], axis=1))


def numbers(dtype: type[np.generic] = np.float32, missing: float = 0) -> Data:
    """30 features of falling importance, with products, steps and noise in the target."""
    random = np.random.default_rng(0)
    x = random.standard_normal((_ROWS, 30))
    target = x @ (0.85 ** np.arange(30)) + x[:, 0] * x[:, 5] + np.sin(2 * x[:, 2]) + (x[:, 9] > 0.5)
    target += 0.5 * random.standard_normal(_ROWS)
    if missing:
        x[random.random(x.shape) < missing] = np.nan
    return Data({"x": (x * 10 if np.issubdtype(dtype, np.integer) else x).astype(dtype)}, target)


def coded_categories() -> Data:
    """The first three features are the codes of 5, 20 and 60 categories."""
    random = np.random.default_rng(1)
    data = numbers(missing=0.05)
    x, target = data.inputs["x"], data.target
    for column, count in enumerate([5, 20, 60]):
        x[:, column] = codes = random.integers(count, size=_ROWS)
        target += random.standard_normal(count)[codes]
    return data


def records() -> Data:
    """Eight numbers, of which some are missing, and three categories as words."""
    random = np.random.default_rng(2)
    data = numbers(missing=0.05)
    target, columns = data.target, []
    for word, count in [("plan", 4), ("région", 12), ("shop", 30)]:
        codes = random.integers(count, size=_ROWS)
        target += random.standard_normal(count)[codes]
        columns.append([f"{word} {code}" for code in codes])
    return Data({"x": data.inputs["x"][:, :8], "words": np.array(columns).T}, target)


def documents() -> Data:
    """Sentences of 10 to 40 made-up words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(3)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = np.array(["".join(random.choice(syllables, random.integers(1, 4))) for _ in range(2000)])
    frequencies = 1 / np.arange(1, len(words) + 1)
    moods = random.standard_normal(len(words))
    chosen = [
        random.choice(len(words), length, p=frequencies / frequencies.sum())
        for length in random.integers(10, 41, _ROWS)
    ]
    texts = [" ".join(words[each]).capitalize() + "." for each in chosen]
    return Data({"text": np.array(texts)}, np.array([moods[each].mean() for each in chosen]))
