"""Labels from polygons, points and buffered lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.spec import ClassSpec
from terratutor.data.vocabulary import IGNORED, Vocabulary, key_of, spelling
from terratutor.geo.crs import move_shapes
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Sheet
from terratutor.geo.shapes import Shapes
from terratutor.geo.vector import Selection, read_features


@dataclass(frozen=True, eq=False)
class VectorLabels:
    files: tuple[str, ...]
    shapes: Shapes
    """Largest first, so that the smaller wins where two overlap."""
    words: tuple[str, ...]
    """The values present. The empty one stands for features with no class."""
    word_of: NDArray[np.intp]
    fields: list[str]
    repaired: int
    empty: int

    @classmethod
    def open(cls, selections: Sequence[Selection], *, needs_crs: bool) -> "VectorLabels":
        found = [read_features(selection, needs_crs=needs_crs) for selection in selections]
        crs = found[0].shapes.crs
        geometries = np.concatenate([move_shapes(f.shapes.geometries, f.shapes.crs, crs) for f in found])
        values = [spelling(value) for features in found for value in features.values.tolist()]
        words, word_of = np.unique(np.array(values, object), return_inverse=True)
        order = np.lexsort((-shapely.area(geometries), words[word_of] != ""))
        return cls(
            files=tuple(selection.path for selection in selections),
            shapes=Shapes(geometries[order], crs),
            words=tuple(words),
            word_of=word_of[order],
            fields=found[0].fields,
            repaired=sum(features.repaired for features in found),
            empty=sum(features.empty for features in found),
        )

    def all_of(self, value: object) -> "VectorLabels":
        """The same features, all with one value."""
        return replace(self, words=(spelling(value),), word_of=np.zeros_like(self.word_of))

    def touches(self, sheet: Sheet, grid: Grid) -> bool:
        return bool(len(self.shapes.touching(grid)))

    def indices(self, vocabulary: Vocabulary) -> Indices:
        """The class index of each feature."""
        table = [vocabulary.index(word) if word else IGNORED for word in self.words]
        if None in table:
            counts = Counter(self.word_of.tolist())
            strays = {word: counts[at] for at, word in enumerate(self.words) if table[at] is None}
            vocabulary.refuse_strays(self.files[0], strays, "features")
        return np.array(table, np.uint8)[self.word_of]

    def read(self, sheet: Sheet, grid: Grid, vocabulary: Vocabulary) -> Indices:
        return np.append(self.indices(vocabulary), np.uint8(UNKNOWN))[self.shapes.burn(grid)]

    def values(self) -> dict[str, ClassSpec]:
        return {word: ClassSpec() for word in self.words if word}

    @cached_property
    def neighbours(self) -> NDArray[Any]:
        """(2, n) pairs of features that touch or overlap, each pair once."""
        pairs = self.shapes.tree.query(self.shapes.geometries, predicate="intersects")
        return np.asarray(pairs[:, pairs[0] < pairs[1]])

    def remarks(self) -> list[str]:
        """What was mended or left out."""
        keys = np.array([key_of(word) for word in self.words], object)[self.word_of]
        one, other = self.neighbours
        differ = (keys[one] != keys[other]) & (keys[one] != "") & (keys[other] != "")
        first, second = self.shapes.geometries[one[differ]], self.shapes.geometries[other[differ]]
        counts = {
            "invalid geometries were repaired": self.repaired,
            "features with no geometry were skipped": self.empty,
            "features with no class were skipped": int((keys == "").sum()),
            "pairs of different classes overlap; the smaller wins": int((~shapely.touches(first, second)).sum()),
        }
        return [f"{self.files[0]}: {count:,} {text}." for text, count in counts.items() if count]

    def paths(self) -> list[str]:
        return list(self.files)

    def identity(self) -> object:
        return self.shapes.identity(), self.words, self.word_of.tolist()
