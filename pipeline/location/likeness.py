"""How much more likely it is that two clusters are one lesion than that they are two, as log-odds."""

import math

import numpy as np
from scipy.spatial import KDTree

from pipeline.location.sightings import Sighting
from pipeline.records import Cluster

_AT_BEST = 4.5  # the odds of a perfect match, which leaves none at three standard deviations
_DEPTH_SD_MM, _DEPTH_SD_SHARE = 4.0, 0.07
_REPEAT_SD_MM = 6.0
_SIZE_SD = 0.6  # of the logarithm of a ratio of extents or of counts
_PATTERN_MM, _PATTERN_ODDS = 0.4, 6.0


def in_one_projection(one: Sighting, other: Sighting) -> float:
    """For a repeat, or the plain and the synthesized form of a view: both have it in the same place."""
    mirror = (1, one.on.handedness * other.on.handedness or 1)  # unless both tell, they hang alike
    apart = np.nanmin(np.linalg.norm(one.from_landmarks_mm - other.from_landmarks_mm * mirror, axis=1))
    # One form may show only a part of a large cluster, which moves its centre.
    spread = _REPEAT_SD_MM + abs(one.mark.cluster.extent_mm - other.mark.cluster.extent_mm) / 4
    unlikeness = min(2.0, _unlikeness(one.mark.cluster, other.mark.cluster))  # the place outweighs the looks
    return _AT_BEST - float(apart / spread) ** 2 / 2 - unlikeness


def across_projections(one: Sighting, other: Sighting) -> float:
    if one.depth_mm is None or other.depth_mm is None:
        return -math.inf
    spread = _DEPTH_SD_MM + _DEPTH_SD_SHARE * abs(one.depth_mm + other.depth_mm) / 2
    misfit = ((one.depth_mm - other.depth_mm) / spread) ** 2 / 2
    # A faint mark is often no lesion at all, and must not put two sure ones in doubt.
    weight = (1 + 2 * min(one.mark.cluster.score, other.mark.cluster.score)) / 3
    return weight * (_AT_BEST - misfit - _unlikeness(one.mark.cluster, other.mark.cluster))


def in_a_part(one: Sighting, other: Sighting) -> float:
    """`other` is on a view without landmarks. Unless that was aimed at a lesion, only its pattern can tell."""
    odds = _AT_BEST * other.on.view.is_aimed - _unlikeness(one.mark.cluster, other.mark.cluster)
    if one.on.view.projection != other.on.view.projection:
        return odds
    return odds + _PATTERN_ODDS * _shared_pattern(one.pattern_mm, other.pattern_mm)


def _unlikeness(one: Cluster, other: Cluster) -> float:
    extents = math.log((one.extent_mm + 2) / (other.extent_mm + 2))
    counts = math.log((len(one.calcifications) + 2) / (len(other.calcifications) + 2))
    return (extents**2 + counts**2) / (4 * _SIZE_SD**2)  # the two go together, so each counts half


def _shared_pattern(one: np.ndarray, other: np.ndarray) -> float:
    """From 0 to 1: the share of the specks that one shift lays on each other, beyond the half that chance gives."""
    fewest = min(len(one), len(other))
    if fewest < 4:
        return 0.0
    shifts = (one[:, None] - other).reshape(-1, 2)
    most = KDTree(shifts).query_ball_point(shifts, _PATTERN_MM, return_length=True).max()
    return float(np.clip(2 * most / fewest - 1, 0, 1))
