"""What a site's name for a finding means. A mass must never count as a cluster that was missed."""

import re
from enum import StrEnum
from functools import lru_cache

from node.batch.evaluate.labels.names import keyword


class Category(StrEnum):
    CLUSTER = "cluster"
    SPECK = "speck"
    BREAST = "breast"
    PECTORAL = "pectoral"
    NOTHING = "nothing"
    OTHER = "other"


_WORDS = (  # the first that is found in the name counts
    (Category.NOTHING, "^(none|normal|clear|negative|nofindings?|no(micro)?calcifications?)$"),
    (None, "benign|vascular|arterial|coarse|skin|macro|(no[nt]?|un|wo)(micro)?(calc|cluster)|without"),
    (Category.SPECK, "^((single|individual)(micro)?calcifications?|specks?)$"),
    (Category.CLUSTER, "calcif|cluster|^((micro)?calcs?|mcc?s?|lesions?|roi)$"),
    (Category.PECTORAL, "pectoral"),
    (Category.BREAST, "^breast(outline|area|region|mask)?$"),
    (Category.OTHER, "mass|distortion|asymmetr|lymph|nipple"),
)


@lru_cache(maxsize=1024)
def category_of(name: str, clusters: tuple[str, ...] = ()) -> Category:
    """`clusters` are the names that the user gave for clusters. If there are any, no other name is one."""
    key = keyword(name)
    if not key or key in map(keyword, clusters):
        return Category.CLUSTER
    category = next((category for category, words in _WORDS if re.search(words, key)), None)
    if clusters and category in (None, Category.CLUSTER):
        return Category.OTHER
    if category is None:
        raise ValueError(
            f"is {name[:60]!r} a cluster that should be marked? Give --category for each name that is"
        )
    return category
