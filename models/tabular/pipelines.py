"""The pipelines of the suite. Only the tabular environment can import this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from models.tabular.data import TRAINING_ROWS, Data, coded_categories, documents, numbers, records


@dataclass(frozen=True)
class Pipeline:
    estimator: Callable[[], Any]
    data: Callable[[], Data]
    # Whether the probabilities are the converters' default, a list of dicts, and not a matrix.
    zipmap: bool = False
    rows: int = TRAINING_ROWS
    fit_options: dict[str, Any] = field(default_factory=dict)


def _catboost(kind: str, **options: Any) -> Any:
    import catboost  # It is large, so only the full suite installs it.

    return getattr(catboost, kind)(thread_count=1, verbose=False, allow_writing_files=False, **options)


def _by_column(encoder: Any, model: Any) -> Any:
    numeric = make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    columns = make_column_transformer((numeric, list(range(8))), (encoder, [8, 9, 10]), sparse_threshold=0)
    return make_pipeline(columns, model)


def _classes(count: int, data: Callable[..., Data] = numbers, **options: Any) -> Callable[[], Data]:
    return lambda: data(**options).classes(count)


_with_holes = partial(numbers, missing=0.1)
_logistic = partial(linear_model.LogisticRegression, max_iter=300)
# Their threads spin, which takes a hundred times as long on a busy machine.
_lightgbm = {"n_jobs": 1, "verbose": -1}

PIPELINES = {
    "random_forest": Pipeline(lambda: ensemble.RandomForestClassifier(100, max_depth=12), _classes(2)),
    "random_forest_deep": Pipeline(lambda: ensemble.RandomForestRegressor(100, max_features=0.2), numbers),
    "extra_trees": Pipeline(lambda: ensemble.ExtraTreesClassifier(50), _classes(5)),
    "gradient_boosting": Pipeline(
        lambda: ensemble.GradientBoostingClassifier(max_features="sqrt"), _classes(3), rows=2000
    ),
    "histogram_boosting": Pipeline(ensemble.HistGradientBoostingRegressor, _with_holes),
    "lightgbm": Pipeline(lambda: LGBMClassifier(n_estimators=300, **_lightgbm), _classes(2, _with_holes)),
    "lightgbm_categories": Pipeline(
        lambda: LGBMRegressor(n_estimators=100, **_lightgbm),
        coded_categories,
        fit_options={"categorical_feature": [0, 1, 2]},
    ),
    "lightgbm_classes": Pipeline(lambda: LGBMClassifier(n_estimators=40, **_lightgbm), _classes(4)),
    "xgboost": Pipeline(lambda: XGBRegressor(n_estimators=300, n_jobs=1), _with_holes),
    "xgboost_binary": Pipeline(lambda: XGBClassifier(n_estimators=100, n_jobs=1, max_depth=4), _classes(2)),
    "xgboost_classes": Pipeline(lambda: XGBClassifier(n_estimators=40, n_jobs=1), _classes(3, _with_holes)),
    "catboost": Pipeline(lambda: _catboost("CatBoostRegressor", iterations=300), numbers),
    "catboost_classes": Pipeline(
        lambda: _catboost("CatBoostClassifier", iterations=100), _classes(3, _with_holes), zipmap=True
    ),
    "catboost_binary": Pipeline(
        lambda: _catboost("CatBoostClassifier", iterations=100), _classes(2), zipmap=True
    ),
    "decision_tree": Pipeline(DecisionTreeClassifier, _classes(3, dtype=np.int64)),
    "extra_trees_targets": Pipeline(
        lambda: ensemble.ExtraTreesRegressor(20, max_depth=10), lambda: numbers().targets(3)
    ),
    "logistic": Pipeline(
        lambda: make_pipeline(preprocessing.StandardScaler(), _logistic()), _classes(2), zipmap=True
    ),
    "logistic_classes": Pipeline(
        lambda: make_pipeline(SimpleImputer(), SelectKBest(k=12), preprocessing.Normalizer(), _logistic()),
        _classes(6, _with_holes),
    ),
    "ridge": Pipeline(
        lambda: make_pipeline(preprocessing.RobustScaler(), PCA(10), linear_model.Ridge()),
        lambda: numbers().targets(3),
    ),
    "linear_svm": Pipeline(lambda: make_pipeline(preprocessing.Binarizer(), svm.LinearSVC()), _classes(3)),
    "svm": Pipeline(lambda: svm.SVC(probability=True), _classes(3), rows=600),
    "svm_polynomial": Pipeline(lambda: svm.SVC(kernel="poly"), _classes(2), rows=600),
    "svm_regression": Pipeline(
        lambda: make_pipeline(preprocessing.MaxAbsScaler(), svm.SVR()), numbers, rows=600
    ),
    "perceptron": Pipeline(lambda: MLPClassifier((64,), max_iter=20), _classes(3)),
    "records_logistic": Pipeline(
        lambda: _by_column(preprocessing.OneHotEncoder(handle_unknown="ignore"), _logistic()),
        lambda: records().named_classes("stays", "leaves"),
        zipmap=True,
    ),
    "records_forest": Pipeline(
        lambda: _by_column(preprocessing.OrdinalEncoder(), ensemble.RandomForestClassifier(30, max_depth=10)),
        lambda: records().named_classes("low", "middle", "high"),
    ),
    "text_logistic": Pipeline(lambda: make_pipeline(TfidfVectorizer(), _logistic()), _classes(2, documents)),
    "text_forest": Pipeline(
        lambda: make_pipeline(TfidfVectorizer(), ensemble.RandomForestClassifier(30)),
        _classes(2, documents),
        rows=2000,
    ),
    "text_bayes": Pipeline(
        lambda: make_pipeline(
            CountVectorizer(ngram_range=(1, 2), max_features=3000), TfidfTransformer(), MultinomialNB()
        ),
        lambda: documents().named_classes("sad", "calm", "glad"),
        zipmap=True,
    ),
}
