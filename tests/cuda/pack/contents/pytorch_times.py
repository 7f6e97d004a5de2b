"""pytorch_times.py DEVICE SECONDS FOLDER... times PyTorch on the pack's cases, and prints a row for each.

All run eagerly, and then the networks under `torch.compile`. The shapes and types are those of the case,
the values are random, and nothing is checked.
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


def resnet(x, architecture):
    import torchvision

    return torchvision.models.get_model(architecture).to(x).eval()


def encoder(x, heads, layers):
    width = x.shape[-1]
    layer = torch.nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu", batch_first=True)
    return torch.nn.TransformerEncoder(layer, layers).to(x).eval()


NETWORKS = {"resnet": resnet, "encoder": encoder}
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
    "convolve_by": lambda x, weight, padding: lambda: functional.conv2d(x, weight, padding=padding),
    "negate": lambda x: lambda: -x,
    "running_sums": lambda x: lambda: x.cumsum(1),
    "top_k": lambda x: lambda: x.topk(8),
}


def prepare(description, device, is_compiled):
    precision, name, shapes, *settings = description
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    inputs = [torch.randn(shape, device=device, dtype=DTYPES[precision]) for shape in shapes]
    if name not in NETWORKS:
        return WORK[name](*inputs, *settings)
    network = NETWORKS[name](*inputs, *settings)
    if is_compiled:
        torch.compiler.reset()
        # Like Ingot, this mode replays a graph of launches.
        network = torch.compile(network, mode="reduce-overhead")
    return lambda: network(*inputs)


def time_once(work, device):
    """The milliseconds by the GPU's clock, and those of a call that waits for its result."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)] if device == "cuda" else None
    called = time.perf_counter()
    if events:
        events[0].record()
    work()
    if events:
        events[1].record()
        events[1].synchronize()
    call = 1000 * (time.perf_counter() - called)
    return events[0].elapsed_time(events[1]) if events else call, call


def median_times(work, device, seconds):
    for _ in range(3):
        time_once(work, device)
    samples, deadline = [], time.perf_counter() + seconds
    while not samples or time.perf_counter() < deadline:
        samples.append(time_once(work, device))
    return [statistics.median(sample[column] for sample in samples) for column in range(2)]


def main():
    device, seconds, *folders = sys.argv[1:]
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("this PyTorch cannot use the GPU")
    torch.backends.cudnn.benchmark = True
    print(f"# PyTorch {torch.__version__}, on {device}")
    files = [Path(folder, "pytorch.json") for folder in folders]
    cases = {file.parent.name: json.loads(file.read_text()) for file in files if file.exists()}
    for kernels, is_compiled in [("pytorch", False), ("torch.compile", True)]:
        for name, description in cases.items():
            if is_compiled and description[1] not in NETWORKS:
                continue
            try:
                with torch.inference_mode():
                    times = median_times(prepare(description, device, is_compiled), device, float(seconds))
                columns = "timed\t\t{:.4g}\t{:.4g}\t".format(*times)
            except (ImportError, RuntimeError) as error:
                columns = "skipped\t\t\t\t" + " ".join(str(error).split())
            print(f"{name}\t{kernels}\t{columns}", flush=True)


if __name__ == "__main__":
    main()
