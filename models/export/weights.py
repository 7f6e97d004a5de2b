"""Seeded random weights that make every layer count in the output."""

import torch

CALIBRATION_BATCH = 4


@torch.no_grad()
def randomise(module: torch.nn.Module, image_shape: list[int]) -> None:
    """Adjusts a freshly initialised image model so that a wrong kernel anywhere shows in its output.

    Initialisers made for training hide faults: they zero biases and whole layers, and scale residual branches
    to nothing.
    """
    for name, parameter in module.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.2, 0.6)
        elif bool((parameter == 1).all()):
            parameter.uniform_(0.7, 1.3)
        elif not bool(parameter.any()):
            parameter.normal_(std=0.05)
    _calibrate_batch_norms(module, torch.randn(CALIBRATION_BATCH, *image_shape[1:]))


def _calibrate_batch_norms(module: torch.nn.Module, images: torch.Tensor) -> None:
    """Gives each batch norm the statistics of what reaches it, which keeps activations near unit scale."""
    module.eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # With half of every layer clipped, a deep random network is chaotic: it magnifies rounding errors
            # as no trained one does.
            layer.bias.uniform_(0.5, 1.5)
            layer.momentum = 1.0
            layer.train()
    module(images)
    module.eval()
