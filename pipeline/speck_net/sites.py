"""Sites, where specks gather, and all that the cluster net is told about each."""

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from pipeline.clustering import MIN_SPECKS, REACH_MM, local_evidence
from pipeline.field import BLOCK_PX, PITCH_MM, Field, cut_patches, shrink
from pipeline.speck_net.specks import Specks

REACH_PX = REACH_MM / PITCH_MM
MIN_EVIDENCE = 1.5
CONTEXT_PX = 96  # at twice the pitch: 23 mm
NEIGHBOURS = 32
CELL_PX = 10 / PITCH_MM


def find_sites(specks: Specks) -> np.ndarray:
    """The `(x, y)` centre of each gathering of fine specks, strongest first."""
    fine = specks[specks.fine]
    tree = KDTree(fine.points)
    evidence = local_evidence(fine.points * PITCH_MM, fine.score**2)
    taken = np.zeros(len(evidence), bool)
    sites = []
    for seed in np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence >= MIN_EVIDENCE)]:
        if not taken[seed] and len(near := tree.query_ball_point(fine.points[seed], REACH_PX)) >= MIN_SPECKS:
            taken[near] = True
            sites.append(np.average(fine.points[near], axis=0, weights=fine.score[near] ** 4))
    return np.array(sites).reshape(-1, 2)


def site_pictures(field: Field, specks: Specks, sites: np.ndarray) -> np.ndarray:
    """(n, 3, CONTEXT_PX, CONTEXT_PX) int8: the fine detail, the tissue's structure and the specks found."""
    centers = (sites / 2).astype(int)
    detail = cv2.dilate(field.band, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2]
    size = detail.shape[::-1]
    structure = shrink(field.pixels, 2) - cv2.resize(cv2.GaussianBlur(field.level, (0, 0), 2), size)
    structure /= cv2.resize(field.noise, size)
    found = np.zeros(detail.shape, np.float32)
    fine = specks[specks.fine]
    x, y = np.clip((fine.points + 0.5) // 2, 0, np.array(size) - 1).astype(int).T
    np.maximum.at(found, (y, x), fine.score**2)
    layers = [detail / (np.abs(detail) + 5), structure / (np.abs(structure) + 18), found]
    # As bytes before they are cut: a crowded image has hundreds of sites.
    return np.stack(
        [cut_patches((127 * layer).round().astype(np.int8), centers, CONTEXT_PX) for layer in layers], axis=1
    )


def site_neighbours(specks: Specks, sites: np.ndarray) -> np.ndarray:
    """(n, NEIGHBOURS, 9): the nearest specks, fine or coarse. The first column is 0 where there is none."""
    away, rows = KDTree(specks.points).query(sites, k=NEIGHBOURS, distance_upper_bound=1.6 * REACH_PX)
    sure = specks.points[specks.score > 0.5]
    gap_mm = np.minimum(KDTree(sure).query(specks.points, k=2)[0][:, 1] * PITCH_MM, REACH_MM)
    columns = [
        np.ones_like(specks.score),
        specks.score,
        np.minimum(logit(specks.score), 8) / 3,
        2 * np.log(specks.contrast / 5),
        2 * np.log(specks.width_mm / 0.3),
        2 * np.log(specks.length_mm / 0.4),
        np.where(specks.fine, 0.0, 1.0),
        gap_mm / 2,
    ]
    table = np.vstack([np.column_stack(columns), np.zeros(len(columns))])
    return np.dstack([table[rows], np.where(np.isfinite(away), 2 * away / REACH_PX, 0)]).astype(np.float32)


def site_settings(field: Field, specks: Specks, sites: np.ndarray) -> np.ndarray:
    """(n, 5): the image's sharpness, the depth under the skin, and how strewn the rest of the breast is.

    Calcifications all over a breast are a benign pattern, and make a chance gathering likely.
    """
    x, y = np.clip(sites // BLOCK_PX, 0, np.array(field.noise.shape[::-1]) - 1).astype(int).T
    patches = cut_patches(field.pixels, sites.astype(int), 64)
    ripple = np.median(np.abs(np.diff(np.diff(patches, axis=1), axis=2)), axis=(1, 2)) / field.noise[y, x]
    behind_skin = np.logical_or.accumulate(field.breast[:, ::-1], axis=1)[
        :, ::-1
    ]  # the chest wall is no skin
    depth = cv2.distanceTransform(behind_skin.astype(np.uint8), cv2.DIST_L2, 3)[y, x]
    cells = max(np.count_nonzero(field.breast) * (BLOCK_PX / CELL_PX) ** 2, 30)
    kinds = (specks.score > 0.4) & specks.fine, (specks.score > 0.95) & specks.fine, ~specks.fine
    strewn = [np.sqrt(_cells_elsewhere(specks.points[kind], sites) / cells) * 3 - 1 for kind in kinds]
    return np.column_stack(
        [2 * np.log(ripple + 0.2) - 0.5, np.log1p(np.minimum(depth, 12)) - 2, *strewn]
    ).astype(np.float32)


def _cells_elsewhere(points: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """For each site, how many square centimetres beyond its own surroundings hold a point."""
    cells = (np.unique(points // CELL_PX, axis=0) + 0.5) * CELL_PX
    return len(cells) - KDTree(cells).query_ball_point(sites, 2 * CELL_PX, return_length=True)
