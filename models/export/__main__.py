"""python -m models.export NAME... exports those models into the cache folder. One failure stops no other."""

import logging
import sys
import warnings
from collections.abc import Callable

import torch
import transformers

from models.common import progress, written_whole
from models.export import speech, text, vision
from models.export.program import MergedDecoder, Program, export_program
from models.manifest import Model, load_manifest

RECIPES: dict[str, Callable[[Model], Program | MergedDecoder]] = {
    "torchvision": vision.torchvision_classifier,
    "timm": vision.timm_classifier,
    "image_classifier": vision.image_classifier,
    "object_detector": vision.object_detector,
    "text_encoder": text.text_encoder,
    "decoder_with_cache": text.decoder_with_cache,
    "encoder_decoder": text.encoder_decoder,
    "speech_recogniser": speech.speech_recogniser,
    "whisper_encoder": speech.whisper_encoder,
    "whisper_merged_decoder": speech.whisper_merged_decoder,
}


def export_model(model: Model) -> bool:
    progress(f"Exporting {model.path}")
    torch.manual_seed(0)
    try:
        with written_whole(model.path) as path:
            export_program(RECIPES[model.recipe](model), path, dynamo=model.dynamo)
    except Exception:  # The exporters and the downloads have no error type in common.
        logging.exception("Could not export %s", model.name)
        return False
    return True


def main() -> None:
    warnings.simplefilter("ignore")  # The tracer warns of every shape that it meets in a condition.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    succeeded = [export_model(model) for model in map(load_manifest().model, sys.argv[1:])]
    sys.exit(0 if all(succeeded) else 1)


if __name__ == "__main__":
    main()
