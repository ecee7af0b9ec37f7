"""Scores each site with the cluster net, and joins the sites of one lesion so that it gets one mark."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from models.loader import Model
from pipeline.clustering import MAX_AREA_MM2, MIN_SPECKS, hull_area
from pipeline.field import PITCH_MM, Field
from pipeline.speck_net.sites import REACH_PX, find_sites, site_neighbours, site_pictures, site_settings
from pipeline.speck_net.specks import Specks

MEMBER_SCORE = 0.5
FRINGE_SCORE, FRINGE_PX = 0.8, 3 / PITCH_MM
LINK_PX = 10 / PITCH_MM
JOIN_SCORE = 0.2  # a weaker site beside a lesion adds nothing to it
SPRAWL_SCORE = 0.7  # only a site this sure may take a lesion past MAX_AREA_MM2
BATCH = 16


@dataclass(frozen=True, kw_only=True)
class Lesion:
    score: float
    rows: np.ndarray  # of its specks


def find_lesions(field: Field, specks: Specks, net: Model) -> list[Lesion]:
    """Best first."""
    sites = find_sites(specks)
    if not len(sites):
        return []
    inputs = (
        site_pictures(field, specks, sites),
        site_neighbours(specks, sites),
        site_settings(field, specks, sites),
    )
    logits = [net.run(*(part[i : i + BATCH] for part in inputs))[0] for i in range(0, len(sites), BATCH)]
    return discount_rivals(join_sites(specks, sites, expit(np.concatenate(logits).astype(float))))


def discount_rivals(lesions: list[Lesion]) -> list[Lesion]:
    """Lowers each score by the better ones before it: many like groups in one breast are a benign pattern.

    The best lesion keeps its score, and the order stays.
    """
    scores = np.array([lesion.score for lesion in lesions])
    divisors = 1 + np.cumsum(scores) - scores
    lowered = scores / (scores + (1 - scores) * divisors)
    return [replace(lesion, score=score) for lesion, score in zip(lesions, lowered.tolist(), strict=True)]


def join_sites(specks: Specks, sites: np.ndarray, scores: np.ndarray) -> list[Lesion]:
    members, links = _members(specks, sites), KDTree(sites).query_ball_point(sites, LINK_PX)
    owner = np.full(len(sites), -1)
    lesions: dict[int, Lesion] = {}
    for rank, site in enumerate(np.argsort(-scores, kind="stable")):
        beside = sorted(set(owner[links[site]].tolist()) - {-1})
        if not beside:
            if len(members[site]) >= MIN_SPECKS:
                owner[site], lesions[rank] = rank, Lesion(score=float(scores[site]), rows=members[site])
        elif scores[site] >= JOIN_SCORE:
            rows = np.unique(np.concatenate([members[site], *(lesions[key].rows for key in beside)]))
            if scores[site] >= SPRAWL_SCORE or _area_mm2(specks, rows) <= MAX_AREA_MM2:
                best = beside[0]
                lesions[best] = Lesion(score=lesions[best].score, rows=rows)
                owner[np.isin(owner, beside)] = owner[site] = best
                for key in beside[1:]:
                    del lesions[key]
    return _with_fringes(specks, list(lesions.values()))


def _with_fringes(specks: Specks, lesions: list[Lesion]) -> list[Lesion]:
    """A sure speck just beyond the reach of a lesion's sites joins the nearest lesion."""
    if not lesions:
        return []
    held = np.concatenate([lesion.rows for lesion in lesions])
    owners = np.repeat(np.arange(len(lesions)), [len(lesion.rows) for lesion in lesions])
    free = np.setdiff1d(np.flatnonzero(specks.fine & (specks.score >= FRINGE_SCORE)), held)
    nearest = KDTree(specks.points[held]).query(specks.points[free], distance_upper_bound=FRINGE_PX)[1]
    new_owners = np.append(owners, -1)[nearest]
    grown = []
    for index, lesion in enumerate(lesions):
        rows = np.union1d(lesion.rows, free[new_owners == index])
        sprawls = _area_mm2(specks, lesion.rows) <= MAX_AREA_MM2 < _area_mm2(specks, rows)
        grown.append(lesion if sprawls else Lesion(score=lesion.score, rows=rows))
    return grown


def _area_mm2(specks: Specks, rows: np.ndarray) -> float:
    return hull_area(specks.points[rows] * PITCH_MM)


def _members(specks: Specks, sites: np.ndarray) -> list[np.ndarray]:
    """The rows of each site's likely specks, or of its three likeliest."""
    fine = np.flatnonzero(specks.fine)
    members = []
    for near in KDTree(specks.points[fine]).query_ball_point(sites, REACH_PX):
        rows = fine[near][np.argsort(-specks.score[fine[near]], kind="stable")]
        members.append(rows[: max(np.count_nonzero(specks.score[rows] >= MEMBER_SCORE), MIN_SPECKS)])
    return members
