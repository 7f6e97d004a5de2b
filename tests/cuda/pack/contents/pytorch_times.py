"""pytorch_times.py SECONDS FOLDER... times eager PyTorch on the pack's cases, and prints a row for each.

The shapes and types are those of the case, the values are random, and nothing is checked.
"""

import json
import statistics
import sys
import time
from pathlib import Path

try:
    import torch
    from torch.nn import functional
except ImportError:
    sys.exit("PyTorch is not installed")

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def convolve(x, groups):
    weight = torch.randn(x.shape[1], x.shape[1] // groups, 3, 3).to(x)
    return lambda: functional.conv2d(x, weight, padding=1, groups=groups)


def resnet18(x):
    import torchvision

    network = torchvision.models.resnet18().to(x).eval()
    return lambda: network(x)


def encoder(x, heads, layers):
    width = x.shape[-1]
    layer = torch.nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu", batch_first=True)
    network = torch.nn.TransformerEncoder(layer, layers).to(x).eval()
    return lambda: network(x)


# Each takes the inputs and any settings, and gives what is to be timed.
WORK = {
    "matmul": lambda a, b: lambda: a @ b,
    "linear_relu": lambda x, weight, bias: lambda: torch.addmm(bias, x, weight).relu_(),
    "attention": lambda *inputs: lambda: functional.scaled_dot_product_attention(*inputs),
    "softmax": lambda x: lambda: x.softmax(-1),
    "layer_norm": lambda x, scale, bias: lambda: functional.layer_norm(x, scale.shape, scale, bias),
    "column_sums": lambda x: lambda: x.sum(0),
    "transpose": lambda x: lambda: x.T.contiguous(),
    "gated": lambda x, gate: lambda: x * gate.sigmoid(),
    "convolve": convolve,
    "resnet18": resnet18,
    "encoder": encoder,
}


def prepare(description, device):
    precision, name, shapes, *settings = description
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    return WORK[name](*(torch.randn(shape).to(device, DTYPES[precision]) for shape in shapes), *settings)


def median_times(work, seconds):
    """The milliseconds by the GPU's clock, and those of a call that waits for its result."""
    for _ in range(3):
        work()
    torch.cuda.synchronize()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    samples, deadline = [], time.perf_counter() + seconds
    while not samples or time.perf_counter() < deadline:
        called = time.perf_counter()
        start.record()
        work()
        end.record()
        end.synchronize()
        call = 1000 * (time.perf_counter() - called)
        samples.append((start.elapsed_time(end), call))
    return [statistics.median(sample[column] for sample in samples) for column in range(2)]


def main():
    if not torch.cuda.is_available():
        sys.exit("this PyTorch cannot use the GPU")
    torch.backends.cudnn.benchmark = True
    print(f"# PyTorch {torch.__version__}, eager")
    for folder in map(Path, sys.argv[2:]):
        if not (folder / "pytorch.json").exists():
            continue
        try:
            with torch.inference_mode():
                work = prepare(json.loads((folder / "pytorch.json").read_text()), "cuda")
                columns = "timed\t\t{:.4g}\t{:.4g}\t".format(*median_times(work, float(sys.argv[1])))
        except (ImportError, RuntimeError) as error:
            columns = "skipped\t\t\t\t" + " ".join(str(error).split())
        print(f"{folder.name}\tpytorch\t{columns}", flush=True)


if __name__ == "__main__":
    main()
