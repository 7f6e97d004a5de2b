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


def torchvision_segmenter(model: Model) -> Program:
    module = torchvision.models.get_model(model.architecture, weights_backbone=None)
    randomise(module, list(_example_image(model).shape))
    return _image_program(model, module, lambda image: module(image)["out"], "input", ["logits"])


def torchvision_detector(model: Model) -> Program:
    """With its suppression of overlapping boxes."""
    module = torchvision.models.get_model(model.architecture, weights_backbone=None)
    randomise(module, list(_example_image(model).shape))
    outputs = ["boxes", "scores", "labels"]

    def detect(image: torch.Tensor) -> list[torch.Tensor]:
        (found,) = module(image)
        return [found[name] for name in outputs]

    return _image_program(model, module, detect, "input", outputs)


def _two_convolutions(inputs: int, outputs: int) -> torch.nn.Module:
    layers = []
    for channels in (inputs, outputs):
        convolution = torch.nn.Conv2d(channels, outputs, 3, padding=1)
        layers += [convolution, torch.nn.BatchNorm2d(outputs), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers)


class _UNet(torch.nn.Module):
    """One level of a U-Net, which holds the deeper ones."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        width, *deeper = widths
        self.down = _two_convolutions(inputs, width)
        self.inner = torch.nn.Sequential(
            torch.nn.MaxPool2d(2),
            _UNet(width, deeper) if len(deeper) > 1 else _two_convolutions(width, deeper[0]),
            torch.nn.ConvTranspose2d(deeper[0], width, 2, stride=2),
        )
        self.up = _two_convolutions(2 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], dim=1))


def unet(model: Model) -> Program:
    module = torch.nn.Sequential(_UNet(3, [32, 64, 128, 256]), torch.nn.Conv2d(32, 2, 1))
    randomise(module, [1, 3, 64, 64])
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
