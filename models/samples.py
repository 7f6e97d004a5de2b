"""Pictures, speech and text for the models that would say nothing about noise.

Each sample is a function of the shape that is wanted. Pictures are [batch, 3, height, width].
"""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import onnxruntime
from PIL import Image, ImageDraw, ImageFont

from models import zoo
from models.hub import download
from models.inputs import Array
from models.manifest import load_manifest

MATPLOTLIB_DATA = Path(matplotlib.get_data_path())

SENTENCES = [
    "The ferry leaves the harbour at 7:45.",
    "Copper melts at 1085 degrees.",
    "A compiler reads the whole graph first.",
    "Twelve geese crossed the frozen lake.",
    "Invoice 2093 is due on 14 March.",
    "Bring a jacket, a map and some water.",
]
PHONEMES = "ðə fˈɛɹi lˈiːvz ðə hˈɑːɹbɚ æt sˈɛvən, ænd twˈɛlv ɡˈiːs kɹˈɔst ðə fɹˈoʊzən lˈeɪk."  # noqa: RUF001
SPEECH_RATE = 16000

PROGRAM = """\
import sys
from collections import Counter


def count_words(path):
    with open(path, encoding="utf-8") as file:
        return Counter(word.lower() for line in file for word in line.split())


if __name__ == "__main__":
    for word, count in count_words(sys.argv[1]).most_common(10):
        print(f"{count:6} {word}")
"""


def _write(image: Image.Image, place: tuple[float, float], text: str, size: float) -> None:
    font = ImageFont.truetype(MATPLOTLIB_DATA / "fonts/ttf/DejaVuSans.ttf", size)
    ImageDraw.Draw(image).multiline_text(place, text, fill="black", font=font, spacing=size * 0.7)


def draw_page(width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "white")
    _write(image, (width / 12, height / 12), "\n".join(SENTENCES), min(width / 26, height / 12))
    return image


def _pixels(images: Sequence[Image.Image], *, black: float) -> Array:
    """White is 1."""
    levels = np.stack([np.asarray(image) for image in images]).transpose(0, 3, 1, 2)
    return np.asarray(np.interp(levels, [0, 255], [black, 1]))


def page(shape: Sequence[int]) -> Array:
    batch, _, height, width = shape
    return _pixels([draw_page(width, height)] * batch, black=-1)


def text_lines(shape: Sequence[int]) -> Array:
    """One line in each picture. The last is upside down."""
    batch, _, height, width = shape
    images = [Image.new("RGB", (width, height), "white") for _ in range(batch)]
    for index, image in enumerate(images):
        _write(image, (4, height / 8), SENTENCES[index % len(SENTENCES)], 0.6 * height)
    return _pixels([*images[:-1], images[-1].rotate(180)], black=-1)


def table(shape: Sequence[int]) -> Array:
    batch, _, height, width = shape
    image = Image.new("RGB", (width, height), "white")
    cell_width, cell_height = (width - 1) / 4, (height - 1) / len(SENTENCES)
    for row, sentence in enumerate(SENTENCES):
        for column, word in enumerate(sentence.split()[:4]):
            left, top = column * cell_width, row * cell_height
            ImageDraw.Draw(image).rectangle(
                (left, top, left + cell_width, top + cell_height), outline="black"
            )
            _write(image, (left + 6, top + cell_height / 3), word, cell_width / 6)
    return _pixels([image] * batch, black=-1)


def photograph(shape: Sequence[int]) -> Array:
    """The portrait of Grace Hopper that comes with matplotlib."""
    batch, _, height, width = shape
    with Image.open(MATPLOTLIB_DATA / "sample_data/grace_hopper.jpg") as image:
        return _pixels([image.resize((width, height))] * batch, black=0)


@functools.cache
def spoken_sentence() -> Array:
    """Some seconds at SPEECH_RATE from the zoo's Piper voice, with its noise off."""
    voice = load_manifest().model("piper")
    zoo.provide([voice])
    zoo.require(voice)
    settings = json.loads(download(voice.repository, f"{voice.file}.json").read_bytes())
    # Piper puts "_" after each phoneme, and "^" and "$" around them all.
    tokens = [settings["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    feed = {"input": [tokens], "input_lengths": [len(tokens)], "scales": np.array([0, 1, 0], np.float32)}
    session = onnxruntime.InferenceSession(voice.path, providers=["CPUExecutionProvider"])
    sound = session.run(None, feed)[0].ravel()
    times = np.arange(0, len(sound), settings["audio"]["sample_rate"] / SPEECH_RATE)
    return np.asarray(np.interp(times, np.arange(len(sound)), sound), np.float32)


def speech(shape: Sequence[int]) -> Array:
    """It starts within the second word, so that even a few milliseconds hold a voice."""
    return np.resize(np.roll(spoken_sentence(), -SPEECH_RATE // 4), shape)


def source_file(shape: Sequence[int]) -> Array:
    """As Magika sees a short file: its bytes at the start and again at the end, and 256 between them.

    Each row has a quarter of the last one's text, since a model that is sure gives only 0s and a 1.
    """
    rows = np.full(shape, 256)
    for index, row in enumerate(rows):
        content = list(PROGRAM.encode()[: len(PROGRAM) // 4**index])
        row[: len(content)] = row[-len(content) :] = content
    return rows


def token_numbers(shape: Sequence[int]) -> Array:
    """Small whole numbers, for a model that takes its tokens as floats."""
    return np.random.default_rng(0).integers(1, 40, shape)


def faint_noise(shape: Sequence[int]) -> Array:
    """For an input that is much smaller than 1 in use, such as the style of a voice."""
    return np.random.default_rng(0).normal(0, 0.1, shape)


def two_frames_each(shape: Sequence[int]) -> Array:
    """The durations of phonemes."""
    return np.full(shape, 2)


SAMPLES: dict[str, Callable[[Sequence[int]], Array]] = {
    "page": page,
    "text_lines": text_lines,
    "table": table,
    "photograph": photograph,
    "speech": speech,
    "source_file": source_file,
    "token_numbers": token_numbers,
    "faint_noise": faint_noise,
    "two_frames_each": two_frames_each,
}
