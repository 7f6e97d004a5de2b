"""Trains pipelines and converts them: `python -m models.tabular.train FOLDER NAME...`.

Each gets a folder with model.onnx, inputs.npz, the library's own answers in expected.npz, and the estimator.
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxmltools
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx.common.data_types import guess_data_type
from sklearn.base import is_classifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.svm import LinearSVC

from models.tabular.data import TEST_ROWS, Array, Data
from models.tabular.pipelines import PIPELINES, Pipeline


def library_of(estimator: Any) -> str:
    return str(type(estimator).__module__).partition(".")[0]


def convert(estimator: Any, pipeline: Pipeline, data: Data, path: Path) -> None:
    library = library_of(estimator)
    if library == "catboost":
        estimator.save_model(str(path), format="onnx")
        return
    matrix = [("x", FloatTensorType([None, *data.table().shape[1:]]))]
    if library == "lightgbm":
        model = onnxmltools.convert_lightgbm(estimator, initial_types=matrix, zipmap=pipeline.zipmap)
    elif library == "xgboost":
        model = onnxmltools.convert_xgboost(estimator, initial_types=matrix)
    else:
        types = [(name, guess_data_type(array[:1])[0][1]) for name, array in data.inputs.items()]
        for _, tensor_type in types:
            tensor_type.shape = [None, *tensor_type.shape[1:]]
        last = estimator[-1] if hasattr(estimator, "steps") else estimator
        has_zipmap = is_classifier(last) and not isinstance(last, LinearSVC)
        options: dict[Any, Any] = {id(last): {"zipmap": pipeline.zipmap} if has_zipmap else {}}
        # ONNX Runtime's default is a locale that many machines lack.
        options |= {kind: {"locale": "C.UTF-8"} for kind in (CountVectorizer, TfidfVectorizer)}
        model = skl2onnx.convert_sklearn(estimator, initial_types=types, options=options)
    onnx.save(model, path)


def answers_of(estimator: Any, table: Array) -> list[Array]:
    """In the order of the model's outputs."""
    predicted = np.asarray(estimator.predict(table))
    if not hasattr(estimator, "classes_") or len(estimator.classes_) == 0:
        return [predicted.reshape(len(table), -1)]
    labels = predicted.ravel().astype(str) if predicted.dtype == object else predicted.ravel()
    return [labels, estimator.predict_proba(table)] if hasattr(estimator, "predict_proba") else [labels]


def train(pipeline: Pipeline, folder: Path) -> None:
    data = pipeline.data()
    training, test = data.rows(slice(pipeline.rows)), data.rows(slice(-TEST_ROWS, None))
    np.random.seed(0)  # scikit-learn draws from it. The other libraries have fixed seeds.
    estimator = pipeline.estimator().fit(training.table(), training.target, **pipeline.fit_options)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "inputs.npz", *test.inputs.values())
    np.savez(folder / "expected.npz", *answers_of(estimator, test.table()))
    (folder / "estimator.pickle").write_bytes(pickle.dumps(estimator))
    convert(estimator, pipeline, test, folder / "partial.onnx")
    (folder / "partial.onnx").replace(folder / "model.onnx")


def main() -> None:
    warnings.simplefilter("ignore")  # The libraries remark on convergence, and on each other's old names.
    folder, *names = sys.argv[1:]
    for name in names:
        train(PIPELINES[name], Path(folder) / name)


if __name__ == "__main__":
    main()
