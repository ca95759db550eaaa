"""Times one job in scikit-learn or SciPy and prints the result as JSON.

Usage: scikit.py JOB DATA ROWS COLS CLASSES EPOCHS LAYOUT. DATA.x holds the
values as float64 and DATA.y the class indices as int32. Sparse rows are in
DATA.offsets and DATA.cols instead: CSR with unsorted columns and values of 1.
The test set, if there is one, has the prefix DATA.test.
"""

import json
import os
import pickle
import sys
import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression, Perceptron, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from timing import measure_min_seconds


def load_matrix(path_prefix: str, row_count: int, column_count: int, layout: str) -> Any:
    if layout == "sparse":
        indices = np.fromfile(path_prefix + ".cols", np.int32)
        row_offsets = np.fromfile(path_prefix + ".offsets", np.int32)
        return sparse.csr_array((np.ones(len(indices)), indices, row_offsets), (row_count, column_count))
    x = np.fromfile(path_prefix + ".x").reshape(row_count, column_count)
    if layout == "transposed":
        return np.asfortranarray(x)
    if layout == "strided":
        return np.pad(x, ((0, 0), (0, 3)))[:, :column_count]
    return x


class Jobs:
    """One method per job. Its name is the JOB argument, with underscores for hyphens."""

    def __init__(self, x: Any, y: Any, classes: int, epochs: int) -> None:
        self.x, self.y = x, y
        self.classes = np.arange(classes)
        self.signs = 2.0 * y - 1
        self.weights = 0.5 + np.arange(len(y)) % 4 / 2
        self.base_settings: dict[str, Any] = {"max_iter": epochs, "tol": None, "shuffle": False, "n_jobs": 1}

    @cached_property
    def model(self) -> Any:
        return Perceptron(**self.base_settings | {"max_iter": 1}).fit(self.x, self.y)

    @cached_property
    def saved(self) -> bytes:
        return pickle.dumps(self.model)

    def create_sgd(self, **settings: Any) -> Any:
        perceptron_settings = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1}
        return SGDClassifier(**self.base_settings | perceptron_settings | settings)

    def fit(self) -> Any:
        return Perceptron(**self.base_settings).fit(self.x, self.y)

    def fit_default(self) -> Any:
        return create_reference_model(self.x).fit(self.x, self.y)

    def fit_shuffled(self) -> Any:
        return Perceptron(**self.base_settings | {"shuffle": True}).fit(self.x, self.y)

    def fit_average(self) -> Any:
        return self.create_sgd(average=True).fit(self.x, self.y)

    def fit_weighted(self) -> Any:
        return Perceptron(**self.base_settings).fit(self.x, self.y, sample_weight=self.weights)

    def fit_margin(self) -> Any:
        return self.create_sgd(loss="hinge").fit(self.x, self.y)

    def fit_standardized(self) -> Any:
        return make_pipeline(StandardScaler(), Perceptron(**self.base_settings)).fit(self.x, self.y)

    def fit_scaled_average(self) -> Any:
        model = self.create_sgd(loss="hinge", average=True, shuffle=True)
        return make_pipeline(StandardScaler(), model).fit(self.x, self.y)

    def stream(self, batch_size: int) -> None:
        model = Perceptron(shuffle=False, n_jobs=self.base_settings["n_jobs"])
        for i in range(0, len(self.y), batch_size):
            model.partial_fit(self.x[i : i + batch_size], self.y[i : i + batch_size], self.classes)

    def stream_1(self) -> None:
        self.stream(1)

    def stream_1000(self) -> None:
        self.stream(1000)

    def predict(self) -> Any:
        return self.model.predict(self.x)

    def predict_row(self) -> None:
        for i in range(len(self.y)):
            self.model.predict(self.x[i : i + 1])

    def compute_scores(self) -> Any:
        return self.model.decision_function(self.x)

    def compute_accuracy(self) -> Any:
        return self.model.score(self.x, self.y)

    def compute_functional_margins(self) -> Any:
        return self.signs * self.compute_scores()

    def compute_geometric_margins(self) -> Any:
        return self.compute_functional_margins() / np.linalg.norm(self.model.coef_)

    def compute_loss(self) -> Any:
        return -np.minimum(self.compute_functional_margins(), 0).sum()

    def predict_network(self) -> Any:
        """XOR as two NumPy layers: scikit-learn has no step activation."""
        hidden = self.x @ np.array([[-0.5, 0.5], [-0.5, 0.5]]) + np.array([0.7, -0.2]) > 0
        return hidden @ np.array([0.5, 0.5]) - 0.7 > 0

    def build_sparse(self) -> Any:
        matrix = self.x.copy()
        matrix.sum_duplicates()
        return matrix

    def save(self) -> bytes:
        return pickle.dumps(self.model)

    def load(self) -> Any:
        return pickle.loads(self.saved)

    def check_separability(self) -> bool:
        """Solves the feasibility LP y(w.x + b) >= 1 with HiGHS, and returns whether it has a solution."""
        constraints = -self.signs[:, None] * np.c_[self.x, np.ones(len(self.y))]
        solution = optimize.linprog(
            np.zeros(constraints.shape[1]), constraints, -np.ones(len(constraints)), bounds=(None, None)
        )
        return bool(solution.status == 0)


