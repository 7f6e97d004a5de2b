"""Each way to run a model with less precision, as a file and the runtime that takes it."""

import functools
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from models.artifact import Artifact, compile_model
from models.bench.peers import PEERS
from models.bench.timing import INGOT, Timer, ingot_timer, peer_timer
from models.common import ROOT, progress, run_program
from models.environments import python_of
from models.inputs import Array
from models.precision.inputs import Feed


@dataclass(frozen=True)
class Contender:
    title: str
    runtime: str
    path: Path
    seconds: float
    """What making the file took."""

    def timer(self, files: Mapping[str, Path]) -> Timer:
        if self.runtime == INGOT:
            return ingot_timer(Artifact(self.path, self.seconds), files)
        return peer_timer(self.runtime, self.path, files)

    def load(self) -> Callable[[Feed], Array]:
        """A function that gives the first output."""
        if self.runtime == INGOT:
            import ingot

            machine = ingot.VirtualMachine(ingot.load(self.path))
            return lambda feed: next(iter(machine.run(feed).values()))
        infer: Any = PEERS[self.runtime]()(self.path, 2)
        return lambda feed: np.array(infer(feed)[0])


def with_ingot(title: str, model: Path, folder: Path, *options: str) -> Contender:
    artifact = compile_model(model, folder / f"{title}.ingot", *options)
    return Contender(title, INGOT, artifact.path, artifact.compile_seconds)


def _made_once(title: str, runtime: str, path: Path, make: Callable[[Path], object]) -> Contender:
    """Some take many minutes, so the file is kept, with that time beside it."""
    record = path.with_suffix(".seconds")
    if not record.exists():
        progress(f"  quantizing with {title}")
        start = time.perf_counter()
        make(path)
        record.write_text(str(time.perf_counter() - start))
    return Contender(title, runtime, path, float(record.read_text()))


class _Calibration:
    def __init__(self, samples: Path) -> None:
        self._files = iter(sorted(samples.glob("*.npz")))

    def get_next(self) -> Feed | None:
        file = next(self._files, None)
        return dict(np.load(file)) if file else None


def with_peers(model: Path, samples: Path, budget: float | None, *, is_text: bool) -> list[Contender]:
    """ONNX Runtime's manual advises its dynamic quantizer for transformers, and its static one otherwise.

    With a budget, NNCF also searches for the layers to leave in floats.
    """
    logging.getLogger().setLevel(logging.ERROR)
    folder = samples.parent
    weights = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}

    def with_onnxruntime(path: Path) -> None:
        if is_text:
            quantization.quantize_dynamic(model, path, **weights)
        else:
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                model, path, _Calibration(samples), activation_type=unsigned, **weights
            )

    def with_nncf(limit: list[str], path: Path) -> None:
        program = [
            "env",
            f"PYTHONPATH={ROOT}",
            str(python_of("nncf")),
            "-P",
            "-m",
            "models.precision.with_nncf",
        ]
        run_program([*program, model, samples, path, *limit])

    peers = [
        _made_once("ONNX Runtime int8", "onnxruntime", folder / "int8.onnx", with_onnxruntime),
        _made_once("NNCF int8", "openvino", folder / "nncf.xml", functools.partial(with_nncf, [])),
    ]
    if budget is None:
        return peers
    search = functools.partial(with_nncf, [str(budget)])
    return [*peers, _made_once(f"NNCF {budget}", "openvino", folder / f"nncf_{budget}.xml", search)]
