"""What scores come to, in sentences and tables that the terminal, notebooks and reports share."""

from terratutor.scoring.confusion import Scores
from terratutor.scoring.estimates import Areas, Estimates
from terratutor.scoring.ranges import METRICS, Bounds
from terratutor.view import Table, View, share

TITLES = {"miou": "mIoU", "f1": "F1", "precision": "precision", "recall": "recall", "accuracy": "accuracy"}


def span(found: Estimates, name: str, form: str = ".3f") -> str:
    """A score's interval; empty where it has none."""
    return " to ".join(format(end, form) for end in found.intervals.get(name, ()))


def stated(found: Estimates, name: str, form: str = ".3f") -> str:
    """A score, with its interval in brackets."""
    value, interval = getattr(found, name), span(found, name, form)
    return "n/a" if value is None else format(value, form) + (f" ({interval})" if interval else "")


def leading(scores: Scores) -> dict[str, str]:
    """The headline's scores, with their titles. Where one class is scored, as change is, F1 comes first."""
    if sum(item.scored for item in scores.classes) == 1:
        return {"f1": "F1", "miou": "IoU"} | {name: name for name in ("precision", "recall", "accuracy")}
    return {name: title for name, title in TITLES.items() if name != "f1"}


def basis(scores: Scores) -> list[str]:
    if scores.areas and scores.areas.probability_sample:
        return ["Scores are weighted by the area of each stratum, and their 95 % intervals follow from the sample."]
    if not scores.intervals:
        return []
    return [f"Intervals are 95 %, from {scores.blocks} blocks of ground, {scores.block_side:,} px on a side."]


def on_comparison(scores: Scores) -> list[str]:
    if not (comparison := scores.comparison):
        return []
    name, title = next(iter(leading(scores).items()))
    low, high = comparison.difference.intervals.get(name, (-1, 1))
    verdict = (
        "This one is better" if low > 0 else "The other is better" if high < 0 else "Neither is shown to be better"
    )
    found = [
        f"{verdict}: against {comparison.against}, {title} differs by {stated(comparison.difference, name, '+.3f')} "
        f"and accuracy by {stated(comparison.difference, 'accuracy', '+.3f')}."
    ]
    if scores.doubt and abs(comparison.difference.accuracy or 0) <= 2 * scores.doubt.error_rate:
        found.append("Errors in the reference at the stated rate could explain the whole difference in accuracy.")
    return found


def on_doubt(scores: Scores) -> list[str]:
    if not (doubt := scores.doubt):
        return []
    low, high = doubt.accuracy
    rate = f"{100 * doubt.error_rate:.3g} %"
    return [f"If {rate} of the reference is wrong, the true accuracy there lies between {low:.3f} and {high:.3f}."]


def on_boundaries(scores: Scores) -> list[str]:
    if not (found := scores.boundaries):
        return []
    name, title = next(iter(leading(scores).items()))
    return [
        f"Without the {100 * found.share:.1f} % of pixels within {found.width} px of a boundary, {title} is "
        f"{stated(found.interior, name)}. The boundaries themselves have an F1 of {stated(found.outlines, 'f1')}."
    ]


def on_calibration(scores: Scores) -> list[str]:
    if not (found := scores.calibration):
        return []
    return [
        f"Mean confidence is {stated(found, 'confidence_right')} where right and {stated(found, 'confidence_wrong')} "
        f"where wrong; the calibration error is {stated(found, 'error')}."
    ]


def area_form(areas: Areas) -> str:
    """The format that suits the size of the map."""
    return ",.0f" if areas.unit == "px" or sum(item.mapped for item in areas.classes) >= 1000 else ",.2f"


def on_bounds(result: Bounds) -> list[str]:
    found = [
        f"{100 * result.doubtful_share:.1f} % of {result.train_pixels:,} training pixels were in doubt, and "
        f"{result.test_pixels:,} {result.split} pixels were scored. Some labelling reaches each figure, so the true "
        "ranges are at least this wide."
    ]
    for pair in result.overlaps:
        if metrics := " and ".join(TITLES[metric] for metric in METRICS if getattr(pair, metric)):
            found.append(
                f"The ranges of {pair.better} and {pair.worse} overlap in {metrics}: do not trust their order."
            )
    if result.trusted:
        found.append(
            f"No ranges overlap, so the ranking held under every labelling found: {' > '.join(result.ranking)}."
        )
    elif result.overlaps and len(found) == 1:
        found.append("No ranges overlap, but accuracy and mIoU rank the features differently.")
    return found


def view_scores(scores: Scores) -> View:
    unit = "points" if scores.areas else "pixels"
    yield Table(
        ("Class", unit.capitalize(), "IoU", "F1", "Precision", "Recall"),
        [
            (
                f"{c.code} {c.name}{'' if c.scored else ' (not scored)'}",
                f"{c.pixels:,}",
                stated(c, "iou"),
                *map(share, (c.f1, c.precision, c.recall)),
            )
            for c in scores.classes
            if c.iou is not None
        ],
    )
    if scores.areas:
        yield _area_table(scores.areas)
    headline = ", ".join(f"{title} {stated(scores, name)}" for name, title in leading(scores).items())
    yield f"{f'{scores.split}: ' if scores.split else ''}{headline}, on {scores.pixels:,} {unit}."
    for topic in (basis, on_comparison, on_doubt, on_boundaries, on_calibration):
        yield from topic(scores)
    yield from scores.notes


def _area_table(areas: Areas) -> Table:
    form = area_form(areas)
    return Table(
        ("Class", f"Mapped, {areas.unit}", f"Corrected, {areas.unit}", "User's accuracy", "Producer's accuracy"),
        [
            (
                f"{c.code} {c.name}",
                format(c.mapped, form),
                stated(c, "area", form),
                stated(c, "users_accuracy", ".2f"),
                stated(c, "producers_accuracy", ".2f"),
            )
            for c in areas.classes
        ],
    )


def view_bounds(result: Bounds) -> View:
    yield Table(
        ("Features", "Accuracy low", "plain", "high", "mIoU low", "plain", "high"),
        [
            (item.name, *(share(end) for r in (item.accuracy, item.miou) for end in (r.low, r.plain, r.high)))
            for item in result.features
        ],
    )
    yield from (*on_bounds(result), *result.notes)
