"""Runs Kernel's peers with default settings, and prints their times and predictions as JSON.

Usage: nonlinear.py REQUEST, a JSON object with the fields of Request. The files are those of scikit.py.
Each model is fitted on the rows outside each of three interleaved folds, or on all rows if there is a
test set. The output maps each model's name to a modelResult of ../kernel.go.
"""

import json
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from scikit import load_matrix
from timing import measure_min_seconds

LINEAR_MODEL = "Logistic regression"  # a reference for the metrics; not timed
MODELS: dict[str, Callable[[], Any]] = {
    "Random forest": lambda: RandomForestClassifier(n_jobs=2, random_state=0),
    "Gradient boosting": lambda: HistGradientBoostingClassifier(random_state=0),
    "LightGBM": lambda: LGBMClassifier(n_jobs=2, verbose=-1),
    "SVC": lambda: make_pipeline(StandardScaler(), SVC()),
    LINEAR_MODEL: lambda: make_pipeline(StandardScaler(), LogisticRegression()),
}
# A random forest that takes longer than this to fit with n_jobs=2 is slower still with n_jobs=1.
MAX_SERIAL_FOREST_SECONDS = 0.3


@dataclass
class Request:
    models: list[str]
    path_prefix: str
    row_count: int
    column_count: int
    class_count: int
    min_fit_seconds: float
    min_predict_seconds: float
    warm_up_row_count: int


class Split(NamedTuple):
    train_x: Any
    train_y: Any
    test_x: Any


def load_splits(request: Request) -> list[Split]:
    x = load_matrix(request.path_prefix, request.row_count, request.column_count, "dense")
    y = np.fromfile(request.path_prefix + ".y", np.int32)
    test_prefix = request.path_prefix + ".test"
    if os.path.exists(test_prefix + ".y"):
        test_row_count = len(np.fromfile(test_prefix + ".y", np.int32))
        return [Split(x, y, load_matrix(test_prefix, test_row_count, request.column_count, "dense"))]
    masks = [np.arange(request.row_count) % 3 == fold for fold in range(3)]
    return [Split(x[~mask], y[~mask], x[mask]) for mask in masks]


def time_calls(model: Any, split: Split, request: Request) -> dict[str, float]:
    """Fits model, and returns the time in seconds of each call that it supports."""
    calls = {
        "Fit": (partial(model.fit, split.train_x, split.train_y), request.min_fit_seconds),
        "Predict": (partial(model.predict, split.test_x), request.min_predict_seconds),
    }
    if hasattr(model, "predict_proba"):
        calls["Probabilities"] = (partial(model.predict_proba, split.test_x), request.min_predict_seconds)

    def time_call(call: str) -> float:
        run, min_total_seconds = calls[call]
        return measure_min_seconds(run, min_total_seconds, min_rounds=1)[0]

    seconds = {call: time_call(call) for call in calls}
    if isinstance(model, RandomForestClassifier):  # n_jobs=2 adds 10 ms to a small call
        model.set_params(n_jobs=1)
        for call in calls:
            if call != "Fit" or seconds[call] < MAX_SERIAL_FOREST_SECONDS:
                seconds[call] = min(seconds[call], time_call(call))
    return seconds


def measure_model(name: str, splits: list[Split], request: Request) -> dict[str, Any]:
    """Returns the mean times over splits, and the concatenated predictions."""
    warm_up_x = splits[0].train_x[: request.warm_up_row_count]
    MODELS[name]().fit(warm_up_x, np.arange(len(warm_up_x)) % 2).predict(warm_up_x)
    mean_seconds: dict[str, float] = {}
    classes: list[int] = []
    probabilities: list[list[float]] = []
    for split in splits:
        model = MODELS[name]()
        if name == LINEAR_MODEL:
            model.fit(split.train_x, split.train_y)
        else:
            for call, seconds in time_calls(model, split, request).items():
                mean_seconds[call] = mean_seconds.get(call, 0) + seconds / len(splits)
        classes += model.predict(split.test_x).tolist()
        if hasattr(model, "predict_proba"):
            # A class that is absent from train_y has probability 0.
            split_probabilities = np.zeros((len(split.test_x), request.class_count))
            split_probabilities[:, model.classes_] = model.predict_proba(split.test_x)
            probabilities += split_probabilities.tolist()
    return {"Seconds": mean_seconds, "Predictions": {"Classes": classes, "Probabilities": probabilities}}


def main() -> None:
    warnings.simplefilter("ignore")
    request = Request(**json.loads(sys.argv[1]))
    splits = load_splits(request)
    print(json.dumps({name: measure_model(name, splits, request) for name in request.models}))


if __name__ == "__main__":
    main()
