"""Recipes for models that take images."""

from collections.abc import Callable
from typing import Any

import safetensors.torch
import timm
import torch
import torchvision
import transformers

from models.common import progress
from models.export.program import Program
from models.export.weights import randomise
from models.hub import DownloadError, download
from models.manifest import Model

EXAMPLE_SIZES = {"batch": 2, "height": 256, "width": 320}


def _example_image(model: Model) -> torch.Tensor:
    return torch.randn([EXAMPLE_SIZES[size] if isinstance(size, str) else size for size in model.shape])


def _image_program(
    model: Model, module: torch.nn.Module, function: Callable[..., Any], input_name: str, outputs: list[str]
) -> Program:
    axes = {input_name: {axis: size for axis, size in enumerate(model.shape) if isinstance(size, str)}}
    if "batch" in model.shape:
        axes |= {output: {0: "batch"} for output in outputs}
    return Program(module, function, {input_name: _example_image(model)}, outputs, axes)


def _load_published_weights(module: torch.nn.Module, repository: str) -> bool:
    try:
        file = download(repository, "model.safetensors")
    except DownloadError as error:
        progress(f"Using random weights: {error}")
        return False
    module.load_state_dict(safetensors.torch.load_file(file))
    return True


def torchvision_classifier(model: Model) -> Program:
    # Inception's own initialiser is slow, and its auxiliary head serves training alone.
    options = {"init_weights": False, "aux_logits": False} if model.architecture == "inception_v3" else {}
    module = torchvision.models.get_model(model.architecture, **options)
    if not (model.repository and _load_published_weights(module, model.repository)):
        randomise(module, list(_example_image(model).shape))
    return _image_program(model, module, module, "input", ["logits"])


def timm_classifier(model: Model) -> Program:
    module = timm.create_model(f"hf_hub:{model.repository}", pretrained=True)
    return _image_program(model, module, module, "input", ["logits"])


def image_classifier(model: Model) -> Program:
    module = transformers.AutoModelForImageClassification.from_pretrained(model.repository)
    return _image_program(model, module, lambda image: module(image).logits, "pixel_values", ["logits"])


def object_detector(model: Model) -> Program:
    module = transformers.AutoModelForObjectDetection.from_pretrained(model.repository)
    return _image_program(
        model, module, lambda image: module(image)[:2], "pixel_values", ["logits", "pred_boxes"]
    )