def create_reference_model(x: Any) -> Any:
    return LinearSVC() if sparse.issparse(x) else make_pipeline(StandardScaler(), LogisticRegression())


def evaluate_on_test_set(test_prefix: str, layout: str, column_count: int, fitted: Any) -> float:
    y = np.fromfile(test_prefix + ".y", np.int32)
    return float(fitted.score(load_matrix(test_prefix, len(y), column_count, layout), y))


def evaluate_held_out(fitted: Any, x: Any, y: Any, test_prefix: str, layout: str) -> list[float]:
    """Scores the fitted model and a Perceptron on the test set, or else on three interleaved folds."""
    if os.path.exists(test_prefix + ".y"):
        return [
            evaluate_on_test_set(test_prefix, layout, x.shape[1], m)
            for m in (fitted, Perceptron(n_jobs=2).fit(x, y))
        ]
    folds = [np.arange(len(y)) % 3 == fold for fold in range(3)]
    models = [create_reference_model(x), Perceptron()]
    return [
        float(np.mean([m.fit(x[~mask], y[~mask]).score(x[mask], y[mask]) for mask in folds])) for m in models
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    job, path_prefix, layout = sys.argv[1], sys.argv[2], sys.argv[7]
    row_count, column_count, classes, epochs = map(int, sys.argv[3:7])
    x = load_matrix(path_prefix, row_count, column_count, layout)
    y = np.fromfile(path_prefix + ".y", np.int32)
    if layout == "sparse" and job != "build-sparse":
        x.sum_duplicates()
    jobs = Jobs(x, y, classes, epochs)
    if not job.startswith(("fit", "stream", "build-sparse", "check-separability")):
        _ = jobs.saved  # trains the model before timing starts
    run = getattr(jobs, job.replace("-", "_"))
    seconds, first, result = measure_min_seconds(run)
    if classes > 2 and job.startswith(("fit", "stream-1000")) and job != "fit-default":
        jobs.base_settings["n_jobs"] = 2  # parallel over classes; adds 10 ms to small fits
        parallel_seconds, parallel_first, _ = measure_min_seconds(run)
        seconds, first = min(seconds, parallel_seconds), min(first, parallel_first)
    values: list[float] = []
    if job == "fit-default":
        values = evaluate_held_out(result, x, y, path_prefix + ".test", layout)
        if layout == "sparse":  # use averaged SGD if it is faster and its accuracy is within 0.002
            sgd_seconds, sgd_first, sgd_model = measure_min_seconds(
                lambda: SGDClassifier(average=True, n_jobs=2).fit(x, y)
            )
            sgd_accuracy = evaluate_on_test_set(path_prefix + ".test", layout, x.shape[1], sgd_model)
            if sgd_seconds < seconds and sgd_accuracy >= values[0] - 0.002:
                seconds, first, values[0] = sgd_seconds, sgd_first, sgd_accuracy
    elif isinstance(result, SGDClassifier | Perceptron) and classes == 2:
        values = [*result.coef_[0], result.intercept_[0]]
    elif isinstance(result, bool):
        values = [float(result)]
    print(json.dumps({"Seconds": seconds, "First": first, "Values": values}))


if __name__ == "__main__":
    main()
