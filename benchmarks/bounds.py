"""`bounds` on the Hérault sheets: its ranges, its memory at ten times the pixels, and its solver against liblinear.

python benchmarks/bounds.py ranges|memory|solver DATA MODEL
"""

import json
import sys
import time

import numpy as np
from measuring import measure, processor, row, terratutor

SOLVER_PIXELS = 100_000


def run(data, *options):
    cost = measure(terratutor("bounds", data, "--json", *options))
    return cost, json.JSONDecoder().raw_decode(cost.output[cost.output.index("{") :])[0]


def ranges(data, model):
    row("Features", "Metric", "Low", "Plain", "High", "One-shot low", "One-shot high", "Times as wide", "s", "Peak MB")
    for features in (model, "autoencoder", "imagenet", "bands"):
        cost, result = run(data, "--features", features)
        for metric in ("accuracy", "miou"):
            found, paper = result["features"][0][metric], result["features"][0]["one_shot"][metric]
            ends = (f"{value:.3f}" for value in (*found.values(), paper["low"], paper["high"]))
            wider = (found["high"] - found["low"]) / (paper["high"] - paper["low"])
            row(features, metric, *ends, f"{wider:.1f}", round(cost.seconds), round(cost.megabytes))


def memory(data, model):
    row("Training pixels", "Test pixels", "Accuracy", "s", "Peak MB")
    for pixels in (1_000_000, 10_000_000):
        cost, result = run(data, "--features", model, "--pixels", pixels, "--rounds", 1)
        plain = f"{result['features'][0]['accuracy']['plain']:.4f}"
        row(result["train_pixels"], result["test_pixels"], plain, round(cost.seconds), round(cost.megabytes))


def solver(data, model):
    """The paper's four fits by both solvers, on the same features. liblinear keeps its own default tolerance."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import LinearSVC

    from terratutor.scoring.linear import LOSSES, Solver
    from terratutor.scoring.poisoning import Poisoning
    from terratutor.workflows.bounds import draw, extract
    from terratutor.workflows.extractors import Extractors, identify
    from terratutor.workflows.recipe import read_for_training

    cache, found = read_for_training(data)
    train, test = (draw(cache, found, split, SOLVER_PIXELS, 0) for split in ("train", "test"))
    extractor = Extractors(cache, found, ("train", "test"), None, 0, "cpu").prepare(identify(model))()
    problem, penalty = extract(extractor, train.doubting(0.04), test, model), 1e-4
    sure, doubtful, tested = (
        [np.concatenate(part) for part in zip(*((x[:, :-1].astype(float), y) for x, y in rows.blocks()), strict=True)]
        for rows in (problem.sure, problem.doubtful, problem.test)
    )
    values = np.concatenate([sure[0], doubtful[0]])
    row("Classifier", "Solver", "Work", "s", "Low", "Plain", "High")
    for loss in LOSSES:

        def fitted(x, y, loss=loss):
            options = {"C": 1 / (penalty * len(y)), "dual": False}
            peer = LinearSVC(**options) if loss == "svm" else LogisticRegression(solver="liblinear", **options)
            return (peer if loss == "svm" else OneVsRestClassifier(peer)).fit(x, y)

        start = time.perf_counter()
        poisoning = Poisoning(problem, Solver(problem.classes(), LOSSES[loss], penalty, 1e-6))
        poisoning.one_shot()
        for work, rounds in (("one shot", 0), ("and the search", 8)):
            poisoning.search(rounds, lambda done: None)
            ends = (f"{value:.4f}" for _, value in poisoning.ranges().accuracy)
            row(loss, "terratutor", work, f"{time.perf_counter() - start:.1f}", *ends)

        start = time.perf_counter()
        best = fitted(*tested)
        margins = best.decision_function(doubtful[0])
        labellings = (best.classes_[margins.argmin(1)], doubtful[1], best.classes_[margins.argmax(1)])
        ends = [f"{fitted(values, np.r_[sure[1], labels]).score(*tested):.4f}" for labels in labellings]
        row(loss, "liblinear", "one shot", f"{time.perf_counter() - start:.1f}", *ends)


if __name__ == "__main__":
    print(processor())
    {"ranges": ranges, "memory": memory, "solver": solver}[sys.argv[1]](*sys.argv[2:])
