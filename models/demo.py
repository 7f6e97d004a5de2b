"""Compiles a sentence encoder, ranks sentences by their closeness to a question, and profiles the model."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import tokenizers

from models.artifact import compile_model
from models.common import build_folder, run_main
from models.generated import small_encoder
from models.hub import DownloadError, download
from models.inputs import Array, Arrays
from models.reference import check_outputs, run_reference

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
QUESTION = "How can I make my neural network run faster?"
SENTENCES = [
    "Knead the dough and leave it to rise overnight.",
    "The ferry to the island leaves at seven.",
    "Interval training helps marathon runners to improve their pace.",
    "Compiling a deep learning model cuts its inference time.",
    "The brain has billions of neurons.",
    "Smaller weights make a neural network run faster.",
]


@dataclass(frozen=True)
class Encoder:
    """A model, and its inputs for some texts."""

    model: Path
    inputs: Arrays


def published_encoder(texts: list[str]) -> Encoder:
    tokenizer = tokenizers.Tokenizer.from_file(str(download(REPOSITORY, "tokenizer.json"))).compile()
    encodings = tokenizer.encode_batch(list(texts), padding=None)
    inputs = _padded([encoding.ids for encoding in encodings])
    inputs["token_type_ids"] = np.zeros_like(inputs["input_ids"])
    return Encoder(download(REPOSITORY, "onnx/model.onnx"), inputs)


def generated_encoder(texts: list[str], folder: Path) -> Encoder:
    numbers: dict[str, int] = {}
    rows = [
        [numbers.setdefault(word, len(numbers)) for word in re.findall(r"\w+", text.lower())]
        for text in texts
    ]
    model = folder / "generated.onnx"
    onnx.save(small_encoder(vocabulary=len(numbers)), model)
    return Encoder(model, _padded(rows))


def similarities(token_vectors: Array, mask: Array) -> Array:
    """The cosine between the first text and each other one. A text's vector is the mean over its tokens."""
    vectors = (token_vectors * mask[..., np.newaxis]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors[1:] @ vectors[0])


def _padded(rows: list[list[int]]) -> dict[str, Array]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, np.newaxis]
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = np.concatenate(rows)
    return {"input_ids": tokens, "attention_mask": mask.astype(np.int64)}


def run_demo(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    texts = [QUESTION, *SENTENCES]
    print(f"Fetching {REPOSITORY} from Hugging Face (90 MB, once)", flush=True)
    try:
        encoder = published_encoder(texts)
    except DownloadError as error:
        print(f"There is no network, or no way to the model: {error}")
        print(
            "Using a small generated model instead. Its weights are random, so it only notices shared words."
        )
        encoder = generated_encoder(texts, folder)

    print("Compiling it for this machine", flush=True)
    artifact = compile_model(encoder.model, folder / "encoder.ingot")
    print(f"Wrote {artifact.path} in {artifact.compile_seconds:.1f} s")
    outputs = artifact.run(encoder.inputs)
    error_size = check_outputs(outputs, run_reference(encoder.model, encoder.inputs).outputs, TOLERANCE)
    print(f"Its output agrees with ONNX Runtime's, to a relative L2 error of {error_size:.0e}")

    print(f'\nClosest in meaning to "{QUESTION}"')
    scores = similarities(outputs[0], encoder.inputs["attention_mask"])
    for score, sentence in sorted(zip(scores, SENTENCES, strict=True), reverse=True):
        print(f"  {score:5.2f}  {sentence}")

    batch, length = encoder.inputs["input_ids"].shape
    print(f"\nWhere the time goes, for {batch} sentences of {length} tokens", flush=True)
    print(artifact.profile(encoder.inputs), end="")


if __name__ == "__main__":
    run_main(lambda: run_demo(build_folder() / "demo"))
