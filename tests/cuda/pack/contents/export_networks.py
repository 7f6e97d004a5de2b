"""export_networks.py DEVICE FOLDER adds cases that are too large to carry, with this machine's PyTorch.

Their weights are random, and their expected results are PyTorch's own, in float32.
"""

import json
import sys
from pathlib import Path

import numpy as np
from case_files import exact_pattern, write_expected, write_input
from pytorch_times import NETWORKS, torch

TOLERANCE = 1e-3


def networks(is_small):
    """Each has a name, its maker's name, the shape of an input, and the maker's settings."""
    if is_small:
        yield "exported_encoder", "encoder", [2, 9, 32], [2, 1]
        return
    for batch in (1, 32):
        yield f"resnet50_{batch}", "resnet", [batch, 3, 224, 224], ["resnet50"]
        yield f"bert_base_{batch}", "encoder", [batch, 128, 768], [12, 12]


def export(folder, maker, shape, settings, device):
    torch.manual_seed(0)
    pattern = np.float32(exact_pattern(np.random.default_rng(0)))
    x = torch.from_numpy(np.resize(pattern, shape))
    network = NETWORKS[maker](x, *settings)
    folder.mkdir(exist_ok=True)
    # With gradients on, PyTorch's encoder does not take a fused operator that has no ONNX form.
    torch.onnx.export(network, (x,), folder / "model.onnx", opset_version=17, dynamo=False)
    write_input(folder, 0, pattern, shape)
    write_expected(folder, network.to(device)(x.to(device)).detach().cpu().numpy(), TOLERANCE)
    (folder / "pytorch.json").write_text(json.dumps(["f32", maker, [shape], *settings]))
    # It comes last, since it marks the case as whole.
    (folder / "options").write_text("")


def main():
    device, cases = sys.argv[1], Path(sys.argv[2])
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    for name, *description in networks(device == "cpu"):
        try:
            export(cases / f"{name}_f32", *description, device)
        except (ImportError, RuntimeError) as error:
            print(f"# {name} was not exported: " + " ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
