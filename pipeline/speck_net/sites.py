"""Sites, where specks gather, and all that the cluster net is told about each."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from pipeline.clustering import MIN_SPECKS, REACH_MM
from pipeline.cutout import cut_patches, shrink
from pipeline.speck_net.relief import PITCH_MM, Relief
from pipeline.speck_net.specks import CELL_PX, Answer, Specks

MOST_EVIDENCE_A_SPECK = 0.5  # so that one sure speck makes no site
MIN_EVIDENCE = 0.45
PICTURE_PX, PICTURE_STEP_PX = 48, 4  # 19 mm
NEIGHBOURS, NEIGHBOURHOOD_MM = 40, 8.0
REGION_MM, SECTORS, STREWN_SCORE = 28.0, 8, 0.15  # nothing farther than this bears on a site
SURE_LOGIT = 7.0  # beyond it, the speck net's certainty says nothing more


@dataclass(frozen=True, kw_only=True)
class Sites:
    """One row for each."""

    centers: np.ndarray
    neighbours: np.ndarray  # the rows of its likeliest specks, fine or coarse; -1 where there are no more
    pictures: np.ndarray  # int8
    features: np.ndarray  # of each neighbour
    strewn: np.ndarray

    @property
    def inputs(self) -> tuple[np.ndarray, ...]:
        return self.pictures, self.features, (self.neighbours >= 0).astype(np.float32), self.strewn


def find_sites(relief: Relief, specks: Specks, answers: np.ndarray) -> Sites:
    centers = site_centers(specks)
    neighbours = np.full((len(centers), NEIGHBOURS), -1)
    nearby = KDTree(specks.points).query_ball_point(centers, NEIGHBOURHOOD_MM / PITCH_MM, return_sorted=True)
    for own, rows in zip(neighbours, nearby, strict=True):
        own[: len(rows)] = rows[:NEIGHBOURS]  # the specks come best first
    features = np.stack(list(_features(specks, centers, neighbours).values()), axis=2).astype(np.float32)
    return Sites(
        centers=centers,
        neighbours=neighbours,
        pictures=_pictures(relief, answers, centers),
        features=features,
        strewn=strewn_around(specks, centers),
    )


def site_centers(specks: Specks) -> np.ndarray:
    """The `(x, y)` centre of each gathering of fine specks, strongest first."""
    fine = specks[specks.fine]
    tree = KDTree(fine.points)
    evidence = _evidence_around(fine, REACH_MM / 2)
    taken = np.zeros(len(evidence), bool)
    centers = []
    for seed in np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence >= MIN_EVIDENCE)]:
        if (
            not taken[seed]
            and len(near := tree.query_ball_point(fine.points[seed], REACH_MM / PITCH_MM)) >= MIN_SPECKS
        ):
            taken[near] = True
            centers.append(np.average(fine.points[near], axis=0, weights=fine.score[near] ** 2))
    return np.array(centers).reshape(-1, 2)


def _evidence_around(specks: Specks, sigma_mm: float) -> np.ndarray:
    """For each speck, the summed scores of itself and its neighbours, which count less the farther they are."""
    away_mm, rows = KDTree(specks.points * PITCH_MM).query(
        specks.points * PITCH_MM, 24, distance_upper_bound=3 * sigma_mm
    )
    scores = np.append(
        np.minimum(specks.score, MOST_EVIDENCE_A_SPECK), 0
    )  # a missing neighbour is past the end
    return (scores[rows] * np.exp(-0.5 * (away_mm / sigma_mm) ** 2)).sum(axis=1)


def _features(specks: Specks, centers: np.ndarray, neighbours: np.ndarray) -> dict[str, np.ndarray]:
    """Each is (sites, NEIGHBOURS), and spans about -2 to 2."""
    of_specks = {
        "score": 2 * specks.score,
        "logit": np.minimum(logit(specks.score), SURE_LOGIT) / 3,
        "height": 2 * np.log(np.maximum(specks.height, 0.05) / 0.3),
        "width": 2 * np.log(specks.width_mm / 0.3),
        "length": 2 * np.log(specks.length_mm / 0.4),
        "is coarse": np.where(specks.fine, 0.0, 1.0),
        "close company": 2 * np.sqrt(_evidence_around(specks, 0.8)) - 1,
        "wide company": 2 * np.sqrt(_evidence_around(specks, 2.0)) - 2,
        "look-alike": specks.lookalike_logit.clip(-SURE_LOGIT, SURE_LOGIT) / 3 + 1,
    }
    away_mm = np.linalg.norm(specks.points[neighbours] - centers[:, None], axis=2) * PITCH_MM
    features = {name: column[neighbours] for name, column in of_specks.items()} | {
        "away": away_mm / 2.5 - 1.5
    }
    return {name: np.where(neighbours >= 0, values, 0) for name, values in features.items()}


def strewn_around(specks: Specks, centers: np.ndarray) -> np.ndarray:
    """(sites, 3): how many specks lie around each in most directions. Specks all around are a benign pattern.

    Another lesion fills only a few of the sectors, and the fullest ones are not counted.
    """
    likely = specks[specks.score >= STREWN_SCORE]
    pairs = KDTree(centers).sparse_distance_matrix(
        KDTree(likely.points), REGION_MM / PITCH_MM, output_type="ndarray"
    )
    pairs = pairs[pairs["v"] > NEIGHBOURHOOD_MM / PITCH_MM]
    dx, dy = (likely.points[pairs["j"]] - centers[pairs["i"]]).T
    sums = np.zeros((len(centers), SECTORS))
    sectors = np.floor(np.arctan2(dy, dx) * (SECTORS / (2 * np.pi))).astype(int) % SECTORS
    np.add.at(sums, (pairs["i"], sectors), likely.score[pairs["j"]])
    return np.log1p(np.sort(sums, axis=1)[:, [1, 3, 4]]).astype(np.float32)


def _pictures(relief: Relief, answers: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """As bytes before they are cut, as a crowded image has hundreds of sites. Past the image's edge they are 0."""

    def shown(answer: Answer) -> np.ndarray:
        logits = _block_max(answers[answer], PICTURE_STEP_PX // CELL_PX)
        return (logits.clip(-SURE_LOGIT, SURE_LOGIT) + SURE_LOGIT) * (127 / (2 * SURE_LOGIT))

    heights, half = relief.heights.astype(np.int16), PICTURE_PX // 2
    layers = {
        "specks": shown(Answer.LOGIT),
        "look-alikes": shown(Answer.LOOKALIKE_LOGIT),
        "peaks": _block_max(heights, PICTURE_STEP_PX),
        "tissue": shrink(heights, PICTURE_STEP_PX),
    }
    middles = (centers // PICTURE_STEP_PX).astype(int) + half
    return np.stack(
        [cut_patches(np.pad(layer.astype(np.int8), half), middles, PICTURE_PX) for layer in layers.values()],
        1,
    )


def _block_max(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(values, np.ones((side, side), np.uint8), anchor=(0, 0))[::side, ::side]
