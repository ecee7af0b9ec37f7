"""The operating points, by which a workstation shows fainter clusters (TID 4023, PS3.17 E.4).

Point 0 is the site's own. So every mark is "Presentation Required", also where operating points are unknown.
"""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.outcome import Outcome
from node.analysis.results.content import HAS_PROPERTIES, Item, measured

# The standard's defined terms put the maximum in place of n, but PixelMed's validator passes only the letter.
_FROM_0, _FROM_1 = (Code(f"{{{start}:n}}", "UCUM", f"range: {start}:n") for start in (0, 1))
_ARBITRARY = Code("[arb'U]", "UCUM", "arbitrary unit")


def operating_points(outcome: Outcome) -> list[Item]:
    """Nothing if the method has no point that is more sensitive than the site's."""
    count = len(_fainter_thresholds(outcome))
    points = [
        measured(HAS_PROPERTIES, codes.DCM.MaximumCADOperatingPoint, count, _ARBITRARY),
        measured(HAS_PROPERTIES, codes.DCM.RecommendedCADOperatingPoint, 0, _FROM_0),
    ]
    return points if count else []


def first_point_to_show(outcome: Outcome, score: float) -> Item | None:
    """For a cluster that is no mark (TID 4006 row 3). None if it is too faint for every point."""
    for number, threshold in enumerate(_fainter_thresholds(outcome), 1):
        if score >= threshold:
            return measured(HAS_PROPERTIES, codes.DCM.CADOperatingPoint, number, _FROM_1)
    return None


def _fainter_thresholds(outcome: Outcome) -> list[float]:
    """Those of points 1, 2 and so on."""
    return sorted(
        {each for each in outcome.thresholds.values() if each < (outcome.threshold or 0)}, reverse=True
    )
