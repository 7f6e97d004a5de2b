"""Other compilers of trees. They start from the library's own model, and their code is kept beside it."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lleaves
import numpy as np
import tl2cgen
import treelite

from models.common import progress, written_whole
from models.tabular.check import LIBRARY_TOLERANCE, difference
from models.tabular.data import Array
from models.tabular.train import library_of

# Takes a batch, and gives a call that predicts it. Converting the batch is not part of that call.
Predictor = Callable[[Array], Callable[[], Any]]


def _tl2cgen(estimator: Any, folder: Path) -> Predictor:
    library = folder / "tl2cgen.so"
    if not library.exists():
        progress("  compiling with tl2cgen")
        if library_of(estimator) == "lightgbm":
            model = treelite.frontend.from_lightgbm(estimator.booster_)
        elif library_of(estimator) == "xgboost":
            model = treelite.frontend.from_xgboost(estimator.get_booster())
        else:
            model = treelite.sklearn.import_model(estimator)
        with written_whole(library) as path:
            options = {"parallel_comp": 8, "quantize": 1}
            tl2cgen.export_lib(model, "gcc", path, options, nthread=1, options=["-march=native"])
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda batch: partial(predictor.predict, tl2cgen.DMatrix(batch.astype(predictor.threshold_type)))


def _lleaves(estimator: Any, folder: Path) -> Predictor:
    estimator.booster_.save_model(folder / "lightgbm.txt")
    model = lleaves.Model(str(folder / "lightgbm.txt"))
    model.compile(cache=str(folder / "lleaves.o"))
    return lambda batch: partial(model.predict, batch.astype(np.float64), n_jobs=1)


def tree_compilers(folder: Path, rows: Array) -> dict[str, Predictor]:
    """Each is checked on the rows, for which the library's answers are in the folder."""
    estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    predictors = {"tl2cgen": _tl2cgen(estimator, folder)}
    if library_of(estimator) == "lightgbm":
        predictors["lleaves"] = _lleaves(estimator, folder)
    *_, expected = np.load(folder / "expected.npz").values()
    for name, predictor in predictors.items():
        last_column = predictor(rows)().reshape(len(rows), -1)[:, -1]
        difference(expected[:, -1], last_column, LIBRARY_TOLERANCE, name)
    return predictors
