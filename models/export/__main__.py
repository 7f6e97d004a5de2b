"""python -m models.export NAME... exports those torch models into the cache folder."""

import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

from models.export import speech, text, vision
from models.export.command import export_named_models
from models.export.program import MergedDecoder, Program, export_program
from models.manifest import Model

RECIPES: dict[str, Callable[[Model], Program | MergedDecoder]] = {
    "torchvision": vision.torchvision_classifier,
    "torchvision_segmenter": vision.torchvision_segmenter,
    "torchvision_detector": vision.torchvision_detector,
    "unet": vision.unet,
    "timm": vision.timm_classifier,
    "image_classifier": vision.image_classifier,
    "object_detector": vision.object_detector,
    "text_encoder": text.text_encoder,
    "lstm_tagger": text.lstm_tagger,
    "decoder_with_cache": text.decoder_with_cache,
    "encoder_decoder": text.encoder_decoder,
    "speech_recogniser": speech.speech_recogniser,
    "whisper_encoder": speech.whisper_encoder,
    "whisper_merged_decoder": speech.whisper_merged_decoder,
}


def export(model: Model, path: Path) -> None:
    torch.manual_seed(0)
    export_program(RECIPES[model.recipe](model), path, dynamo=model.dynamo)


def main() -> None:
    warnings.simplefilter("ignore")  # The tracer warns of every shape that it meets in a condition.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    export_named_models(export)


if __name__ == "__main__":
    main()
