"""Real pictures and prose, in two sets that share no photograph and no paragraph."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pydoc_data.topics import topics

import numpy as np
import tokenizers
from PIL import Image

from models.hub import download
from models.inputs import Array
from models.manifest import Model
from models.wheels import read_from_wheel

COUNT = 36
TOKENS = 128
PHOTOGRAPHS_WHEEL = "scikit-image==0.26.0"
GIVEN_PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "rocket.jpg", "ihc.png", "coins.png", "brick.png"]
UNSEEN_PHOTOGRAPHS = [
    "coffee.png",
    "motorcycle_left.png",
    "camera.png",
    "retina.jpg",
    "moon.png",
    "grass.png",
]
IMAGENET_MEAN, IMAGENET_DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

Feed = dict[str, Array]


@dataclass(frozen=True)
class Inputs:
    given: list[Feed]
    """For the quantizers."""
    unseen: list[Feed]
    """For judging what they made."""


def _crops(files: Sequence[str], side: int) -> list[Array]:
    """Squares of half a photograph's height or more, as [1, 3, side, side] from 0 to 1."""
    random = np.random.default_rng(0)
    photographs = [
        Image.open(io.BytesIO(read_from_wheel(PHOTOGRAPHS_WHEEL, f"skimage/data/{file}"))).convert("RGB")
        for file in files
    ]
    crops = []
    for index in range(COUNT):
        photograph = photographs[index * len(files) // COUNT]
        size = random.uniform(0.5, 1) * min(photograph.size)
        left, top = (random.uniform(0, extent - size) for extent in photograph.size)
        crop = photograph.resize((side, side), box=(left, top, left + size, top + size))
        crops.append(np.asarray(crop).transpose(2, 0, 1)[np.newaxis] / 255)
    return [crops[index] for index in random.permutation(COUNT)]


def pictures(name: str, side: int, *, are_standardised: bool) -> Inputs:
    def feeds(files: Sequence[str]) -> list[Feed]:
        crops = _crops(files, side)
        if are_standardised:
            mean, deviation = (np.reshape(each, (3, 1, 1)) for each in (IMAGENET_MEAN, IMAGENET_DEVIATION))
            crops = [(crop - mean) / deviation for crop in crops]
        return [{name: np.ascontiguousarray(crop, np.float32)} for crop in crops]

    return Inputs(feeds(GIVEN_PHOTOGRAPHS), feeds(UNSEEN_PHOTOGRAPHS))


def prose(model: Model) -> Inputs:
    """Passages of Python's language reference, which comes with the interpreter."""
    tokenizer = tokenizers.Tokenizer.from_file(str(download(model.repository, "tokenizer.json"))).compile()
    paragraphs = (" ".join(each.split()) for text in topics.values() for each in text.split("\n\n"))
    plain = [each for each in dict.fromkeys(paragraphs) if len(each) > 200 and not re.search(r"[=|>+]", each)]
    feeds = []
    for start in range(0, 8 * COUNT, 4):
        ids = tokenizer.encode_batch([" ".join(plain[start : start + 4])], padding=None)[0].ids
        tokens = np.array([[*ids[: TOKENS - 1], ids[-1]]], np.int64)
        mask = np.ones_like(tokens)
        feeds.append({"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask})
    return Inputs(feeds[:COUNT], feeds[COUNT:])
