"""The legends of public data sets, as the `classes` key would give them."""

from terratutor.errors import nearest

# In the order of FLAIR's codes, from 1: name, colour, and the code in FLAIR-HUB.
_FLAIR = (
    ("building", "#db0e9a", 0),
    ("pervious surface", "#938e7b", 4),
    ("impervious surface", "#f80c00", 3),
    ("bare soil", "#a97101", 5),
    ("water", "#1553ae", 6),
    ("coniferous", "#194a26", 13),
    ("deciduous", "#46e483", 12),
    ("brushwood", "#f3a60d", 14),
    ("vineyard", "#660082", 11),
    ("herbaceous vegetation", "#55ff00", 8),
    ("agricultural land", "#fff30d", 9),
    ("plowed land", "#e4df7c", 10),
    ("swimming pool", "#3de6eb", 2),
    ("snow", "#ffffff", 7),
    ("clear cut", "#8ab3a0", 15),
    ("mixed", "#6b714f", 17),
    ("ligneous", "#c5dc42", 16),
    ("greenhouse", "#9999ff", 1),
    ("other", "#000000", 18),
)
_DFC2015 = (
    ("impervious surface", "#ffffff"),
    ("building", "#0000ff"),
    ("low vegetation", "#00ffff"),
    ("tree", "#00ff00"),
    ("car", "#ffff00"),
    ("clutter", "#ff0000"),
    ("boat", "#ff00ff"),
    ("water", "#000080"),
)
_HRSCD = (
    ("artificial", "#d8412f"),
    ("agricultural", "#e9cf4a"),
    ("forest", "#1d7a34"),
    ("wetland", "#7fc6c9"),
    ("water", "#1f66c1"),
)

_LEGENDS = {
    "hrscd": {code: {"name": name, "color": colour} for code, (name, colour) in enumerate(_HRSCD, 1)},
    "flair": {code: {"name": name, "color": colour} for code, (name, colour, _) in enumerate(_FLAIR, 1)},
    "flair-hub": dict(sorted((code, {"name": name, "color": colour}) for name, colour, code in _FLAIR)),
    "dfc2015": {code: {"name": name, "color": colour} for code, (name, colour) in enumerate(_DFC2015, 1)},
}

FLAIR_SCORED = tuple(range(1, 13))
FLAIR_HUB_SCORED = tuple(range(15))
FLAIR_BANDS = ("red", "green", "blue", "nir", "height")


def known_legend(name: str) -> dict[int, dict[str, str]]:
    if name.strip().lower() not in _LEGENDS:
        raise ValueError(f"'{name[:60]}' is no known legend. {nearest(name, _LEGENDS)}")
    return _LEGENDS[name.strip().lower()]
