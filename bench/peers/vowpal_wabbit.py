"""Times one job in Vowpal Wabbit and prints the result as JSON.

The arguments and the files are those of scikit.py. Each job reads its
rows from a cache file, so parsing text is not timed.
"""

import json
import os
import sys
from collections.abc import Iterator

import numpy as np
from vowpalwabbit import Workspace

from timing import measure_min_seconds


def run_workspace(arguments: str) -> None:
    Workspace(arguments + " --quiet").finish()


def format_features(path_prefix: str, row_count: int, layout: str) -> Iterator[str]:
    """Yields each row's features in Vowpal Wabbit's text format."""
    if layout == "sparse":
        cols = np.fromfile(path_prefix + ".cols", np.int32)
        row_offsets = np.fromfile(path_prefix + ".offsets", np.int32)
        for i in range(row_count):
            yield " ".join(map(str, cols[row_offsets[i] : row_offsets[i + 1]].tolist()))
        return
    x = np.fromfile(path_prefix + ".x").reshape(row_count, -1)
    template = " ".join(f"{j}:%.9g" for j in range(x.shape[1]))  # 9 digits identify a float32
    for row in x:
        yield template % tuple(row.tolist())


def build_cache(path_prefix: str, layout: str, model_options: str) -> str:
    """Converts the rows to a cache file if there is none, and returns the options to read it."""
    options = f"-d {path_prefix}.txt --cache_file {path_prefix}.cache"
    if not os.path.exists(path_prefix + ".cache"):
        y = np.fromfile(path_prefix + ".y", np.int32)
        with open(path_prefix + ".txt", "w") as text:
            for label, features in zip(y, format_features(path_prefix, len(y), layout), strict=True):
                # A test label that is absent from the training set is -1, which is not a valid class.
                print(max(label, 0) + 1, "|", features, file=text)
        run_workspace(f"{options} {model_options} -t")
    return options


def main() -> None:
    job, path_prefix = sys.argv[1:3]
    class_count, passes, layout = sys.argv[5:8]
    # Dense rows have no collisions with the default of 18 bits, and a larger table is slower to initialize.
    hash_bits = 24 if layout == "sparse" else 18
    model_options = f"--oaa {class_count} -b {hash_bits}"
    input_options = build_cache(path_prefix, layout, model_options)
    model_path = path_prefix + ".model"
    train_options = f"{input_options} {model_options} --loss_function hinge --passes {passes} --holdout_off"
    if job == "online-drift":  # each row's prediction before it is learned
        run_workspace(f"{train_options} -p {path_prefix}.predictions")
        print(json.dumps({"Values": (np.loadtxt(path_prefix + ".predictions") - 1).tolist()}))
        return
    if not os.path.exists(model_path):
        run_workspace(f"{train_options} -f {model_path}")
    values = []
    if job == "online-learn":
        seconds = measure_min_seconds(lambda: run_workspace(train_options))[0]
        test_options = build_cache(path_prefix + ".test", layout, model_options)
        run_workspace(f"{test_options} -t -i {model_path} -p {path_prefix}.predictions")
        predictions = np.loadtxt(path_prefix + ".predictions") - 1
        values = [np.mean(predictions == np.fromfile(path_prefix + ".test.y", np.int32))]
    elif job == "online-save":
        loaded = Workspace(f"-i {model_path} --quiet")
        seconds = measure_min_seconds(lambda: loaded.save(model_path + ".copy"))[0]
    else:
        seconds = measure_min_seconds(lambda: run_workspace(f"-t -i {model_path}"))[0]
        if job == "online-predict":
            total_seconds = measure_min_seconds(lambda: run_workspace(f"{input_options} -t -i {model_path}"))[
                0
            ]
            seconds = total_seconds - seconds  # excludes loading the model
    print(json.dumps({"Seconds": seconds, "Values": values}))


if __name__ == "__main__":
    main()
