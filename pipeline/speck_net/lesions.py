"""Asks the cluster net about each site, and joins the sites of one lesion so that it gets one mark."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from models.loader import Model
from pipeline.clustering import MIN_SPECKS
from pipeline.speck_net.relief import PITCH_MM
from pipeline.speck_net.sites import Sites
from pipeline.speck_net.specks import Specks

BATCH = 32
# A net may distrust a plain lesion that is unlike all that it learned from. A count of the specks never does.
COUNT_SHARE = 0.7  # how far a site's log-odds are raised toward the count's; they are never lowered
EVEN_COUNT, COUNT_POWER, COUNT_REACH_MM = 4.0, 5.0, 4.5
WIDENING_ODDS = 0.3  # a weaker site adds no specks to the lesion that it touches


@dataclass(frozen=True, kw_only=True)
class Lesion:
    odds: float  # before they are put on the scale of scores
    rows: np.ndarray  # of its specks


def find_lesions(specks: Specks, sites: Sites, net: Model) -> list[Lesion]:
    """Best first."""
    inputs = sites.inputs
    answers = [
        net.run(*(part[i : i + BATCH] for part in inputs)) for i in range(0, len(sites.centers), BATCH)
    ]
    if not answers:
        return []
    logits, member_logits = (np.concatenate(part).astype(float) for part in zip(*answers, strict=True))
    logits += COUNT_SHARE * np.maximum(_counted_logits(specks, sites) - logits, 0)
    fine = specks.fine
    return join_sites(
        [
            Lesion(odds=odds, rows=_members(rows[kept], said[kept]))
            for odds, rows, said in zip(np.exp(logits).tolist(), sites.neighbours, member_logits, strict=True)
            if np.count_nonzero(kept := (rows >= 0) & fine[rows]) >= MIN_SPECKS
        ]
    )


def join_sites(sites: list[Lesion]) -> list[Lesion]:
    """Sites that share a speck are one lesion, with the odds of the best. Others never affect each other."""
    owners: dict[int, int] = {}  # from a speck's row to its lesion's rank
    lesions: dict[int, Lesion] = {}
    for rank, site in enumerate(sorted(sites, key=lambda site: -site.odds)):
        touched = sorted({owners[row] for row in site.rows.tolist() if row in owners})
        if touched and site.odds < WIDENING_ODDS:
            continue
        best = touched[0] if touched else rank
        rows = np.unique(np.concatenate([site.rows, *(lesions[key].rows for key in touched)]))
        lesions[best] = Lesion(odds=lesions.get(best, site).odds, rows=rows)
        owners.update(dict.fromkeys(rows.tolist(), best))
        for key in touched[1:]:
            del lesions[key]
    return list(lesions.values())


def score_of(odds: float, scale: Mapping[str, float]) -> float:
    """From 0 to 1, on the scale that training calibrated on patients whom the net had not seen."""
    return float(expit(scale["score_slope"] * np.log(odds) + scale["score_offset"]))


def _counted_logits(specks: Specks, sites: Sites) -> np.ndarray:
    sure = specks.fine * specks.score**2 * expit(-specks.lookalike_logit)
    away_mm = np.linalg.norm(specks.points[sites.neighbours] - sites.centers[:, None], axis=2) * PITCH_MM
    near = (sites.neighbours >= 0) * np.exp(-((away_mm / COUNT_REACH_MM) ** 4))
    return COUNT_POWER * np.log((sure[sites.neighbours] * near).sum(axis=1) / EVEN_COUNT + 1e-4)


def _members(rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The specks that the net takes to be the lesion's, or else its three likeliest."""
    return rows[np.argsort(-logits, kind="stable")[: max(np.count_nonzero(logits > 0), MIN_SPECKS)]]
