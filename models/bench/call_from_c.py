"""Times a call from C on a model of one node, which is nearly all the runtime's own cost."""

import tempfile
from pathlib import Path

import onnx

from models.artifact import compile_model
from models.common import build_folder, run_main, run_program
from models.generated import ModelBuilder


def one_node() -> onnx.ModelProto:
    builder = ModelBuilder()
    x = builder.input("x", onnx.TensorProto.FLOAT, ["batch", 16])
    return builder.finish(builder.node("Relu", x), ["batch", 16])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, build = Path(name), build_folder().absolute()
        onnx.save(one_node(), folder / "relu.onnx")
        artifact = compile_model(folder / "relu.onnx", folder / "relu.ingot")
        library = [f"-I{build}/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lingot_runtime"]
        run_program(["cc", "-O2", Path(__file__).with_suffix(".c"), *library, "-o", folder / "call"])
        times = run_program([folder / "call", artifact.path]).split()
    print("| call | median, µs |\n|---|---|")
    for call, nanoseconds in zip(["ingot_run", "ingot_run_into"], times, strict=True):
        print(f"| `{call}` | {float(nanoseconds) / 1000:.3f} |")


if __name__ == "__main__":
    run_main(main)
