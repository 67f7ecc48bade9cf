"""Scores as text on standard output."""

from typing import TYPE_CHECKING

from terratutor.cli.tables import share, show, table

if TYPE_CHECKING:
    from terratutor.scoring.confusion import Scores


def show_scores(scores: "Scores") -> None:
    table(
        ("Class", "Pixels", "IoU", "F1", "Precision", "Recall"),
        [
            (
                f"{c.code} {c.name}{'' if c.scored else ' (not scored)'}",
                f"{c.pixels:,}",
                *map(share, (c.iou, c.f1, c.precision, c.recall)),
            )
            for c in scores.classes
            if c.iou is not None
        ],
    )
    show(
        f"{scores.split}: mIoU {share(scores.miou)}, precision {share(scores.precision)}, "
        f"recall {share(scores.recall)}, accuracy {share(scores.accuracy)}, on {scores.pixels:,} pixels."
    )
    for note in scores.notes:
        show(note)
