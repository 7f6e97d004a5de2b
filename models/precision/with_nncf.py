"""python -m models.precision.with_nncf MODEL.onnx SAMPLES RESULT.xml [MAX_ERROR]

Quantizes a model for OpenVINO: all of it, or as much as keeps the samples' mean error within a limit.
It runs in an environment of its own.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

# Both would send usage reports over the network.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["NNCF_CI"] = "1"

# Its default is bfloat16 on processors that have it, which would count as an error of the quantizer's.
IN_FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32"}


def main() -> None:
    import nncf
    import openvino

    model_file, folder, result, *limit = sys.argv[1:]
    feeds = [dict(np.load(file)) for file in sorted(Path(folder).glob("*.npz"))]
    model = openvino.Core().read_model(model_file)
    original = openvino.Core().compile_model(model, "CPU", IN_FLOAT32)
    items = nncf.Dataset([(feed, original(feed)[0]) for feed in feeds], lambda item: item[0])
    kind = nncf.ModelType.TRANSFORMER if "input_ids" in feeds[0] else None

    def accuracy(candidate: Any, pairs: Iterable[Any]) -> tuple[float, list[float]]:
        scores = [1 - float(np.linalg.norm(candidate(x)[0] - y) / np.linalg.norm(y)) for x, y in pairs]
        return float(np.mean(scores)), scores

    if limit:
        # It runs these again for each layer, each time that it ranks them.
        restorer = nncf.AdvancedAccuracyRestorerParameters(ranking_subset_size=4)
        quantized = nncf.quantize_with_accuracy_control(
            model,
            items,
            items,
            accuracy,
            max_drop=float(limit[0]),
            model_type=kind,
            subset_size=len(feeds),
            advanced_accuracy_restorer_parameters=restorer,
        )
    else:
        quantized = nncf.quantize(model, items, model_type=kind, subset_size=len(feeds))
    openvino.save_model(quantized, result, compress_to_fp16=False)


if __name__ == "__main__":
    main()
