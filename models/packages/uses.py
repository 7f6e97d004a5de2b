"""python -m models.packages.uses RUNTIME PACKAGE FOLDER uses a package as its own manual shows.

It runs in the packages' environment. FOLDER has the inputs, and gets the answers as PACKAGE.RUNTIME.npz.
Each function imports its package itself, since the runtime must be in its place by then.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Answers = dict[str, Any]


def _sentences(folder: Path) -> list[str]:
    return (folder / "sentences.txt").read_text(encoding="utf-8").splitlines()


def magika(folder: Path) -> Answers:
    from magika import Magika

    files = [folder / name for name in ("program.py", "page.png", "sentences.txt", "voice.onnx.json")]
    results = Magika().identify_paths(files)
    return {
        "labels": [str(result.output.label) for result in results],
        "scores": [result.score for result in results],
    }


def fastembed(folder: Path) -> Answers:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    embedder = TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder / "encoder"))
    return {"embeddings": list(embedder.embed(_sentences(folder), batch_size=4))}


def optimum(folder: Path) -> Answers:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(
        folder / "encoder", subfolder="onnx", file_name="model.onnx"
    )
    tokens = AutoTokenizer.from_pretrained(folder / "encoder")(
        _sentences(folder), padding=True, return_tensors="pt"
    )
    return {"states": model(**tokens).last_hidden_state.numpy()}


def sentence_transformers(folder: Path) -> Answers:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder / "encoder"), backend="onnx")
    return {"embeddings": model.encode(_sentences(folder), batch_size=4)}


def rapidocr(folder: Path) -> Answers:
    from rapidocr import RapidOCR

    result = RapidOCR(params={"Global.log_level": "error"})(folder / "page.png")
    return {"lines": result.txts, "scores": result.scores, "boxes": result.boxes}


def faster_whisper(folder: Path) -> Answers:
    from faster_whisper import vad

    sound = np.load(folder / "speech.npy")
    spans = vad.get_speech_timestamps(sound, min_silence_duration_ms=300)
    return {
        "spans": [[span["start"], span["end"]] for span in spans],
        "probabilities": vad.get_vad_model()(sound[: len(sound) // 512 * 512]),
    }


def silero_vad(folder: Path) -> Answers:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    sound = torch.from_numpy(np.load(folder / "speech.npy"))
    model = load_silero_vad(onnx=True)
    return {
        "spans": [[span["start"], span["end"]] for span in get_speech_timestamps(sound, model)],
        "probabilities": model.audio_forward(sound, 16000).numpy(),
        "probabilities_at_8_khz": model.audio_forward(sound[::2], 8000).numpy(),
    }


def piper_tts(folder: Path) -> Answers:
    from piper import PiperVoice, SynthesisConfig

    no_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(folder / "voice.onnx").synthesize(" ".join(_sentences(folder)[:2]), no_noise)
    return {"sound": np.concatenate([chunk.audio_float_array for chunk in chunks])}


USES: dict[str, Callable[[Path], Answers]] = {
    "magika": magika,
    "fastembed": fastembed,
    "optimum": optimum,
    "sentence-transformers": sentence_transformers,
    "rapidocr": rapidocr,
    "faster-whisper": faster_whisper,
    "silero-vad": silero_vad,
    "piper-tts": piper_tts,
}


# These reach so far into ONNX Runtime's package that nothing can stand in for it.
ONLY_THROUGH_PROVIDER = ("optimum", "sentence-transformers")


def main() -> None:
    runtime, package, folder = sys.argv[1:]
    sys.modules["onnxruntime"] = importlib.import_module(runtime)
    np.savez(Path(folder) / f"{package}.{runtime}.npz", **USES[package](Path(folder)))


if __name__ == "__main__":
    main()
