"""What cleaning is worth: each rule against no cleaning and against accurate labels, at equal effort.

python benchmarks/cleaning.py DATA_FOLDER OUTPUT oscd|herault --minutes 10 --seeds 0 1 2

Finished runs in OUTPUT are kept. The ranking of wrong parcels is compared with cleanlab's, so install that.
"""

import argparse
import json
import statistics
from pathlib import Path
from unittest import mock

import numpy as np

import terratutor
from terratutor.cleaning import suspects
from terratutor.data.assembly import open_dataset
from terratutor.data.cache import Cache
from terratutor.data.legend import UNKNOWN
from terratutor.data.vector_labels import VectorLabels
from terratutor.geo.vector import Selection
from terratutor.model.file import open_model
from terratutor.networks.catalogue import load_network
from terratutor.scoring.threshold import Odds
from terratutor.training.inference import Classifier

ARMS = {
    "accurate": ("dataset.yaml", None),
    "none": ("parcels.yaml", "none"),
    "sharpen": ("parcels.yaml", "sharpen"),
    "accurate, cleaned": ("dataset.yaml", "sharpen"),
    **{f"rule {rule}": ("parcels.yaml", rule) for rule in "123"},
    "rule 3, diffused": ("parcels.yaml", "3"),
}


def best_f1(model, data):
    """At the threshold that suits the test labels best, which no user could know."""
    cache, odds, network = Cache(open_dataset(data)), Odds(), load_network(open_model(model))
    for chunk in cache.dataset.splits["test"].chunks:
        labels = cache.get(chunk).labels
        odds.add(
            Classifier(cache, None).predict([network], chunk).log_odds()[labels != UNKNOWN],
            labels[labels != UNKNOWN] == 1,
        )
    return float(odds.f1().max())


def ranking(parcels, evidence, chances):
    """Ours, and cleanlab's best: of its three scores, on each network's mean probabilities and on their product."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.metrics import average_precision_score

    given, true = (VectorLabels.open([Selection(str(parcels), f)], needs_crs=True) for f in ("code", "true_majority"))
    wrong = (np.array(given.words)[given.word_of] != np.array(true.words)[true.word_of])[evidence.numbers]

    def figures(doubt):
        missed = wrong.sum() - wrong[np.argsort(-doubt)[: len(wrong) // 10]].sum()
        return float(average_precision_score(wrong, doubt)), int(missed)

    means = [*np.moveaxis(evidence.sums[:, :-1].astype(float) + 1e-9, 1, 0)]
    theirs = [
        figures(-get_label_quality_scores(evidence.labels.astype(int), p / p.sum(1, keepdims=True), method=method))
        for p in (*means, np.prod(means, axis=0))
        for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    ]
    ours = figures(chances)
    return {
        "ap": ours[0],
        "missed": ours[1],
        "cleanlab ap": max(theirs)[0],
        "cleanlab missed": min(m for _, m in theirs),
    }


def run(folder, output, arm, seed, options):
    (name, rule), ranked = ARMS[arm], []
    settings = {"int8": False} | ({"steps": options.steps} if options.steps else {})
    settings |= {"clean.diffusion": 100} if "diffused" in arm else {}
    common = {
        "seed": seed,
        "minutes": None if options.steps else options.minutes,
        "settings": settings,
        "overwrite": True,
    }
    suspicion = suspects.suspicion

    def noted(evidence, fitted):
        ranked.extend((evidence, (found := suspicion(evidence, fitted))[0]))
        return found

    with mock.patch.object(suspects, "suspicion", noted):
        if rule:
            result = terratutor.clean(folder / name, output, rule=rule, **common)
        else:
            result = terratutor.train(folder / name, output, method="supervised", **common)
    if options.data == "oscd":
        return {"f1": result.scores.f1, "best f1": best_f1(result.model, folder / name)}
    return {"miou": result.scores.miou} | (ranking(folder / "train/parcels.gpkg", *ranked) if arm == "sharpen" else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("data", choices=("oscd", "herault"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--steps", type=int, help="in place of --minutes")
    parser.add_argument("--seeds", type=int, nargs="+", default=(0, 1, 2))
    parser.add_argument("--arms", nargs="+", choices=ARMS)
    options = parser.parse_args()
    results = {arm: [] for arm in options.arms or list(ARMS)[: None if options.data == "oscd" else 4]}
    for seed in options.seeds:
        for arm, rows in results.items():
            output = options.output / f"{options.data} {arm} {seed}"
            if not (record := output / "figures.json").exists():
                record.write_text(json.dumps(run(options.root / options.data, output, arm, seed, options)))
            rows.append(json.loads(record.read_text()))
            print(arm, seed, rows[-1], flush=True)
    means = {arm: {key: statistics.fmean(row[key] for row in rows) for key in rows[0]} for arm, rows in results.items()}
    for arm, figures in means.items():
        cells = []
        for key, value in figures.items():
            low, high = (means.get(end, {}).get(key) for end in ("none", "accurate"))
            cells.append(
                f"{key} {value:.3f}" + (f" ({(value - low) / (high - low):.0%} of the gap)" if low and high else "")
            )
        print(f"{arm}: {', '.join(cells)}")


if __name__ == "__main__":
    main()
